//! Algorithms on plain control-flow graphs.
