//! Programs built with `-profile-correlate` keep their functions' names and records to themselves,
//! and write only counters. This is what the reader needs of such a program.

use std::panic::RefUnwindSafe;
use std::sync::Arc;

use super::header::{Correlation, RawProfile, Stored};
use crate::error::{Error, ErrorKind, Result};

/// The functions that a raw profile leaves out. None has value sites.
pub struct Supplied {
    pub functions: Vec<Stored>,
    /// Each ends in the separator of a names section.
    pub names: Arc<[u8]>,
}

/// The programs that a merge was given.
pub trait Programs: std::fmt::Debug + Send + Sync + RefUnwindSafe {
    /// Asks the program that wrote `raw`. `None` if the profile is complete without one.
    fn supply(&self, raw: &RawProfile) -> Result<Option<Supplied>>;
}

pub(super) fn supply(
    raw: &RawProfile,
    programs: Option<&dyn Programs>,
) -> Result<Option<Supplied>> {
    let (what, option) = match (programs, raw.correlation) {
        (Some(programs), _) => return programs.supply(raw),
        (None, None) => return Ok(None),
        (None, Some(how @ Correlation::DebugInfo)) => ("debug-info", how.option()),
        (None, Some(how @ Correlation::Binary)) => ("binary", how.option()),
    };
    let cause = format!("this profile lacks its functions' names, and needs {what} correlation");
    Err(Error::new(ErrorKind::Unsupported, cause)
        .fix(format!("run `profdata merge {option}=PROGRAM` with the unstripped program")))
}
