//! Detects a profile's format from its content.

use crate::cursor::Endian;
use crate::error::{Error, ErrorKind, Result};
use crate::kind::unsupported;
use crate::lines::{content_lines, looks_like_text};
use pgokit_io::decoded;

pub const INDEXED_MAGIC: [u8; 8] = *b"\xfflprofi\x81";
const RAW_MAGIC_64: u64 = pgokit_raw_format::MAGIC;
const RAW_MAGIC_32: u64 = u64::from_be_bytes(*b"\xfflprofR\x81");
const MEMPROF_MAGIC: u64 = u64::from_be_bytes(*b"\xffmprofr\x81");
/// `SPROF42` as a LEB128 number, without the two bytes that hold the encoding.
const SAMPLE_MAGIC_TAIL: &[u8] = b"\xd0\xb1\xf4\xc9\x94\xa8\x53";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Raw,
    Indexed,
    Text,
}

/// The byte order and pointer size that a raw profile's first word gives.
pub fn raw_target(bytes: &[u8]) -> Option<(Endian, usize)> {
    let magic = bytes.first_chunk::<8>()?;
    [Endian::Little, Endian::Big].into_iter().find_map(|endian| match endian.u64(magic) {
        RAW_MAGIC_64 => Some((endian, 8)),
        RAW_MAGIC_32 => Some((endian, 4)),
        _ => None,
    })
}

/// The family of an instrumentation profile, or an error that says what else the file is.
pub(crate) fn detect(bytes: &[u8]) -> Result<Family> {
    if bytes.is_empty() {
        return Err(empty());
    }
    if raw_target(bytes).is_some() {
        return Ok(Family::Raw);
    }
    if bytes.starts_with(&INDEXED_MAGIC) {
        return Ok(Family::Indexed);
    }
    let head = &bytes[..bytes.len().min(4096)];
    check_not_foreign(head)?;
    if is_sample_profile(head) {
        let cause = "this is a sample profile, and an instrumentation profile is needed";
        return Err(Error::new(ErrorKind::WrongFormat, cause)
            .fix("pass --sample to profdata, and keep the two kinds apart"));
    }
    let magics =
        [RAW_MAGIC_64, RAW_MAGIC_32].map(|magic| [magic.to_le_bytes(), magic.to_be_bytes()]);
    if magics.as_flattened().iter().chain([&INDEXED_MAGIC]).any(|magic| magic.starts_with(bytes)) {
        return Err(Error::cut_off(bytes.len(), "it ends within its first word"));
    }
    if looks_like_text(head) {
        return Ok(Family::Text);
    }
    let cause = "not an instrumentation profile: it begins like no raw, indexed or text profile";
    Err(Error::new(ErrorKind::WrongFormat, cause)
        .at(0)
        .fix("name a .profraw, .profdata or .proftext file; UTF-16 needs its byte-order mark"))
}

fn empty() -> Error {
    let cause = "the file is empty, which happens when a program ends by a signal, _exit or exec before it writes \
                 its profile, when it is still running, or when the disk is full";
    Error::new(ErrorKind::Empty, cause)
        .fix("let the program exit normally, or link it with pgokit's runtime")
}

/// If `head` starts a kind of profile that pgokit does not read, its description for an error
/// message.
fn foreign_profile(head: &[u8]) -> Option<&'static str> {
    let [first, second] = first_lines(head);
    if head.starts_with(&MEMPROF_MAGIC.to_le_bytes()) {
        Some("MemProf profiles")
    } else if first == b"---" && !second.first().is_some_and(u8::is_ascii_digit) {
        Some("MemProf profiles in YAML")
    } else if head.starts_with(b"adcg*704") {
        Some("sample profiles in GCC's format")
    } else {
        None
    }
}

/// `perf` or `pprof`, if the file starts like a recording of that profiler.
pub fn recording_format(file: &[u8]) -> Option<&'static str> {
    match file {
        [b'P', b'E', b'R', b'F', b'I', b'L', b'E', b'2', ..] => Some("perf"),
        // pprof files are gzipped, or else begin with the type of their first value.
        [0x1f, 0x8b, ..] | [0x0a, 4..=6, 0x08, ..] => Some("pprof"),
        _ => None,
    }
}

/// Fails for the start of a file that is no profile yet, or one that pgokit does not read.
pub fn check_not_foreign(head: &[u8]) -> Result<()> {
    if let Some(format) = recording_format(head) {
        let cause = format!("this looks like a {format} recording, which has only addresses");
        return Err(Error::new(ErrorKind::WrongFormat, cause)
            .fix("make a profile of it with `profdata merge FILE --program PROGRAM -o OUT`"));
    }
    foreign_profile(head).map_or(Ok(()), |what| Err(unsupported(what)))
}

fn first_lines(head: &[u8]) -> [Vec<u8>; 2] {
    let text = decoded(head);
    let mut lines = content_lines(&text).map(|(_, line)| line.to_vec());
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}

/// Whether the file starts like a sample profile of any encoding.
pub fn is_sample_profile(file: &[u8]) -> bool {
    let head = &file[..file.len().min(4096)];
    if head.get(2..).is_some_and(|rest| rest.starts_with(SAMPLE_MAGIC_TAIL)) {
        return true;
    }
    let [first, second] = first_lines(head);
    // `name:total:head` opens a sample profile. After a function's name, its hash would follow.
    let is_number = |field: &[u8]| !field.is_empty() && field.iter().all(u8::is_ascii_digit);
    let fields: Vec<_> = first.rsplitn(3, |&byte| byte == b':').collect();
    let is_sample_head =
        matches!(fields[..], [head, total, _] if is_number(head) && is_number(total));
    is_sample_head && (second.is_empty() || second.contains(&b':'))
}
