//! Text as editors and shells really save it: with a byte-order mark, in UTF-16, with CRLF.

use std::borrow::Cow;

use crate::cursor::Endian;

/// The byte order of UTF-16 text and the length of its mark. Without a mark, the zero bytes of
/// the first two characters tell.
fn utf16(bytes: &[u8]) -> Option<(Endian, usize)> {
    match bytes {
        [0xff, 0xfe, ..] => Some((Endian::Little, 2)),
        [0xfe, 0xff, ..] => Some((Endian::Big, 2)),
        [1..=0x7f, 0, 1..=0xff, 0, ..] => Some((Endian::Little, 0)),
        [0, 1..=0x7f, 0, 1..=0xff, ..] => Some((Endian::Big, 0)),
        _ => None,
    }
}

/// Turns UTF-16 into UTF-8 and drops a byte-order mark. Other bytes stay as they are, since names
/// and paths need not be UTF-8.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    let Some((endian, mark)) = utf16(bytes) else {
        return Cow::Borrowed(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    };
    let units = bytes[mark..].as_chunks().0.iter().map(|&unit| endian.u16(unit));
    let text: String =
        char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
    Cow::Owned(text.into_bytes())
}

pub(crate) fn looks_like_text(head: &[u8]) -> bool {
    let text = decode(head);
    // Names may hold odd bytes, such as the 0x01 that marks a symbol as final, but never a zero.
    !text.contains(&0) && !matches!(text.first(), Some(2..=8 | 0x0e..=0x1f | 0x7f..=0xc1 | 0xf5..))
}

/// The lines that are neither blank nor `#` comments, trimmed, each with its number.
pub(crate) fn content_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let lines = text.split(move |&byte| byte == line_end).map(<[u8]>::trim_ascii);
    (1..).zip(lines).filter(|(_, line)| !line.is_empty() && !line.starts_with(b"#"))
}

#[cfg(all(feature = "cli", unix))]
pub(crate) fn path_of(bytes: &[u8]) -> std::path::PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(all(feature = "cli", not(unix)))]
pub(crate) fn path_of(bytes: &[u8]) -> std::path::PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
