//! Finds a function in a profile under the name that it had in another build: in another folder, with
//! other Rust hashes, or with another C++ ABI or standard library.

#![forbid(unsafe_code)]

mod cxx_index;
mod cxx_name;
mod index;
pub mod symbols;

pub use index::{Entry, NameIndex};
