//! Atomic file output and text handling. The crate is portable, since `profdata` uses it on every
//! operating system.

#![forbid(unsafe_code)]

pub mod output;
mod text;

pub use text::{Printable, decoded, printable};
