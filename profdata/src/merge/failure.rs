//! Decides whether unreadable inputs make a merge fail.

use crate::error::{Error, ErrorKind, Result};

/// When inputs that cannot be read make a merge fail. One that does not is left out whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureMode {
    /// If any input is bad.
    #[default]
    Any,
    /// If all inputs are bad.
    All,
    /// Never.
    Warn,
}

impl FailureMode {
    /// Fails if this mode does not tolerate `failures` among `files` inputs. Empty files are always
    /// tolerated.
    #[doc(hidden)]
    pub fn check(self, failures: &[Error], files: usize) -> Result<()> {
        let bad: Vec<&Error> =
            failures.iter().filter(|error| error.kind() != ErrorKind::Empty).collect();
        let fails = match self {
            Self::Any => !bad.is_empty(),
            Self::All => !bad.is_empty() && failures.len() == files,
            Self::Warn => false,
        };
        if fails { Err(Error::first_of(&bad, failures.len() < files)) } else { Ok(()) }
    }
}
