//! Reads what `perf record` wrote, to a file or to a pipe.

use crate::events::Events;
use crate::named_files::NamedFiles;
use crate::recording::Recording;
use linux_perf_data::linux_perf_event_reader::{
    HardwareEventId, PerfEventAttr, PerfEventType, RawEventRecord, RecordType, SamplingPolicy,
    SoftwareCounterType,
};
use linux_perf_data::{PerfFileReader, PerfFileRecord};
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::io::Cursor;

/// Samples of cycles are turned into time at this rate, so that they can be merged with others.
const CYCLES_PER_NANOSECOND: f64 = 3.0;
/// Memory for the file is released whenever this much of it has been read.
const BYTES_KEPT: usize = 8 << 20;

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("cannot read this perf recording: {cause}"))
        .fix("let `perf record` end by itself or by Ctrl-C, and leave out its -z")
}

/// The nanoseconds for each unit of the event's period, if it measures time.
fn unit_of(attr: &PerfEventAttr) -> Option<f64> {
    use {HardwareEventId::*, SoftwareCounterType::*};
    match attr.type_ {
        PerfEventType::Software(CpuClock | TaskClock) => Some(1.0),
        PerfEventType::Hardware(CpuCycles | RefCpuCycles | Instructions, _) => {
            Some(1.0 / CYCLES_PER_NANOSECOND)
        }
        _ => None,
    }
}

pub(crate) fn read(source: &Source, recording: Recording) -> Result<(Recording, NamedFiles)> {
    let (file, mut kept) = (source.bytes(), 0);
    let mut has_read = |bytes: usize| {
        kept += bytes;
        if kept > BYTES_KEPT {
            source.release_pages();
            kept = 0;
        }
    };
    let is_pipe = sizes::is_pipe(file);
    sizes::check(file, &mut has_read).ok_or_else(|| damaged("it is cut off or damaged"))?;
    let parse = if is_pipe { PerfFileReader::parse_pipe } else { PerfFileReader::parse_file };
    let PerfFileReader { mut perf_file, mut record_iter } =
        parse(Cursor::new(file)).map_err(damaged)?;
    let mut files = NamedFiles::default();
    let ids = perf_file.build_ids().map_err(damaged)?;
    files.build_ids.extend(ids.into_values().map(|it| (it.path, it.build_id)));
    let attrs = Vec::from_iter(perf_file.event_attributes().iter().map(|it| it.attr));
    let Some(unit) = attrs.iter().find_map(unit_of) else {
        return Err(Error::new(ErrorKind::Unsupported, "none of its events measures time")
            .fix("record with `-e cpu-clock:u` or `-e cycles:u`"));
    };
    let mut events = Events::new(recording, files);
    while let Some(record) = record_iter.next_record(&mut perf_file).map_err(damaged)? {
        let PerfFileRecord::EventRecord { attr_index, record } = record else { continue };
        has_read(record.data.len());
        if has_overlong_build_id(&record) {
            return Err(damaged("a build ID is too long"));
        }
        let attr = &attrs[attr_index];
        events.add(&record.parse().map_err(damaged)?, |period| {
            let period = match attr.sampling_policy {
                SamplingPolicy::Period(fixed) => period.unwrap_or(fixed.get()) as f64,
                SamplingPolicy::Frequency(rate) => {
                    period.map_or(1e9 / rate.max(1) as f64 / unit, |it| it as f64)
                }
                SamplingPolicy::NoSampling => return None,
            };
            (unit_of(attr) == Some(unit)).then_some(period * unit)
        });
    }
    Ok((events.recording, events.files))
}

/// The parser asserts that this does not happen.
fn has_overlong_build_id(record: &RawEventRecord) -> bool {
    const HAS_BUILD_ID: u16 = 1 << 14;
    record.record_type == RecordType::MMAP2
        && record.misc & HAS_BUILD_ID != 0
        && record.data.as_slice().get(32).is_some_and(|&length| length > 20)
}

/// The parser reserves memory for whatever sizes a file states, so they are checked against the file's own
/// size first. `tools/perf/Documentation/perf.data-file-format.txt` in Linux has the layout.
mod sizes {
    const PIPE_HEADER: u64 = 16;
    const EVENT_DESCRIPTIONS: u64 = 12;
    const SIMPLEPERF_FEATURES: u64 = 128;
    const HEADER_ATTR: u64 = 64;
    const AUXTRACE: u64 = 71;
    const HEADER_FEATURE: u64 = 80;

    fn part(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
        bytes.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(size).ok()?)
    }

    fn number(bytes: &[u8], offset: u64, size: u64) -> Option<u64> {
        Some(part(bytes, offset, size)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    /// What the offset and the size at `place` point to.
    fn section(file: &[u8], place: u64) -> Option<&[u8]> {
        part(file, number(file, place, 8)?, number(file, place + 8, 8)?)
    }

    pub fn is_pipe(file: &[u8]) -> bool {
        number(file, 8, 8) == Some(PIPE_HEADER)
    }

    pub fn check(file: &[u8], has_read: impl FnMut(usize)) -> Option<()> {
        if is_pipe(file) {
            return records(&file[PIPE_HEADER as usize..], has_read);
        }
        let (attr_size, _, event_types) =
            (number(file, 16, 8)?, section(file, 24)?, section(file, 56)?);
        let data = section(file, 40)?;
        if attr_size < 64 || !event_types.is_empty() || data.is_empty() {
            return None;
        }
        let mut place = number(file, 40, 8)? + data.len() as u64;
        for feature in 0..256 {
            if number(file, 72 + feature / 8, 1)? >> (feature % 8) & 1 == 1 {
                check_feature(feature, section(file, place)?)?;
                place += 16;
            }
        }
        records(data, has_read)
    }

    fn check_feature(feature: u64, bytes: &[u8]) -> Option<()> {
        if feature == EVENT_DESCRIPTIONS {
            let (attr_size, mut place) = (number(bytes, 4, 4)?, 8);
            for _ in 0..number(bytes, 0, 4)? {
                // The parser goes by the size within the attribute, which must be the stated one.
                number(bytes, place + 4, 4).filter(|&own| own == attr_size && own >= 64)?;
                place += attr_size + 8;
                let (ids, name) = (number(bytes, place - 8, 4)?, number(bytes, place - 4, 4)?);
                place += part(bytes, place, name + 8 * ids)?.len() as u64;
            }
        }
        (feature < SIMPLEPERF_FEATURES).then_some(())
    }

    fn records(mut rest: &[u8], mut has_read: impl FnMut(usize)) -> Option<()> {
        while !rest.is_empty() {
            let record = part(rest, 0, number(rest, 6, 2)?)?;
            match number(record, 0, 4)? {
                AUXTRACE => return None,
                HEADER_ATTR => _ = number(record, 12, 4).filter(|&size| size >= 64)?,
                HEADER_FEATURE => check_feature(number(record, 8, 4)?, record.get(16..)?)?,
                _ => {}
            }
            has_read(record.len());
            rest = &rest[record.len().max(8)..];
        }
        Some(())
    }
}
