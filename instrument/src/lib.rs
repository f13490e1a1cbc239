//! The pass that inserts counters.
