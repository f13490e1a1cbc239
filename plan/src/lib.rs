//! What both passes must agree on: a function's name, hash, counters and value sites.
