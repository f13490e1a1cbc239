//! Decodes text from users' files, and escapes text for their terminals.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::path::Path;

/// Text without its byte-order mark, and converted from UTF-16 if the mark says so.
pub fn decoded(text: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::Encoding::for_bom(text) {
        Some((encoding, length)) if encoding == encoding_rs::UTF_8 => text[length..].into(),
        Some((encoding, _)) => encoding.decode(text).0.into_owned().into_bytes().into(),
        None => text.into(),
    }
}

/// Shows a name or a path with control characters and invalid UTF-8 escaped, so that it cannot
/// send escape sequences to a terminal.
pub struct Printable<'a>(pub &'a [u8]);

impl<'a> Printable<'a> {
    pub fn path(path: &'a Path) -> Self {
        Self(path.as_os_str().as_encoded_bytes())
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                if c.is_control() { write!(f, "{}", c.escape_default())? } else { f.write_char(c)? }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

pub fn printable(name: &[u8]) -> String {
    Printable(name).to_string()
}
