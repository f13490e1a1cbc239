//! A whole profile in memory, whatever its format.

use std::io::{self, Write};
use std::path::Path;

use crate::detect::{Family, detect};
use crate::error::{Error, ErrorKind, Result};
use crate::indexed::{self, NEWEST_VERSION};
use crate::kind::Kind;
use crate::record::Record;
use crate::source::Source;
use crate::{output, text};

/// The oldest indexed version that can be written.
pub(crate) const OLDEST_WRITTEN: u32 = 7;

/// A file format, with its version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Format {
    /// What instrumented programs write. Versions 4 to 11 can be read.
    Raw(u32),
    /// What compilers read. Versions 1 to 14 can be read, and 7 to 14 written.
    Indexed(u32),
    /// LLVM's text format.
    Text,
}

impl Format {
    /// The newest indexed format that this major version of LLVM reads; `None` before LLVM 12.
    pub fn for_llvm(major: u32) -> Option<Self> {
        Some(Self::Indexed(match major {
            ..12 => return None,
            12..=14 => 7,
            15..=18 => major - 7,
            19..=21 => 12,
            22 => 13,
            23.. => NEWEST_VERSION,
        }))
    }
}

/// The order in which functions first ran in one process.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trace {
    /// How much this trace matters beside the others.
    pub weight: u64,
    /// The [`name_hash`](crate::name_hash) of each function.
    pub functions: Vec<u64>,
}

/// A whole profile in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The format that it was read from, if it was.
    pub format: Option<Format>,
    /// How the program was instrumented.
    pub kind: Kind,
    /// In file order after reading, where a function may come twice. After a merge each comes once, in no particular order.
    pub records: Vec<Record>,
    /// The build IDs of the binaries that were run.
    pub binary_ids: Vec<Vec<u8>>,
    /// The names behind the values of [`ValueKind::VTable`](crate::ValueKind::VTable).
    pub vtable_names: Vec<Vec<u8>>,
    /// A sample of the temporal traces. They are written only if the kind is temporal.
    pub traces: Vec<Trace>,
    /// The number of traces that the sample was drawn from.
    pub traces_seen: u64,
    /// The bytes after the end of an indexed profile, which LLVM's tools ignore.
    pub trailer: Vec<u8>,
    /// Call targets that a text profile names, whether or not they have records.
    pub(crate) other_names: Vec<Vec<u8>>,
}

impl Profile {
    /// A profile without records.
    pub fn new(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// Reads a raw, indexed or text profile as it stands in the file. `-` is standard input.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let source = Source::open(path.as_ref())?;
        source.vouch(Self::from_bytes(source.bytes()))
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
        check_writable(format)?;
        output::replace(path.as_ref(), |out| self.encode(format, out))
    }

    /// What [`Self::write`] would write.
    pub fn to_bytes(&self, format: Format) -> Result<Vec<u8>> {
        check_writable(format)?;
        let mut bytes = Vec::new();
        self.encode(format, &mut bytes)
            .map_err(|error| Error::new(ErrorKind::TooLarge, error.to_string()))?;
        Ok(bytes)
    }

    fn encode(&self, format: Format, out: &mut impl Write) -> io::Result<()> {
        match format {
            Format::Indexed(version) => indexed::write(self, version, out),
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
    let mend =
        format!("choose text, or an indexed version from {OLDEST_WRITTEN} to {NEWEST_VERSION}");
    Err(Error::new(ErrorKind::Unsupported, cause).mend(mend))
}
