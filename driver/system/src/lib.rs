//! Helpers for files, processes and response files that the driver's crates share.

#![forbid(unsafe_code)]

pub mod files;
pub mod process;
pub mod response;
pub mod text;
