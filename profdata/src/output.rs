//! Writes an output file, with errors that name it.

use crate::error::{Error, Result};
use pgokit_io::output::{self, Output};
use std::io;
use std::path::Path;

/// Replaces `path` whole or not at all with what `fill` writes. `-` is standard output.
pub fn write_output(
    path: &Path,
    fill: impl FnOnce(&mut Output<'_>) -> io::Result<()>,
) -> Result<()> {
    output::replace(path, fill).map_err(|error| Error::writing(path, &error))
}
