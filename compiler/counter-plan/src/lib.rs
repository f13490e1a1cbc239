//! What both passes must agree on: a function's name, hash, counters and value sites. All of it
//! equals what LLVM's own passes compute, so that profiles are interchangeable.

#![forbid(unsafe_code)]

mod hash;
mod plan;
mod rules;
mod shape;
mod sites;
pub mod symbols;
mod weights;

pub use plan::{Plan, graph_of};
pub use rules::{Round, Rules, source_in_names};
pub use shape::Sketcher;
pub use sites::{Site, Sites};
