//! Applies a sample profile. `frames` sorts a function's code by source location, `lookup` gives those
//! locations their counts, and `inference` fits flow-consistent block counts to them.

mod frames;
mod inference;
mod lookup;
mod resolve;

pub use resolve::resolve;
