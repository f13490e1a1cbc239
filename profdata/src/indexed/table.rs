//! Reads the hash table that maps each name to its records: LLVM's
//! `OnDiskIterableChainedHashTable`, from `OnDiskHashTable.h`.

use super::encode::plain_ending;
use super::header::{Header, part};
use crate::cursor::{Cursor, Endian, padding};
use crate::error::{Error, Result};
use crate::format::since;
use crate::kind::unsupported;
use crate::record::{MAX_COUNT, Record, name_hash};
use crate::sections::read_value_data;
use pgokit_io::Printable;

/// A name with its records, still encoded.
pub(super) struct Entry<'a> {
    pub name_hash: u64,
    pub name: &'a [u8],
    data: Cursor<'a>,
}

/// Walks entries that follow each other, from the start of a bucket. It ends at the first error.
pub(super) struct Entries<'a> {
    cursor: Cursor<'a>,
    left: u64,
    left_in_bucket: u16,
}

impl<'a> Entries<'a> {
    pub fn all(file: &'a [u8], header: &Header) -> Result<Self> {
        Ok(Self { cursor: part(file, &header.payload)?, left: header.num_names, left_in_bucket: 0 })
    }

    /// The entries of the bucket where `name_hash` belongs.
    pub fn bucket(file: &'a [u8], header: &Header, name_hash: u64) -> Result<Self> {
        let slots = file[header.buckets.clone()].as_chunks::<8>().0;
        let index = name_hash as usize & (slots.len() - 1);
        let offset = Endian::Little.u64(&slots[index]);
        if offset == 0 {
            let cursor = Cursor::new(&[], Endian::Little);
            return Ok(Self { cursor, left: 0, left_in_bucket: 0 });
        }
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        if !header.payload.contains(&start) {
            let slot_offset = header.buckets.start + 8 * index;
            return Err(Error::damaged(slot_offset, "a bucket lies outside the hash table"));
        }
        let mut cursor = part(file, &(start..header.payload.end))?;
        let len = cursor.u16("a bucket")?;
        Ok(Self { cursor, left: len.into(), left_in_bucket: len })
    }

    /// After the last of all entries, only padding may be left, or else the buckets that lookups use.
    pub fn check_end(&self, file: &[u8], header: &Header) -> Result<()> {
        let precedes_buckets = first_bucket(file, header) == Some(self.cursor.offset() as u64);
        if self.left_in_bucket == 0 && (self.cursor.rest().len() < 8 || precedes_buckets) {
            return Ok(());
        }
        Err(Error::damaged(self.cursor.offset(), "the hash table holds more names than it claims"))
    }

    fn read(&mut self) -> Result<Entry<'a>> {
        const WHAT: &str = "an entry of the hash table";
        let cursor = &mut self.cursor;
        if self.left_in_bucket == 0 {
            self.left_in_bucket = cursor.u16("a bucket")?;
        }
        let rest = self.left_in_bucket.checked_sub(1);
        self.left_in_bucket =
            rest.ok_or_else(|| Error::damaged(cursor.offset() - 2, "a bucket is empty"))?;
        let (name_hash, name_len, data_len) =
            (cursor.u64(WHAT)?, cursor.u64(WHAT)?, cursor.u64(WHAT)?);
        let name = cursor.take(name_len, "a function's name")?;
        Ok(Entry { name_hash, name, data: cursor.section(data_len, "a function's records")? })
    }
}

/// The offset of the first bucket that lookups use.
pub(super) fn first_bucket(file: &[u8], header: &Header) -> Option<u64> {
    let slots = file[header.buckets.clone()].as_chunks::<8>().0;
    slots.iter().map(|slot| Endian::Little.u64(slot)).find(|&offset| offset != 0)
}

impl<'a> Iterator for Entries<'a> {
    type Item = Result<Entry<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.left = self.left.checked_sub(1)?;
        Some(self.read().inspect_err(|_| self.left = 0))
    }
}

/// A record that is the only one for its name and has nothing but counters, as most do.
pub(crate) struct PlainRecord<'a> {
    pub name_hash: u64,
    pub name: &'a [u8],
    pub hash: u64,
    pub counters: &'a [[u8; 8]],
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn as_plain(&self, version: u32) -> Option<PlainRecord<'a>> {
        let ([hash, count, rest @ ..], []) = self.data.rest().as_chunks() else { return None };
        let (counters, rest) =
            rest.split_at_checked(usize::try_from(u64::from_le_bytes(*count)).ok()?)?;
        let is_plain = version >= since::VALUES
            && rest == plain_ending(version)
            && u64::from_le_bytes(*counters.first()?) <= MAX_COUNT;
        is_plain.then_some(PlainRecord {
            name_hash: self.name_hash,
            name: self.name,
            hash: u64::from_le_bytes(*hash),
            counters,
        })
    }

    pub fn check_name(&self) -> Result<()> {
        if name_hash(self.name) == self.name_hash {
            return Ok(());
        }
        let shown = Printable(&self.name[..self.name.len().min(200)]);
        let cause = format!("the name `{shown}` does not match its hash");
        Err(Error::damaged(self.data.offset() - self.name.len(), cause))
    }

    pub fn read_records(&self, version: u32, records: &mut Vec<Record>) -> Result<()> {
        let mut data = self.data;
        // Each record gets a copy of the name, which must not multiply a small file into a huge
        // one.
        let mut name_budget = (data.rest().len() + self.name.len()).saturating_mul(MAX_NAME_COPIES);
        loop {
            name_budget = name_budget
                .checked_sub(self.name.len())
                .ok_or_else(|| Error::damaged(data.offset(), "one name has too many records"))?;
            records.push(self.read_record(&mut data, version)?);
            if data.is_empty() {
                return Ok(());
            }
        }
    }

    fn read_record(&self, data: &mut Cursor<'_>, version: u32) -> Result<Record> {
        const COUNTERS: &str = "a function's counters";
        const BITMAP: &str = "a function's bitmap";
        let hash = data.u64("a function's hash")?;
        let len = if version >= since::SEVERAL_HASHES {
            data.u64(COUNTERS)?
        } else {
            data.rest().len() as u64 / 8
        };
        let mut record =
            Record::hashed(self.name, self.name_hash, hash, data.words(len, COUNTERS)?.collect());
        if version >= since::UNIFORMITY {
            let len = data.u64(BITMAP)?;
            record.bitmap = data.take(len, BITMAP)?.to_vec();
            data.take(padding(len), BITMAP)?;
            if data.u64("a function's uniformity bits")? != 0 {
                return Err(unsupported("GPU profiles with uniform counters"));
            }
        } else if version >= since::BITMAPS {
            // Each byte takes a whole word.
            let len = data.u64(BITMAP)?;
            record.bitmap = data.words(len, BITMAP)?.map(|word| word as u8).collect();
        }
        if version >= since::VALUES {
            read_value_data(data, |stored| {
                record.set_sites(stored.kind, stored.sites().map(Iterator::collect).collect());
                Ok(())
            })?;
        }
        Ok(record)
    }
}

const MAX_NAME_COPIES: usize = 256;
