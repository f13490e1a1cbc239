//! Runs BOLT on an executable or shared library, and repairs the result so that it can be shipped.
//!
//! BOLT reorders the blocks and functions of a linked file, using counts from a copy that it has
//! instrumented. See Panchenko et al., "BOLT: A Practical Binary Optimizer for Data Centers and
//! Beyond" (CGO 2019). Those counts are a [`Layout`], which is stored with the profile so that
//! later builds can use it too.

#![forbid(unsafe_code)]

mod layout;
mod linked;
mod program_headers;
mod static_executables;
mod tool;

pub use layout::{Layout, gather, remove_counts};
pub use linked::Linked;
pub use tool::Bolt;
