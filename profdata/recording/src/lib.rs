//! Timer samples of ordinary programs, and their conversion to a sample profile.
//!
//! A [`Recording`] counts the samples at each address, so its size follows the program's. It is filled
//! from the kernel's events, from `perf.data` or from a pprof file. `convert` then turns time into
//! execution counts, and addresses into source lines.

#![forbid(unsafe_code)]

mod convert;
mod events;
mod import;
mod mappings;
mod named_files;
mod perf_data;
mod pprof;
mod program;
mod recording;

pub use convert::{Converted, convert};
pub use events::{Events, Locate, REGISTERS};
pub use import::{Importer, is_recording};
pub use program::Program;
pub use recording::Recording;
