//! Programs built with `-profile-correlate` write only counters. Their functions' names and records
//! stay in the binary, from which the reader obtains them through this interface.

use super::header::{Correlation, FunctionData, RawProfile};
use crate::error::{Error, ErrorKind, Result};
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// The functions that a raw profile leaves out. None has value sites.
pub struct CorrelatedFunctions {
    pub functions: Vec<FunctionData>,
    /// The names, each terminated by the separator of a names section.
    pub names: Arc<[u8]>,
}

/// The programs that a merge was given.
pub trait ProgramLookup: std::fmt::Debug + Send + Sync + RefUnwindSafe {
    /// Looks up the functions of the program that wrote `raw`. `None` if the profile is complete
    /// without them.
    fn correlate(&self, raw: &RawProfile) -> Result<Option<CorrelatedFunctions>>;
}

pub(super) fn correlate(
    raw: &RawProfile,
    programs: Option<&dyn ProgramLookup>,
) -> Result<Option<CorrelatedFunctions>> {
    let (what, option) = match (programs, raw.correlation) {
        (Some(programs), _) => return programs.correlate(raw),
        (None, None) => return Ok(None),
        (None, Some(how @ Correlation::DebugInfo)) => ("debug-info", how.option()),
        (None, Some(how @ Correlation::Binary)) => ("binary", how.option()),
    };
    let cause = format!("this profile lacks its functions' names, and needs {what} correlation");
    Err(Error::new(ErrorKind::Unsupported, cause)
        .fix(format!("run `profdata merge {option}=PROGRAM` with the unstripped program")))
}
