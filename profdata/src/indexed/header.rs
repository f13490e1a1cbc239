//! Locates the sections of an indexed profile without reading any record. The layout must agree
//! with `IndexedInstrProf::Header` in LLVM's `InstrProf.h`.

use crate::cursor::{Cursor, padding};
use crate::error::{Error, ErrorKind, Result};
use crate::format::{NEWEST_VERSION, since};
use crate::kind::{Kind, UPGRADE};
use crate::profile::Trace;
use crate::summary::{Cutoff, Summary};
use std::ops::Range;

#[derive(Default)]
pub(super) struct Header {
    pub version: u32,
    pub kind: Kind,
    pub summary: Summary,
    pub context_sensitive_summary: Option<Summary>,
    /// The buckets' contents.
    pub payload: Range<usize>,
    /// One offset into the payload for each bucket.
    pub buckets: Range<usize>,
    pub num_names: u64,
    pub binary_ids: Range<usize>,
    pub vtable_names: Range<usize>,
    pub traces: Range<usize>,
    /// Where the profile ends and the trailer begins.
    pub end: usize,
}

impl Header {
    pub fn parse(file: &[u8]) -> Result<Self> {
        const WHAT: &str = "the header";
        let mut cursor = Cursor::at(file, 8, WHAT)?;
        let word = cursor.u64(WHAT)?;
        let version = word as u32;
        if !(1..=NEWEST_VERSION).contains(&version) {
            let cause = format!(
                "indexed profile version {version} is unknown (1 to {NEWEST_VERSION} are known)"
            );
            return Err(Error::new(ErrorKind::Unsupported, cause).at(8).fix(UPGRADE));
        }
        let mut header =
            Self { version, kind: Kind::from_version_word(word, 8)?, ..Self::default() };
        let mut field =
            |since| if version >= since { cursor.u64(WHAT).map(Some) } else { Ok(None) };
        let (_unused, hash_type, table) = (field(1)?, field(1)?, field(1)?);
        let (_memprof, binary_ids) = (field(since::MEMPROF)?, field(since::BINARY_IDS)?);
        let (traces, vtable_names) = (field(since::TRACES)?, field(since::VTABLES)?);
        if hash_type != Some(0) {
            return Err(Error::damaged(24, "the hash type is not MD5"));
        }
        if version >= since::SUMMARY {
            header.summary = read_summary(&mut cursor)?;
            if header.kind.context_sensitive {
                header.context_sensitive_summary = Some(read_summary(&mut cursor)?);
            }
        }
        header.find_table(file, cursor.offset(), table.unwrap_or_default())?;
        if let Some(offset) = binary_ids {
            header.binary_ids = header.find_sized(file, offset, "the binary IDs")?;
        }
        if let Some(offset) = vtable_names {
            header.vtable_names = header.find_sized(file, offset, "the vtable names")?;
        }
        if header.kind.temporal
            && let Some(offset) = traces
        {
            let mut cursor = Cursor::at(file, offset, "the temporal traces")?;
            walk_traces(&mut cursor, |_, _| {})?;
            header.traces = offset as usize..cursor.offset();
            header.end = header.end.max(cursor.offset());
        }
        Ok(header)
    }

    fn find_table(&mut self, file: &[u8], payload_start: usize, offset: u64) -> Result<()> {
        const WHAT: &str = "the hash table";
        let mut cursor = Cursor::at(file, offset, WHAT)?;
        self.payload = payload_start..cursor.offset();
        if self.payload.start > self.payload.end {
            return Err(Error::damaged(32, "the hash table lies inside the header"));
        }
        let num_buckets = cursor.u64(WHAT)?;
        self.num_names = cursor.u64(WHAT)?;
        if !num_buckets.is_power_of_two() || self.num_names > self.payload.len() as u64 / 24 {
            let cause =
                format!("the hash table claims {} names in {num_buckets} buckets", self.num_names);
            return Err(Error::damaged(self.payload.end, cause));
        }
        let start = cursor.offset();
        cursor.take(num_buckets.saturating_mul(8), WHAT)?;
        self.buckets = start..cursor.offset();
        self.end = cursor.offset();
        Ok(())
    }

    /// Finds a section that begins with its size.
    fn find_sized(&mut self, file: &[u8], offset: u64, what: &str) -> Result<Range<usize>> {
        let mut cursor = Cursor::at(file, offset, what)?;
        let len = cursor.u64(what)?;
        let start = cursor.offset();
        cursor.take(len.saturating_add(padding(len)), what)?;
        self.end = self.end.max(cursor.offset());
        Ok(start..start + len as usize)
    }

    /// The traces, and the number that they were sampled from.
    pub fn read_traces(&self, file: &[u8]) -> Result<(Vec<Trace>, u64)> {
        if self.traces.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let mut traces = Vec::new();
        let seen = walk_traces(&mut part(file, &self.traces)?, |weight, functions| {
            traces.push(Trace { weight, functions: functions.collect() });
        })?;
        Ok((traces, seen))
    }
}

/// A cursor over one of the header's ranges.
pub(super) fn part<'a>(file: &'a [u8], range: &Range<usize>) -> Result<Cursor<'a>> {
    Cursor::at(file, range.start as u64, "a section")?.section(range.len() as u64, "a section")
}

fn walk_traces(
    cursor: &mut Cursor<'_>,
    mut visit: impl FnMut(u64, &mut dyn Iterator<Item = u64>),
) -> Result<u64> {
    const WHAT: &str = "a temporal trace";
    let (count, seen) = (cursor.u64(WHAT)?, cursor.u64(WHAT)?);
    for _ in 0..count {
        let (weight, len) = (cursor.u64(WHAT)?, cursor.u64(WHAT)?);
        visit(weight, &mut cursor.words(len, WHAT)?);
    }
    Ok(seen)
}

fn read_summary(cursor: &mut Cursor<'_>) -> Result<Summary> {
    const WHAT: &str = "the summary";
    let (num_fields, num_cutoffs) = (cursor.u64(WHAT)?, cursor.u64(WHAT)?);
    let mut fields = cursor.words(num_fields, WHAT)?;
    let [num_functions, num_counts, max_function_count, max_count, max_internal_count, total_count] =
        std::array::from_fn(|_| fields.next().unwrap_or(0));
    let mut entries = cursor.section(num_cutoffs.saturating_mul(24), WHAT)?;
    let mut cutoffs = Vec::new();
    while !entries.is_empty() {
        let cutoff = entries.u64(WHAT)? as u32;
        let (min_count, num_counts) = (entries.u64(WHAT)?, entries.u64(WHAT)?);
        cutoffs.push(Cutoff { cutoff, min_count, num_counts });
    }
    Ok(Summary {
        num_functions,
        num_counts,
        max_function_count,
        max_count,
        max_internal_count,
        total_count,
        cutoffs,
    })
}
