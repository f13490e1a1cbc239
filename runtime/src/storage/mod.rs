//! The raw file, and the memory that is mapped onto it. Offsets in a file are in bytes.
//!
//! | file | job |
//! |---|---|
//! | `thread` | the memory that one thread counts in |
//! | `raw_file` | opens the file, and claims a segment under its lock |
//! | `scan` | looks through the file for a free segment, and fixes it on the way |
//! | `segment` | makes, maps and retires one segment |
//! | `owner` | tells whether a segment's owner is gone |
//! | `pattern` | the file's name |

mod owner;
mod pattern;
mod raw_file;
mod scan;
mod segment;
mod thread;

pub use raw_file::RawFile;
pub use scan::DEVICE;
pub use thread::{Place, Storage};
