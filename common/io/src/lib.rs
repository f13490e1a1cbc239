//! Output files and text, for every operating system that `profdata` runs on.

#![forbid(unsafe_code)]

pub mod output;
mod text;

pub use text::{Printable, decoded, printable};
