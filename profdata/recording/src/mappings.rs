//! Which file is mapped where in one process.

use crate::program::Program;
use crate::recording::Place;
use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Copy)]
struct Mapping {
    end: u64,
    /// What to add to an address to get its offset in the file.
    to_offset: u64,
    program: Option<usize>,
}

/// By their first addresses. No two overlap.
#[derive(Clone, Default)]
pub(crate) struct Mappings(BTreeMap<u64, Mapping>);

impl Mappings {
    /// Replaces whatever was at these addresses. `program` is `None` for code that is of no interest.
    pub fn add(&mut self, Range { start, end }: Range<u64>, offset: u64, program: Option<usize>) {
        if start >= end {
            return;
        }
        if let Some((_, &last)) = self.0.range(..end).next_back()
            && last.end > end
        {
            self.0.insert(end, last);
        }
        while let Some((&inner, _)) = self.0.range(start..end).next() {
            self.0.remove(&inner);
        }
        if let Some((_, before)) = self.0.range_mut(..start).next_back() {
            before.end = before.end.min(start);
        }
        self.0.insert(start, Mapping { end, to_offset: offset.wrapping_sub(start), program });
    }

    pub fn place_of(&self, address: u64, programs: &[Program]) -> Option<Place> {
        let (_, mapping) =
            self.0.range(..=address).next_back().filter(|(_, it)| address < it.end)?;
        let (program, offset) = (mapping.program?, address.wrapping_add(mapping.to_offset));
        Some(Place { program, address: programs[program].address_of(offset)? })
    }
}
