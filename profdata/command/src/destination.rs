//! Keeps an output from destroying an input.

use std::io;
use std::path::Path;

use same_file::Handle;

use pgokit_profdata::error::{Error, ErrorKind, Result};

/// The regular file that an output leads to, by whatever name, if it exists.
pub(super) struct Destination(Option<Handle>);

impl Destination {
    pub fn of(output: &Path) -> Self {
        Self(regular_file(output, Handle::stdout))
    }

    pub fn is(&self, input: &Path) -> bool {
        self.0.is_some() && self.0 == regular_file(input, Handle::stdin)
    }

    /// Fails if it is one of `inputs`.
    pub fn spare<P: AsRef<Path>>(&self, inputs: impl IntoIterator<Item = P>) -> Result<()> {
        let Some(input) = inputs.into_iter().find(|input| self.is(input.as_ref())) else {
            return Ok(());
        };
        let error =
            Error::new(ErrorKind::Io, "this input is also the output, which would destroy it");
        Err(error.fix("name another file with -o").in_file(input.as_ref()))
    }
}

/// Anything else is not opened, since opening a named pipe waits for its other end.
fn regular_file(path: &Path, standard: fn() -> io::Result<Handle>) -> Option<Handle> {
    if path == Path::new("-") {
        standard()
            .ok()
            .filter(|handle| handle.as_file().metadata().is_ok_and(|file| file.is_file()))
    } else {
        path.is_file().then(|| Handle::from_path(path).ok())?
    }
}
