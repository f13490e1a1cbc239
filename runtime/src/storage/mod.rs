//! The raw file, and the memory that is mapped onto it. Offsets in a file are in bytes.
//!
//! | file | job |
//! |---|---|
//! | `thread` | the memory that one thread counts in |
//! | `raw_file` | opens the file, and claims a segment under its lock |
//! | `scan` | searches the file for a free segment, and repairs damage that it finds |
//! | `segment` | creates, maps and retires one segment |
//! | `owner` | decides whether a segment's owner has exited |
//! | `pattern` | the file's name |

mod owner;
mod pattern;
mod raw_file;
mod scan;
mod segment;
mod thread;

pub use raw_file::RawFile;
pub use scan::DEVICE;
pub use thread::{Backing, Storage};
