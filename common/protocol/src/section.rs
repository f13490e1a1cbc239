//! Records in ELF sections that are not loaded. A linker joins such sections end to end, so each
//! record is framed: magic, version, length and CRC-32, then deflated postcard.

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::io::Read;

const MAGIC: &[u8; 4] = b"PGOK";
const HEADER_BYTES: usize = 16;
/// No module's record comes near this size once inflated.
const MAX_INFLATED_BYTES: u64 = 1 << 30;

/// `strip` keeps every section that it does not know, unless the name begins with this. A linker
/// drops such sections from Cargo's release builds, so ours begin with `.extra`, and a wrapper
/// writes this over that in the files that a project may ship.
pub const STRIPPED_PREFIX: &str = ".debug";

/// Whether `name` is that of `section`, with or without [`STRIPPED_PREFIX`].
pub fn is_named(name: &str, section: &str) -> bool {
    name == section || name.strip_prefix(STRIPPED_PREFIX) == section.get(STRIPPED_PREFIX.len()..)
}

/// A kind of record, with a section of its own.
pub trait Record: Serialize + DeserializeOwned {
    const SECTION: &'static str;
    /// Raised with every change to the fields.
    const VERSION: u32;
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not an ELF file or an archive of them")]
    NotElf,
    #[error("its {section} data is damaged")]
    Damaged { section: &'static str },
    #[error("its {section} data has version {found}, and this pgokit reads version {known}")]
    Version { section: &'static str, found: u32, known: u32 },
}

pub fn encode<R: Record>(record: &R) -> Vec<u8> {
    let deflate = DeflateEncoder::new(Vec::new(), Compression::default());
    let payload = postcard::to_io(record, std::io::BufWriter::new(deflate))
        .ok()
        .and_then(|buffer| buffer.into_inner().ok())
        .and_then(|deflate| deflate.finish().ok())
        .expect("plain data always serializes into memory");
    let fields = [R::VERSION, payload.len() as u32, crc32fast::hash(&payload)];
    [&MAGIC[..], fields.map(u32::to_le_bytes).as_flattened(), &payload].concat()
}

/// Decodes records that lie end to end, with any zero padding between them.
pub fn decode<R: Record>(mut bytes: &[u8]) -> Result<Vec<R>, Error> {
    let damaged = || Error::Damaged { section: R::SECTION };
    let mut records = Vec::new();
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
        records.push(postcard::from_bytes(&inflated).map_err(|_| damaged())?);
        bytes = rest;
    }
    Ok(records)
}

/// The records in an object, program, shared library or archive. Archive members that are neither
/// ELF nor bitcode are passed over.
pub fn read<R: Record>(file: &[u8]) -> Result<Vec<R>, Error> {
    let Ok(archive) = ArchiveFile::parse(file) else {
        return read_object(file);
    };
    let mut records = Vec::new();
    for member in archive.members() {
        let bytes = member.and_then(|member| member.data(file));
        match read_object(bytes.map_err(|_| Error::NotElf)?) {
            Err(Error::NotElf) => {}
            found => records.extend(found?),
        }
    }
    Ok(records)
}

fn read_object<R: Record>(file: &[u8]) -> Result<Vec<R>, Error> {
    if let Some(bytes) = crate::bitcode::section(file, R::SECTION) {
        return decode(&bytes);
    }
    let elf = object::File::parse(file).map_err(|_| Error::NotElf)?;
    let mut records = Vec::new();
    let is_ours = |name: &str| is_named(name, R::SECTION);
    for section in elf.sections().filter(|section| section.name().is_ok_and(is_ours)) {
        // With `-gz`, gold and mold take it for debug information.
        let bytes = section.uncompressed_data();
        records.extend(decode(&bytes.map_err(|_| Error::Damaged { section: R::SECTION })?)?);
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::applied::ModuleReport;

    fn report(functions: u64) -> ModuleReport {
        ModuleReport { functions, ..ModuleReport::default() }
    }

    #[test]
    fn joined_and_padded_records_come_back() {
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
