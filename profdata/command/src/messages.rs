//! What the command says on standard error.

use std::io::Write;

use pgokit_profdata::error::{Error, ErrorKind};

pub(super) fn complain(level: &str, error: &Error) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{level}: {error}");
}

pub(super) fn warn_of(warnings: &[Error]) {
    warnings.iter().for_each(|warning| complain("warning", warning));
}

pub(super) fn warn(cause: impl Into<String>, fix: &str) {
    complain("warning", &Error::new(ErrorKind::Unsupported, cause).fix(fix));
}

pub(super) fn refusal(cause: impl Into<String>, fix: &str) -> Error {
    Error::new(ErrorKind::Unsupported, cause).fix(fix)
}
