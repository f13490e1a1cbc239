//! Keeps an output from destroying an input.

use pgokit_profdata::{Error, ErrorKind, Result};
use same_file::Handle;
use std::io;
use std::path::Path;

/// The identity of the output, if it is an existing regular file, so that it is recognized under
/// any name.
pub(super) struct Destination(Option<Handle>);

impl Destination {
    pub fn of(output: &Path) -> Self {
        Self(regular_file(output, Handle::stdout))
    }

    pub fn is(&self, input: &Path) -> bool {
        self.0.is_some() && self.0 == regular_file(input, Handle::stdin)
    }

    /// Fails if it is one of `inputs`.
    pub fn check_not_among<P: AsRef<Path>>(
        &self,
        inputs: impl IntoIterator<Item = P>,
    ) -> Result<()> {
        let Some(input) = inputs.into_iter().find(|input| self.is(input.as_ref())) else {
            return Ok(());
        };
        let error =
            Error::new(ErrorKind::Io, "this input is also the output, which would destroy it");
        Err(error.fix("name another file with -o").in_file(input.as_ref()))
    }
}

/// Only regular files are opened, because opening a named pipe would block.
fn regular_file(path: &Path, standard: fn() -> io::Result<Handle>) -> Option<Handle> {
    if path == Path::new("-") {
        let is_file = |handle: &Handle| handle.as_file().metadata().is_ok_and(|it| it.is_file());
        standard().ok().filter(is_file)
    } else {
        path.is_file().then(|| Handle::from_path(path).ok())?
    }
}
