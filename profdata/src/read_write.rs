//! Reads and writes a [`Profile`] in any format.

use crate::detect::{Family, detect};
use crate::error::{Error, ErrorKind, Result};
use crate::flat::FlatRecords;
use crate::format::{Format, NEWEST_VERSION, OLDEST_WRITTEN};
use crate::output::write_output;
use crate::profile::Profile;
use crate::source::Source;
use crate::summary::Summary;
use crate::{indexed, text};
use std::io::{self, Write};
use std::path::Path;

impl Profile {
    /// Reads a raw, indexed or text profile as it stands in the file. `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let source = Source::open(path.as_ref())?;
        source.checked(Self::from_bytes(source.bytes()))
    }

    /// Like [`Self::read`], for a file's content.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        match detect(bytes)? {
            Family::Raw => crate::raw::read(bytes),
            Family::Indexed => indexed::read(bytes, |_| false),
            Family::Text => text::read(bytes),
        }
    }

    /// Writes the profile to `path`, which is replaced whole or not at all. `-` is standard output.
    ///
    /// What the format cannot hold is left out, as are a site's values after the 255th.
    pub fn write(&self, path: impl AsRef<Path>, format: Format) -> Result<()> {
        self.write_with_summary(path.as_ref(), format, None)
    }

    /// Like [`Self::write`], but an indexed file stores `summary` instead of that of its records.
    #[doc(hidden)]
    pub fn write_with_summary(
        &self,
        path: &Path,
        format: Format,
        summary: Option<&Summary>,
    ) -> Result<()> {
        check_writable(format)?;
        write_output(path, |out| self.encode(format, summary, out))
    }

    /// What [`Self::write`] would write.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>> {
        check_writable(format)?;
        let mut bytes = Vec::new();
        self.encode(format, None, &mut bytes)
            .map_err(|error| Error::new(ErrorKind::TooLarge, error.to_string()))?;
        Ok(bytes)
    }

    fn encode(
        &self,
        format: Format,
        summary: Option<&Summary>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        match format {
            Format::Indexed(version) => {
                indexed::write(self, &FlatRecords::default(), summary, version, out)
            }
            _ => text::write(self, out),
        }
    }
}

fn check_writable(format: Format) -> Result<()> {
    let cause = match format {
        Format::Indexed(OLDEST_WRITTEN..=NEWEST_VERSION) | Format::Text => return Ok(()),
        Format::Indexed(version) => format!("indexed version {version} cannot be written"),
        Format::Raw(_) => "raw profiles cannot be written".to_owned(),
    };
    let fix =
        format!("choose text, or an indexed version from {OLDEST_WRITTEN} to {NEWEST_VERSION}");
    Err(Error::new(ErrorKind::Unsupported, cause).fix(fix))
}
