//! What pgokit knows about object files: the names of sections and symbols, the marks that show
//! how an object was compiled, archives, and target triples.

#![forbid(unsafe_code)]

pub mod archive;
mod bitcode;
pub mod contents;
#[cfg(feature = "demangle")]
mod demangle;
pub mod marks;
pub mod names;
pub mod strippable;
mod target;

#[cfg(feature = "demangle")]
pub use demangle::demangle;
pub use target::{Arch, Os, Target};
