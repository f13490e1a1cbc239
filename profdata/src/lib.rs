//! Read, merge and write LLVM instrumentation profiles without LLVM.
//!
//! [`Profile`] is a whole profile of any format in memory, [`IndexedProfile`] looks single
//! functions up as a compiler does, and [`Merge`] adds profiles up.
//!
//! ```
//! use pgokit_profdata::{Format, IndexedProfile, Profile};
//!
//! let profile = Profile::from_bytes(b":ir\nmain\n7\n2\n1\n10\n")?;
//! let indexed = IndexedProfile::from_bytes(profile.to_bytes(Format::Indexed(12))?)?;
//! assert_eq!(indexed.get(b"main")?[0].counters, [1, 10]);
//! assert_eq!(indexed.summary().total_count, 11);
//! # Ok::<(), pgokit_profdata::Error>(())
//! ```
#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod correlation;
mod cursor;
mod detect;
#[cfg(feature = "cli")]
mod diff;
mod error;
mod flat;
mod format;
mod impossible;
mod indexed;
mod inputs;
mod kind;
mod lines;
mod many_hashes;
mod merge;
#[cfg(feature = "cli")]
mod order;
mod output;
mod profile;
mod raw;
mod read_write;
mod record;
#[cfg(feature = "cli")]
mod sample;
mod sections;
mod source;
mod summary;
mod text;

pub use error::{Error, ErrorKind, Result};
pub use format::Format;
pub use indexed::IndexedProfile;
pub use kind::Kind;
pub use merge::{FailureMode, Merge, Merged};
pub use profile::{Profile, Trace};
pub use raw::{Reset, reset};
pub use record::{MAX_COUNT, Record, Site, ValueCount, ValueKind, name_hash};
pub use summary::{Cutoff, Summary};
