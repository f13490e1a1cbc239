//! The part of a raw profile that is the same in every run of a binary: its functions and their
//! names. It is decoded once and reused for all of that binary's profiles.

use super::correlated::{self, ProgramLookup};
use super::header::{FunctionData, RawProfile};
use super::layout::Layout;
use crate::error::{Error, ErrorKind, Result};
use crate::front_end_hashes;
use crate::kind::Kind;
use crate::record::name_hash;
use crate::sections::{name_ranges, read_names, split_names};
use foldhash::HashMap;
use pgokit_raw_format::VTableRecord;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

/// Records may share counters and names, which must not multiply a small file into a huge profile.
const MAX_SHARING: u64 = 64;

pub(crate) struct Binary {
    layout: Layout,
    pub kind: Kind,
    stored_names: [Vec<u8>; 2],
    pub counter_bytes: usize,
    pub bitmap_bytes: usize,
    /// The functions in the raw profile, followed by those found by correlation.
    pub functions: Vec<FunctionData>,
    /// If the program supplied functions, the binary IDs by which it was found.
    correlated_by: Option<Vec<u8>>,
    /// The functions that have value sites.
    pub value_functions: Vec<u32>,
    pub site_count: usize,
    pub names: Arc<Vec<u8>>,
    pub name_ranges: Vec<Range<u32>>,
    vtable_names: Vec<u8>,
    /// The functions' addresses in the run that this was decoded from.
    addresses: Vec<u64>,
    by_address: AddressMap,
}

/// Turns the addresses of one run into name hashes, or zero.
pub struct Symbols<'a> {
    functions: Cow<'a, AddressMap>,
    /// The difference between this run's load address and the one that `functions` was built for.
    shift: u64,
    /// Sorted by address.
    vtables: Vec<VTableRecord>,
}

impl Symbols<'_> {
    #[inline]
    pub fn function(&self, address: u64) -> u64 {
        self.functions.name_at(address.wrapping_sub(self.shift)).unwrap_or(0)
    }

    /// An object points into the middle of its vtable.
    pub fn vtable(&self, address: u64) -> u64 {
        let end = self.vtables.partition_point(|vtable| vtable.address <= address);
        let contains = |vtable: &&VTableRecord| address - vtable.address < vtable.bytes.into();
        self.vtables[..end].last().filter(contains).map_or(0, |vtable| vtable.name_hash)
    }
}

/// (address, name hash) pairs in ascending order. Sorting is cheap, since linkers mostly keep that
/// order.
#[derive(Clone, Default)]
struct AddressMap(Vec<(u64, u64)>);

impl AddressMap {
    fn of(functions: impl Iterator<Item = (FunctionData, u64)>) -> Self {
        let taken = functions.filter(|&(_, address)| address != 0);
        let mut entries: Vec<_> =
            taken.map(|(function, address)| (address, function.name_hash)).collect();
        entries.sort_unstable();
        Self(entries)
    }

    /// If the linker folded several functions into one address, LLVM takes the smallest name hash.
    fn name_at(&self, address: u64) -> Option<u64> {
        let &(found, name) = self.0.get(self.0.partition_point(|&(at, _)| at < address))?;
        (found == address).then_some(name)
    }
}

impl Binary {
    pub fn decode(raw: &RawProfile, programs: Option<&dyn ProgramLookup>) -> Result<Self> {
        let (mut functions, addresses): (Vec<FunctionData>, Vec<u64>) = raw.functions().unzip();
        let mut names = read_names(raw.names)?;
        let correlated_by = correlated::correlate(raw, programs)?.map(|correlated| {
            functions.extend(correlated.functions);
            names.extend_from_slice(&correlated.names);
            raw.ids.rest().to_vec()
        });
        let listed: Vec<Range<u32>> = name_ranges(&names).collect();
        let hashes = Vec::from_iter(
            listed.iter().map(|name| name_hash(&names[name.start as usize..name.end as usize])),
        );
        // Linkers mostly keep names in the order of their functions, and then no table is needed.
        let by_hash =
            std::cell::LazyCell::new(|| HashMap::from_iter(hashes.iter().copied().zip(0..)));
        let mut name_ranges = Vec::with_capacity(functions.len());
        let parts = [raw.counters.rest(), raw.bitmaps, raw.data.rest(), &names];
        let mut budget = parts.iter().map(|part| part.len() as u64).sum::<u64>() * MAX_SHARING;
        for (index, function) in functions.iter().enumerate() {
            let damaged = |cause| Error::damaged(raw.offset_of(index), cause);
            check_ranges(raw, function).map_err(damaged)?;
            let name = (hashes.get(index) == Some(&function.name_hash))
                .then_some(index)
                .or_else(|| by_hash.get(&function.name_hash).copied())
                .map(|place| &listed[place])
                .ok_or_else(|| damaged("a function's name is missing"))?;
            let bytes = u64::from(function.counter_count)
                + u64::from(function.bitmap_bytes)
                + name.len() as u64;
            budget = budget.checked_sub(bytes).ok_or_else(|| {
                let cause =
                    format!("functions share the same counters or names over {MAX_SHARING} times");
                Error::new(ErrorKind::TooLarge, cause)
                    .at(raw.offset_of(index))
                    .fix("make the profile again")
            })?;
            name_ranges.push(name.clone());
        }
        let has_sites = |&index: &u32| functions[index as usize].sites != [0; 3];
        let value_functions: Vec<u32> = (0..functions.len() as u32).filter(has_sites).collect();
        // Each site has a length byte in the value data.
        let site_count =
            value_functions.iter().map(|&index| functions[index as usize].site_count()).sum();
        { raw.values }.take(site_count as u64, "the value data")?;
        Ok(Self {
            layout: raw.layout,
            kind: raw.kind,
            stored_names: [raw.names.rest().to_vec(), raw.vtable_names.rest().to_vec()],
            counter_bytes: raw.counters.rest().len(),
            bitmap_bytes: raw.bitmaps.len(),
            by_address: if value_functions.is_empty() {
                AddressMap::default()
            } else {
                AddressMap::of(functions.iter().copied().zip(addresses.iter().copied()))
            },
            functions,
            correlated_by,
            value_functions,
            site_count,
            names: Arc::new(names),
            name_ranges,
            vtable_names: read_names(raw.vtable_names)?,
            addresses,
        })
    }

    /// If `raw` comes from this binary, returns the mapping of its addresses to names.
    pub fn recognise(&self, raw: &RawProfile) -> Option<Symbols<'_>> {
        let functions = raw.functions();
        let sizes = [functions.len(), raw.counters.rest().len(), raw.bitmaps.len()];
        let ids = self.correlated_by.as_ref();
        if (raw.layout, raw.kind) != (self.layout, self.kind)
            || sizes != [self.addresses.len(), self.counter_bytes, self.bitmap_bytes]
            || [raw.names.rest(), raw.vtable_names.rest()] != self.stored_names
            || ids.map_or(raw.correlation.is_some(), |ids| ids != raw.ids.rest())
        {
            return None;
        }
        let first = self.addresses.iter().position(|&address| address != 0);
        let shift = first.and_then(|first| {
            Some(raw.functions().nth(first)?.1.wrapping_sub(self.addresses[first]))
        });
        let shift = shift.unwrap_or(0);
        let mut moved_alike = true;
        for ((function, address), (known, &known_address)) in
            functions.zip(self.functions.iter().zip(&self.addresses))
        {
            if function != *known {
                return None;
            }
            moved_alike &=
                address == if known_address == 0 { 0 } else { known_address.wrapping_add(shift) };
        }
        let mut symbols = Symbols { shift, ..self.own_symbols(raw) };
        if !moved_alike && !self.value_functions.is_empty() {
            (symbols.functions, symbols.shift) = (Cow::Owned(AddressMap::of(raw.functions())), 0);
        }
        Some(symbols)
    }

    /// The symbols of the profile that this was decoded from.
    pub fn own_symbols(&self, raw: &RawProfile) -> Symbols<'_> {
        let mut vtables: Vec<_> = raw.vtables().filter(|vtable| vtable.address != 0).collect();
        vtables.sort_unstable_by_key(|vtable| (vtable.address, vtable.name_hash));
        Symbols { functions: Cow::Borrowed(&self.by_address), shift: 0, vtables }
    }

    pub fn name(&self, function: usize) -> &[u8] {
        let Range { start, end } = self.name_ranges[function];
        &self.names[start as usize..end as usize]
    }

    /// The indices of a function's counters, excluding the timestamp that precedes them in a
    /// temporal profile.
    #[inline]
    pub fn counter_range(&self, function: &FunctionData) -> Range<usize> {
        let width = if self.kind.single_byte_coverage { 1 } else { 8 };
        let timestamp = if self.kind.temporal { 8 / width } else { 0 };
        let start = function.counters_at as usize / width;
        start + timestamp..start + function.counter_count as usize
    }

    pub fn vtable_names(&self) -> impl Iterator<Item = Vec<u8>> {
        split_names(&self.vtable_names).map(<[u8]>::to_vec)
    }

    /// The indexed version of the oldest LLVM that can have made this binary.
    pub fn indexed_version(&self) -> u32 {
        match self.layout.version {
            ..=8 => 7,
            9 => 11,
            10 if !self.has_masked_hashes() => 12,
            _ => 13,
        }
    }

    fn has_masked_hashes(&self) -> bool {
        let functions =
            self.functions.iter().enumerate().map(|(index, it)| (self.name(index), it.hash));
        !self.kind.ir && front_end_hashes::are_surely_masked(functions)
    }
}

fn check_ranges(raw: &RawProfile, function: &FunctionData) -> Result<(), &'static str> {
    let width = if raw.kind.single_byte_coverage { 1 } else { 8 };
    let fits = |start: u64, bytes: u64, section: &[u8]| {
        start.saturating_add(bytes) <= section.len() as u64
    };
    let bytes = width * u64::from(function.counter_count);
    if bytes < if raw.kind.temporal { 8 } else { 1 } {
        Err("a function has no counters")
    } else if !fits(function.counters_at, bytes, raw.counters.rest())
        || !function.counters_at.is_multiple_of(width)
    {
        Err("a function's counters lie outside their section")
    } else if !fits(function.bitmap_at, function.bitmap_bytes.into(), raw.bitmaps) {
        Err("a function's bitmap lies outside its section")
    } else {
        Ok(())
    }
}
