//! Files, processes and command lines, as the driver's crates share them.

#![forbid(unsafe_code)]

pub mod files;
pub mod process;
pub mod response;
pub mod text;
