//! What the instrumentation and profile-use passes must agree on: a function's name, CFG hash,
//! counters and value sites.
//!
//! All of it must also equal what LLVM computes, so that profiles are interchangeable. The
//! reference is `FuncPGOInstrumentation` in `PGOInstrumentation.cpp`, and `CFGMST.h` for the
//! spanning tree.

#![forbid(unsafe_code)]

mod hash;
mod plan;
mod rules;
mod shape;
mod sites;
mod weights;

pub use plan::{Plan, edge_probabilities, graph_of, must_split_edges_first};
pub use rules::{PgoVariant, Rules, profile_name_prefix};
pub use shape::Fingerprinter;
pub use sites::{Site, Sites};
