//! Lays out and writes the hash table of an indexed profile.

use super::encode::{plain_ending, put, put_all, put_record, size};
use crate::flat::{FlatRecords, Row};
use crate::record::Record;
use std::io::{self, Write};

const PREFETCH_BATCH: usize = 64;

/// What the layout of the hash table needs to know about a record, so that it need not load the
/// record again.
#[derive(Clone, Copy, Default)]
struct Slot {
    name_hash: u64,
    /// An index into the profile's records followed by the flat rows.
    record: u32,
    name_bytes: u32,
    data_bytes: u64,
}

/// The hash table that is to be written.
pub(super) struct Table<'a> {
    records: &'a [Record],
    flat: &'a FlatRecords,
    version: u32,
    /// In file order.
    slots: Vec<Slot>,
    pub num_buckets: usize,
}

impl<'a> Table<'a> {
    pub fn new(records: &'a [Record], flat: &'a FlatRecords, version: u32) -> io::Result<Self> {
        let count = records.len() + flat.rows.len();
        let longest_name = records.iter().map(|record| record.name().len()).max().unwrap_or(0);
        if u32::try_from(count.max(longest_name)).is_err() {
            return Err(io::Error::other("there are too many functions, or a name is too long"));
        }
        // Like LLVM's, the table is at most three quarters full.
        let num_buckets = (count * 4 / 3 + 1).next_power_of_two();
        let whole =
            records.iter().map(|record| (record.name_hash(), record.name(), size(record, version)));
        let ending = plain_ending(version).len();
        let plain = flat.rows.iter().map(|row| {
            let words = 2 + row.counters(&flat.counters).len() + ending;
            (row.name_hash, row.name(&flat.names), 8 * words as u64)
        });

        // A counting sort by bucket.
        let bucket_of = |name_hash: u64| name_hash as usize & (num_buckets - 1);
        let mut ends = vec![0_u32; num_buckets];
        let hashes =
            records.iter().map(Record::name_hash).chain(flat.rows.iter().map(|row| row.name_hash));
        hashes.for_each(|name_hash| ends[bucket_of(name_hash)] += 1);
        ends.iter_mut().fold(0, |before, end| {
            *end += before;
            *end
        });
        let mut slots = vec![Slot::default(); count];
        whole.chain(plain).enumerate().for_each(|(record, (name_hash, name, data_bytes))| {
            let end = &mut ends[bucket_of(name_hash)];
            *end -= 1;
            let (record, name_bytes) = (record as u32, name.len() as u32);
            slots[*end as usize] = Slot { name_hash, record, name_bytes, data_bytes };
        });
        let hash = |slot: &Slot| {
            records.get(slot.record as usize).map(|record| (record.hash, slot.record))
        };
        for bucket in slots.chunk_by_mut(|a, b| bucket_of(a.name_hash) == bucket_of(b.name_hash)) {
            bucket.sort_unstable_by(|a, b| {
                a.name_hash.cmp(&b.name_hash).then_with(|| hash(a).cmp(&hash(b)))
            });
        }
        Ok(Self { records, flat, version, slots, num_buckets })
    }

    /// The number of names, and the bytes of all buckets.
    pub fn size(&self) -> (u64, u64) {
        let bytes = self.buckets().map(|(_, bucket)| bucket_bytes(bucket)).sum();
        (names_in(&self.slots).count() as u64, bytes)
    }

    /// Each bucket that is not empty, with its number.
    fn buckets(&self) -> impl Iterator<Item = (usize, &[Slot])> {
        let number = |slot: &Slot| slot.name_hash as usize & (self.num_buckets - 1);
        self.slots
            .chunk_by(move |a, b| number(a) == number(b))
            .map(move |bucket| (number(&bucket[0]), bucket))
    }

    #[inline]
    fn row(&self, slot: &Slot) -> Option<&'a Row> {
        self.flat.rows.get((slot.record as usize).checked_sub(self.records.len())?)
    }

    #[inline]
    fn name_and_counters(&self, slot: &Slot) -> (&'a [u8], &'a [u64]) {
        match self.row(slot) {
            Some(row) => (row.name(&self.flat.names), row.counters(&self.flat.counters)),
            None => (
                self.records[slot.record as usize].name(),
                &self.records[slot.record as usize].counters,
            ),
        }
    }

    /// Prefetches a batch of records. File order is random order in memory, and loading them
    /// together lets the cache misses overlap.
    fn prefetch(&self, slots: &[Slot]) {
        let mut parts = [(&[][..], &[][..]); PREFETCH_BATCH];
        parts.iter_mut().zip(slots).for_each(|(part, slot)| *part = self.name_and_counters(slot));
        let touch = |(name, counters): (&[u8], &[u64])| {
            let ends = name.first().zip(name.last()).map_or(0, |(first, last)| first ^ last);
            u64::from(ends) ^ counters.first().unwrap_or(&0)
        };
        std::hint::black_box(parts.into_iter().map(touch).fold(0, |all, one| all ^ one));
    }

    pub fn write_buckets(&self, buffer: &mut Vec<u8>, out: &mut impl Write) -> io::Result<()> {
        let mut cold = self.slots.chunks(PREFETCH_BATCH);
        let mut warm_slots = 0;
        for (_, bucket) in self.buckets() {
            while warm_slots < bucket.len() {
                self.prefetch(cold.next().unwrap_or_default());
                warm_slots += PREFETCH_BATCH;
            }
            warm_slots -= bucket.len();
            let len = u16::try_from(names_in(bucket).count())
                .map_err(|_| io::Error::other("too many names share a hash"))?;
            buffer.extend_from_slice(&len.to_le_bytes());
            names_in(bucket).try_for_each(|name| self.put_name(buffer, name))?;
            drain_if_full(buffer, out)?;
        }
        Ok(())
    }

    /// One name with all its records.
    #[inline]
    fn put_name(&self, out: &mut Vec<u8>, slots: &[Slot]) -> io::Result<()> {
        let (name, counters) = self.name_and_counters(&slots[0]);
        put_all(out, &[slots[0].name_hash, name.len() as u64, data_bytes(slots)]);
        out.extend_from_slice(name);
        let Some(row) = self.row(&slots[0]) else {
            return slots.iter().try_for_each(|slot| {
                put_record(out, &self.records[slot.record as usize], self.version)
            });
        };
        put_all(out, &[row.hash, counters.len() as u64]);
        put_all(out, counters);
        out.extend_from_slice(plain_ending(self.version).as_flattened());
        Ok(())
    }

    /// Writes the file offset of each bucket, given that the first is at `start`.
    pub fn write_offsets(
        &self,
        start: u64,
        buffer: &mut Vec<u8>,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (mut offset, mut listed) = (start, 0);
        for (number, bucket) in self.buckets() {
            put(buffer, (listed..number).map(|_| 0).chain([offset]));
            (offset, listed) = (offset + bucket_bytes(bucket), number + 1);
            drain_if_full(buffer, out)?;
        }
        put(buffer, (listed..self.num_buckets).map(|_| 0));
        Ok(())
    }
}

fn names_in(slots: &[Slot]) -> impl Iterator<Item = &[Slot]> {
    slots.chunk_by(|a, b| a.name_hash == b.name_hash)
}

fn data_bytes(name: &[Slot]) -> u64 {
    name.iter().map(|slot| slot.data_bytes).sum()
}

fn bucket_bytes(bucket: &[Slot]) -> u64 {
    2 + names_in(bucket)
        .map(|name| 24 + u64::from(name[0].name_bytes) + data_bytes(name))
        .sum::<u64>()
}

#[inline]
fn drain_if_full(buffer: &mut Vec<u8>, out: &mut impl Write) -> io::Result<()> {
    if buffer.len() >= 128 << 10 {
        out.write_all(buffer)?;
        buffer.clear();
    }
    Ok(())
}
