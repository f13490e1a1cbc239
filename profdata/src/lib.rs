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

mod format;
mod front_end_hashes;
mod output;
mod profile;
mod read_write;
mod record;

// These are public only for the sample profile and command crates. Other programs should use the
// re-exports below, which are stable between releases.
#[doc(hidden)]
pub mod cursor;
#[doc(hidden)]
pub mod detect;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod flat;
#[doc(hidden)]
pub mod impossible;
#[doc(hidden)]
pub mod indexed;
#[doc(hidden)]
pub mod inputs;
#[doc(hidden)]
pub mod kind;
#[doc(hidden)]
pub mod lines;
#[doc(hidden)]
pub mod merge;
#[doc(hidden)]
pub mod raw;
#[doc(hidden)]
pub mod sections;
#[doc(hidden)]
pub mod source;
#[doc(hidden)]
pub mod summary;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod weight;
#[doc(hidden)]
pub use output::write_output;

pub use error::{Error, ErrorKind, Result};
pub use format::Format;
pub use indexed::IndexedProfile;
pub use kind::Kind;
pub use merge::{FailureMode, Merge, Merged};
pub use profile::{Profile, Trace};
pub use raw::{Reset, reset};
pub use record::{MAX_COUNT, Record, Site, ValueCount, ValueKind, name_hash};
pub use summary::{Cutoff, Summary};
