//! Serializes data into ELF sections that are not loaded. A linker concatenates such sections, so
//! each payload has a header: magic, version, length and CRC-32. The payload is deflated postcard.

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use pgokit_objfile::contents;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::Read;

const MAGIC: &[u8; 4] = b"PGOK";
const HEADER_BYTES: usize = 16;
/// No module's payload comes near this size once inflated.
const MAX_INFLATED_BYTES: u64 = 1 << 30;

/// A kind of data that has a section of its own.
pub trait Payload: Serialize + DeserializeOwned {
    const SECTION: &'static str;
    /// Must be incremented whenever the fields change.
    const VERSION: u32;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its {section} data is damaged")]
    Damaged { section: &'static str },
    #[error("its {section} data has version {found}, and this pgokit reads version {known}")]
    Version { section: &'static str, found: u32, known: u32 },
}

pub fn encode<R: Payload>(value: &R) -> Vec<u8> {
    let deflate = DeflateEncoder::new(Vec::new(), Compression::default());
    let buffer = postcard::to_io(value, std::io::BufWriter::new(deflate)).ok();
    let payload = buffer.and_then(|buffer| buffer.into_inner().ok()?.finish().ok());
    let payload = payload.expect("plain data always serializes into memory");
    let fields = [R::VERSION, payload.len() as u32, crc32fast::hash(&payload)];
    [&MAGIC[..], fields.map(u32::to_le_bytes).as_flattened(), &payload].concat()
}

/// Decodes concatenated payloads, skipping any zero padding between them.
pub fn decode<R: Payload>(mut bytes: &[u8]) -> Result<Vec<R>, Error> {
    let damaged = || Error::Damaged { section: R::SECTION };
    let mut payloads = Vec::new();
    while let Some(start) = bytes.iter().position(|&byte| byte != 0) {
        let (header, rest) = bytes[start..].split_at_checked(HEADER_BYTES).ok_or_else(damaged)?;
        let (fields, _) = header.as_chunks::<4>();
        if &fields[0] != MAGIC {
            return Err(damaged());
        }
        let [found, length, checksum] = [1, 2, 3].map(|index| u32::from_le_bytes(fields[index]));
        if found != R::VERSION {
            return Err(Error::Version { section: R::SECTION, found, known: R::VERSION });
        }
        let (payload, rest) = rest.split_at_checked(length as usize).ok_or_else(damaged)?;
        if crc32fast::hash(payload) != checksum {
            return Err(damaged());
        }
        let mut inflated = Vec::new();
        let mut inflate = DeflateDecoder::new(payload).take(MAX_INFLATED_BYTES);
        inflate.read_to_end(&mut inflated).map_err(|_| damaged())?;
        payloads.push(postcard::from_bytes(&inflated).map_err(|_| damaged())?);
        bytes = rest;
    }
    Ok(payloads)
}

/// The payloads in an object, program, shared library or archive.
pub fn read<R: Payload>(file: &[u8]) -> Result<Vec<R>, Error> {
    let bytes = contents::section(file, R::SECTION);
    decode(&bytes.map_err(|_| Error::Damaged { section: R::SECTION })?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::applied::ModuleReport;

    fn report(functions: u64) -> ModuleReport {
        ModuleReport { functions, ..ModuleReport::default() }
    }

    #[test]
    fn joined_and_padded_payloads_come_back() {
        let joined = [encode(&report(1)), vec![0; 5], encode(&report(2)), vec![0]].concat();
        assert_eq!(decode(&joined), Ok(vec![report(1), report(2)]));
    }

    #[test]
    fn every_cut_and_every_flipped_byte_is_refused() {
        let whole = encode(&report(7));
        for index in 1..whole.len() {
            assert!(decode::<ModuleReport>(&whole[..index]).is_err());
            let mut flipped = whole.clone();
            flipped[index] ^= 0x10;
            assert!(decode::<ModuleReport>(&flipped).is_err());
        }
    }
}
