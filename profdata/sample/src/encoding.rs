//! Tells the encodings of sample profiles apart by their content.

use pgokit_io::decoded;
use pgokit_profdata::cursor::{Cursor, Endian};
use pgokit_profdata::detect::{INDEXED_MAGIC, check_not_foreign, raw_target};
use pgokit_profdata::kind::unsupported;
use pgokit_profdata::lines::{content_lines, decimal, looks_like_text};
use pgokit_profdata::{Error, ErrorKind, Result};

/// The magic number of the binary encodings, whose last byte tells them apart.
const MAGIC: u64 = u64::from_be_bytes(*b"SPROF42\0");
pub(super) const PLAIN_MAGIC: u64 = MAGIC | 0xff;
pub(super) const EXTENSIBLE_MAGIC: u64 = MAGIC | 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Text,
    Plain,
    Extensible,
}

impl Encoding {
    /// Detects the encoding, or returns an error that says what the file is instead.
    pub fn of(file: &[u8]) -> Result<Self> {
        let head = &file[..file.len().min(4096)];
        match Cursor::new(head, Endian::Little).leb128("the header") {
            Ok(PLAIN_MAGIC) => return Ok(Self::Plain),
            Ok(EXTENSIBLE_MAGIC) => return Ok(Self::Extensible),
            Ok(magic) if magic & !0xff == MAGIC => {
                return Err(unsupported(
                    "sample profiles in the compact format of LLVM 16 and older",
                ));
            }
            _ => {}
        }
        check_not_foreign(head)?;
        if file.is_empty() {
            let error = Error::new(ErrorKind::Empty, "the file is empty");
            return Err(error.fix("check that the profiler took samples in this program"));
        }
        let (cause, fix) = if is_instrumentation_profile(head) {
            (
                "this is an instrumentation profile, and a sample profile is needed",
                "leave out --sample, and keep the two kinds apart",
            )
        } else if looks_like_text(head) {
            return Ok(Self::Text);
        } else {
            (
                "not a sample profile: it begins like no text or binary one",
                "name what `pgokit record`, llvm-profgen or create_llvm_prof wrote",
            )
        };
        Err(Error::new(ErrorKind::WrongFormat, cause).fix(fix))
    }
}

fn is_instrumentation_profile(head: &[u8]) -> bool {
    let text = decoded(head);
    let mut lines = content_lines(&text).map(|(_, line)| line);
    raw_target(head).is_some()
        || head.starts_with(&INDEXED_MAGIC)
        // Text begins with a flag, or with a name and then a hash.
        || lines.next().is_some_and(|first| first.starts_with(b":"))
        || lines.next().and_then(decimal).is_some()
}
