//! Read, merge and write LLVM instrumentation profiles without LLVM.
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod cursor;
mod detect;
mod error;
mod indexed;
mod kind;
mod lines;
mod output;
mod profile;
mod record;
mod sections;
mod source;
mod summary;
mod text;

pub use error::{Error, ErrorKind, Result};
pub use indexed::IndexedProfile;
pub use kind::Kind;
pub use profile::{Format, Profile, Trace};
pub use record::{MAX_COUNT, Record, Site, ValueCount, ValueKind, name_hash};
pub use summary::{Cutoff, Summary};
