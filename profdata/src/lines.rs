//! Splits text files into lines, accepting a byte-order mark, UTF-16 and any line ending.

use pgokit_io::decoded;

pub fn looks_like_text(head: &[u8]) -> bool {
    let text = decoded(head);
    // Names may contain control bytes, such as LLVM's 0x01 prefix that suppresses mangling, but
    // never a zero.
    !text.contains(&0) && !matches!(text.first(), Some(2..=8 | 0x0e..=0x1f | 0x7f..=0xc1 | 0xf5..))
}

/// Every line with its number, and without its end.
pub fn numbered_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let line_end = if text.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut start = 0;
    let lines = memchr::memchr_iter(line_end, text)
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    (1..).zip(lines)
}

/// Whether a trimmed line is neither blank nor a `#` comment.
#[inline]
pub fn is_content(line: &[u8]) -> bool {
    line.first().is_some_and(|&first| first != b'#')
}

/// The lines with content, trimmed, each with its number.
pub fn content_lines(text: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    numbered_lines(text)
        .map(|(number, line)| (number, line.trim_ascii()))
        .filter(|(_, line)| is_content(line))
}

#[inline]
pub(crate) fn in_radix(digits: &[u8], radix: u32) -> Option<u64> {
    let step = |value: u64, &digit: &u8| {
        value.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    };
    if digits.is_empty() { None } else { digits.iter().try_fold(0, step) }
}

#[inline]
pub fn decimal(digits: &[u8]) -> Option<u64> {
    in_radix(digits, 10)
}
