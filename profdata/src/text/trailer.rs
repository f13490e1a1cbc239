//! Stores a profile's trailer in the text format, as base64 in comment lines, which LLVM ignores.

use crate::lines::numbered_lines;
use base64::prelude::{BASE64_STANDARD, Engine};
use std::io::{self, Write};

const PREFIX: &str = "# pgokit shapes: ";
/// A multiple of three, so that only the last line is padded.
const BYTES_PER_LINE: usize = 60;

pub fn write(trailer: &[u8], out: &mut impl Write) -> io::Result<()> {
    trailer
        .chunks(BYTES_PER_LINE)
        .try_for_each(|chunk| writeln!(out, "{PREFIX}{}", BASE64_STANDARD.encode(chunk)))
}

/// A line that does not decode is taken as it is, so that the shapes' own checksum reports it.
pub(super) fn read(text: &[u8]) -> Vec<u8> {
    if memchr::memmem::find(text, PREFIX.as_bytes()).is_none() {
        return Vec::new();
    }
    numbered_lines(text)
        .filter_map(|(_, line)| line.trim_ascii().strip_prefix(PREFIX.as_bytes()))
        .flat_map(|encoded| BASE64_STANDARD.decode(encoded).unwrap_or_else(|_| encoded.to_vec()))
        .collect()
}
