//! Implements `pgokit reset`, which discards what running programs have counted so far. Zeroing a
//! hot counter from outside would race with the program's increments, so a snapshot of the counts
//! is saved instead, and a merge subtracts it.
//!
//! pgokit's runtime writes a raw file as segments, each with a unique id. The snapshot is a raw
//! profile without functions, whose padding holds copies of the directory's segments.

use super::header::RawProfile;
use crate::cursor::{Cursor, Endian};
use crate::detect::raw_target;
use crate::error::{Error, ErrorKind, Result};
use crate::output::write_output;
use crate::sections::read_value_data;
use crate::source::Source;
use pgokit_io::output::folder_of;
use pgokit_raw_format::segment::{SEGMENT_TAG, SNAPSHOT_FILE_NAME, SNAPSHOT_TAG, SegmentHeader};
use pgokit_raw_format::values::Entry;
use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

const HEADER_BYTES: usize = size_of::<SegmentHeader>();

fn read_header(bytes: &[u8]) -> Option<SegmentHeader> {
    SegmentHeader::read(bytes).filter(|header| header.tag == SEGMENT_TAG)
}

pub(crate) fn has_segments(file: &[u8]) -> bool {
    read_header(file).is_some()
}

/// The id and the byte range of each segment that is in use.
fn segments(file: &[u8]) -> impl Iterator<Item = (u64, Range<usize>)> {
    let mut offset = 0;
    let all = std::iter::from_fn(move || {
        let (start, rest) = (offset, &file[offset..]);
        let header = read_header(rest)?;
        let bytes = usize::try_from(header.bytes).ok()?;
        offset += (HEADER_BYTES..=rest.len()).contains(&bytes).then_some(bytes)?;
        Some(header.is_in_use().then_some((header.id, start..offset)))
    });
    all.flatten()
}

/// What [`reset`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Reset {
    /// The files whose counts so far will be left out of a merge.
    pub files: Vec<PathBuf>,
    /// Raw files from another runtime, whose counts cannot be told from later ones.
    pub passed_over: Vec<PathBuf>,
}

/// Makes later merges leave out all that the raw files in `folder`, and below it, have counted so
/// far. Their programs may be running.
pub fn reset(folder: impl AsRef<Path>) -> Result<Reset> {
    let folder = folder.as_ref();
    if !std::fs::metadata(folder).map_err(|error| Error::reading(folder, &error))?.is_dir() {
        let error = Error::new(ErrorKind::WrongFormat, "not a folder");
        return Err(error.fix("name the folder that holds the raw files").in_file(folder));
    }
    let mut done = Reset::default();
    let mut copies: BTreeMap<PathBuf, Vec<u8>> = BTreeMap::new();
    let files = crate::inputs::files_below(folder)?;
    for path in files.into_iter().filter(|path| !path.ends_with(SNAPSHOT_FILE_NAME)) {
        let source = Source::open(&path)?;
        let file = source.bytes();
        if has_segments(file) {
            let copy = copies.entry(folder_of(&path).to_owned()).or_default();
            segments(file).for_each(|(_, range)| copy.extend_from_slice(&file[range]));
            source.checked(Ok(()))?;
            done.files.push(path);
        } else if raw_target(file).is_some() {
            done.passed_over.push(path);
        }
    }
    if done.files.is_empty() {
        let cause = "there is no raw profile from pgokit's runtime here";
        let fix = "name the folder that the running program writes to";
        return Err(Error::new(ErrorKind::NoInput, cause).fix(fix).in_file(folder));
    }
    for (folder, copy) in &copies {
        let Some(first) = read_header(copy) else { continue };
        let retired = SegmentHeader::retired(first.raw.version, (HEADER_BYTES + copy.len()) as u64);
        let id = crc32fast::hash(copy).into();
        let header = SegmentHeader { tag: SNAPSHOT_TAG, bytes: 0, id, ..retired };
        write_output(&folder.join(SNAPSHOT_FILE_NAME), |out| {
            out.write_all(zerocopy::IntoBytes::as_bytes(&header))?;
            out.write_all(copy)
        })?;
    }
    Ok(done)
}

pub(crate) struct Snapshot(Source);

impl Snapshot {
    /// The snapshot in a folder of raw files, if there is one.
    pub fn in_folder(folder: &Path) -> Result<Option<Self>> {
        let source = match Source::open(&folder.join(SNAPSHOT_FILE_NAME)) {
            Err(error) if error.kind() == ErrorKind::Missing => return Ok(None),
            opened => opened?,
        };
        let file = source.bytes();
        let is_whole = |header: SegmentHeader| {
            header.tag == SNAPSHOT_TAG
                && header.id == u64::from(crc32fast::hash(&file[HEADER_BYTES..]))
        };
        if !SegmentHeader::read(file).is_some_and(is_whole) {
            let error = Error::damaged(0, "the snapshot does not match its checksum");
            let fix = "delete it to merge the counts from before the reset too";
            return Err(error.fix(fix).in_file(source.path()));
        }
        Ok(Some(Self(source)))
    }

    /// Returns a copy of a raw file, minus the counts that it had at the reset.
    pub fn subtract_from(&self, file: &[u8]) -> Result<Vec<u8>> {
        let copies = &self.0.bytes()[HEADER_BYTES..];
        let earlier: BTreeMap<u64, Range<usize>> = segments(copies).collect();
        let mut later = file.to_vec();
        for (id, range) in segments(file) {
            let Some(old) = earlier.get(&id).filter(|old| old.len() == range.len()) else {
                continue;
            };
            let (old, new) = (&copies[old.clone()], &mut later[range]);
            for offset in count_offsets(old).map_err(|error| error.in_file(self.0.path()))? {
                let rest = count_at(new, offset).saturating_sub(count_at(old, offset));
                new[offset..offset + 8].copy_from_slice(&rest.to_le_bytes());
            }
        }
        Ok(later)
    }
}

fn count_at(segment: &[u8], offset: usize) -> u64 {
    segment[offset..].first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
}

/// The byte offsets of a segment's counts. Bitmaps and single-byte coverage cannot be subtracted,
/// and are left out.
fn count_offsets(segment: &[u8]) -> Result<Vec<usize>> {
    let mut cursor = Cursor::new(segment, Endian::Little);
    cursor.take(HEADER_BYTES as u64, "a segment header")?;
    let mut raw = RawProfile::parse(cursor)?;
    let counters = if raw.kind.single_byte_coverage { 0 } else { raw.counters.rest().len() };
    let mut offsets: Vec<usize> =
        (0..counters).step_by(8).map(|at| raw.counters.offset() + at).collect();
    for _ in raw.functions().filter(|(function, _)| function.sites != [0; 3]) {
        read_value_data(&mut raw.values, |stored| {
            let entries = stored.entries_range().step_by(size_of::<Entry>());
            offsets.extend(entries.map(|entry| entry + std::mem::offset_of!(Entry, count)));
            Ok(())
        })?;
    }
    Ok(offsets)
}
