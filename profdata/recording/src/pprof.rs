//! Reads CPU profiles in pprof's format, as `profile.proto` in github.com/google/pprof defines it.
//!
//! The file is decoded one top-level field at a time, and only the first two frames of a stack are kept.

use crate::events::Locate;
use crate::named_files::NamedFiles;
use crate::recording::{Place, Recording};
use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::Mmap2FileId;
use pgokit_profdata::{Error, ErrorKind, Result};
use prost::Message;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};

/// The limits on the decompressed file, on one field of it, and on the kinds of values in a sample.
const MAX_BYTES: u64 = 1 << 30;
const MAX_FIELD_BYTES: u64 = 16 << 20;
const MAX_VALUES: usize = 64;
/// The period that is assumed if the file states none. It is the default of Go and of gperftools.
const USUAL_NANOSECONDS: f64 = 1e7;

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    kind: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    start: u64,
    #[prost(uint64, tag = "4")]
    offset: u64,
    #[prost(uint64, tag = "5")]
    path: u64,
    #[prost(uint64, tag = "6")]
    build_id: u64,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(uint64, tag = "3")]
    address: u64,
}

#[derive(Default)]
struct Profile {
    value_types: Vec<ValueType>,
    /// The sums of the values, by the ids of the first two locations.
    stacks: BTreeMap<[u64; 2], Vec<f64>>,
    mappings: Vec<Mapping>,
    locations: HashMap<u64, Location>,
    /// The strings, one after the other, and where each ends.
    text: Vec<u8>,
    string_ends: Vec<u32>,
    period_type: ValueType,
    period: u64,
}

fn invalid(cause: &str) -> io::Error {
    io::Error::other(cause)
}

fn varint(input: &mut impl Read) -> io::Result<u64> {
    leb128::read::unsigned(input).map_err(|_| invalid("it is cut off or damaged"))
}

impl Profile {
    fn decode(input: impl Read) -> io::Result<Self> {
        let (mut input, mut profile) = (BufReader::new(input.take(MAX_BYTES)), Self::default());
        let mut field = Vec::new();
        while !input.fill_buf()?.is_empty() {
            let (key, number) = (varint(&mut input)?, varint(&mut input)?);
            match (key >> 3, key & 7) {
                (12, 0) => profile.period = number,
                (1.., 0) => {}
                (tag @ 1.., 2) if number <= MAX_FIELD_BYTES => {
                    field.resize(number as usize, 0);
                    input.read_exact(&mut field)?;
                    profile.add(tag, &field)?;
                }
                _ => return Err(invalid("it has a field that no profile has")),
            }
        }
        if input.into_inner().limit() == 0 {
            return Err(invalid("it is larger than the limit of 1 GiB"));
        }
        Ok(profile)
    }

    fn add(&mut self, tag: u64, field: &[u8]) -> io::Result<()> {
        match tag {
            1 if self.value_types.len() < MAX_VALUES => {
                self.value_types.push(Message::decode(field)?);
            }
            2 => {
                let Sample { locations, values } = Message::decode(field)?;
                let key = [0, 1].map(|depth| locations.get(depth).copied().unwrap_or(0));
                let sums = self.stacks.entry(key).or_default();
                sums.resize(sums.len().max(values.len()).min(MAX_VALUES), 0.0);
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.max(0) as f64);
            }
            3 if !field.is_empty() => self.mappings.push(Message::decode(field)?),
            4 => {
                let location = Location::decode(field)?;
                self.locations.insert(location.id, location);
            }
            6 => {
                self.text.extend_from_slice(field);
                self.string_ends.push(self.text.len() as u32);
            }
            11 => self.period_type = Message::decode(field)?,
            _ => {}
        }
        Ok(())
    }

    fn string(&self, index: u64) -> &[u8] {
        let end_of = |index: u64| self.string_ends.get(index as usize).map(|&end| end as usize);
        let start = index.checked_sub(1).and_then(end_of).unwrap_or(0);
        end_of(index).map_or(&[], |end| &self.text[start..end])
    }

    fn nanoseconds_in(&self, value: &ValueType) -> Option<f64> {
        let units = [&b"nanoseconds"[..], b"microseconds", b"milliseconds", b"seconds"];
        let power = units.iter().position(|&unit| unit == self.string(value.unit))?;
        Some(1000_f64.powi(power as i32))
    }

    /// The index of the value that measures CPU time, the nanoseconds in its unit, and those in a sample.
    fn time_value(&self) -> Option<(usize, f64, f64)> {
        let stated = self.nanoseconds_in(&self.period_type).map(|unit| unit * self.period as f64);
        let period = stated.filter(|&period| period > 0.0).unwrap_or(USUAL_NANOSECONDS);
        self.value_types.iter().enumerate().find_map(|(index, value)| {
            let kind = self.string(value.kind);
            let unit = self.nanoseconds_in(value).unwrap_or(period);
            (kind == b"samples" || kind.starts_with(b"cpu")).then_some((index, unit, period))
        })
    }
}

fn from_hexadecimal(text: &[u8]) -> Option<Vec<u8>> {
    text.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect()
}

pub(crate) fn read(file: &[u8], mut recording: Recording) -> Result<(Recording, NamedFiles)> {
    let decoded = match file.starts_with(b"\x1f\x8b") {
        true => Profile::decode(flate2::read::GzDecoder::new(file)),
        false => Profile::decode(file),
    };
    let profile = decoded.map_err(|cause| {
        Error::new(ErrorKind::Damaged, format!("cannot read this as a pprof file: {cause}"))
            .fix("export the CPU profile again, or decompress the file if it is something else")
    })?;
    let unsupported = |cause, fix| Err(Error::new(ErrorKind::Unsupported, cause).fix(fix));
    let Some((value, unit, period)) = profile.time_value() else {
        return unsupported("this pprof file has no samples of CPU time", "export the CPU profile");
    };
    if profile.locations.values().all(|location| location.address == 0) {
        let fix = "export it with addresses, or use `pgokit record`";
        return unsupported("this pprof file has function names, but no addresses", fix);
    }
    let (mut files, mut mappings) = (NamedFiles::default(), HashMap::default());
    for mapping in &profile.mappings {
        let id = from_hexadecimal(profile.string(mapping.build_id)).map(Mmap2FileId::BuildId);
        let program = files.locate(&mut recording, 0, profile.string(mapping.path), id.as_ref());
        mappings.extend(program.map(|program| (mapping.id, (program, mapping))));
    }
    for (stack, values) in &profile.stacks {
        let [at, caller] = stack.map(|id| {
            let location = profile.locations.get(&id)?;
            let &(program, mapping) = mappings.get(&location.mapping)?;
            let offset = location.address.wrapping_sub(mapping.start).wrapping_add(mapping.offset);
            Some(Place { program, address: recording.programs[program].address_of(offset)? })
        });
        let time = values.get(value).map_or(0.0, |value| value * unit);
        if time > 0.0 {
            recording.add(at, caller, time / period, time);
        }
    }
    Ok((recording, files))
}
