//! Samples running programs with the kernel's timer, through `perf_event_open`. No hardware counter is
//! used, and the program is neither stopped nor signalled.

#![deny(unsafe_code)]

mod duration;
mod mapped_files;
mod recorder;
mod timers;

pub use duration::{of_command, of_process};
pub use recorder::{DEFAULT_RATE, Recorder};
