//! Prints warnings and errors to standard error.

use pgokit_profdata::{Error, ErrorKind};
use std::fmt::Display;
use std::io::Write;

pub(super) fn report(level: &str, message: &impl Display) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{level}: {message}");
}

pub(super) fn warn_of(warnings: &[Error]) {
    warnings.iter().for_each(|warning| report("warning", warning));
}

pub(super) fn warn(cause: impl Into<String>, fix: &str) {
    report("warning", &Error::new(ErrorKind::Unsupported, cause).fix(fix));
}

pub(super) fn usage_error(cause: impl Into<String>, fix: &str) -> Error {
    Error::new(ErrorKind::Unsupported, cause).fix(fix)
}
