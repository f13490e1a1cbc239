//! Runs BOLT on a linked file, and makes its result fit to ship.
//!
//! BOLT lays a program out anew, by counts from a copy that it has instrumented. See Panchenko and
//! others, "BOLT: A Practical Binary Optimizer for Data Centers and Beyond" (CGO 2019). Those counts
//! are a [`Layout`], which is stored with the profile and so serves later builds too.

#![forbid(unsafe_code)]

mod layout;
mod linked;
mod program_headers;
mod static_programs;
mod tool;

pub use layout::{Layout, gather, remove_counts};
pub use linked::Linked;
pub use tool::Bolt;
