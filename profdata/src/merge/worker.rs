//! One thread's share of a merge.

use super::single::read_flat;
use super::totals::{Entry, Totals};
use super::traces::TraceLimits;
use crate::detect::{Family, detect};
use crate::error::{Error, Result};
use crate::format::Format;
use crate::impossible::{self, CountRange, MAX_RUN_COUNT, Origin};
use crate::inputs::Input;
use crate::kind::Kind;
use crate::profile::Profile;
use crate::raw::{self, Accumulator, Binary, ProgramLookup, RawProfile, Snapshot, Timestamps};
use crate::record::Record;
use crate::source::Source;
use crate::weight::Weight;
use foldhash::HashMap;
use pgokit_io::output::folder_of;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// Beyond these limits, the least recently used binaries are folded into the totals.
const MAX_OPEN_BINARIES: usize = 256;
const MAX_OPEN_FUNCTIONS: usize = 200_000;

/// What is done to each input as it is read.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub renames: BTreeMap<Vec<u8>, Vec<u8>>,
    pub trace_limits: TraceLimits,
    pub programs: Option<Arc<dyn ProgramLookup>>,
    /// Allows [`crate::flat`] records in the result, for a caller that writes an indexed file.
    pub allows_flat: bool,
}

type Decoded = OnceLock<Option<Binary>>;
type SharedBinary = Arc<Decoded>;

/// Lets threads decode each binary's names only once between them.
#[derive(Default)]
pub(super) struct SharedBinaries(Mutex<HashMap<(usize, u32), Weak<Decoded>>>);

impl SharedBinaries {
    /// Returns the decoded binary for `raw`, and whether it was decoded from `raw` itself.
    fn for_profile(
        &self,
        raw: &RawProfile,
        programs: Option<&dyn ProgramLookup>,
    ) -> Result<(SharedBinary, bool)> {
        let key = (raw.counters.rest().len(), crc32fast::hash(raw.names.rest()));
        let shared = {
            let mut known = self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
            known.retain(|_, binary| binary.strong_count() > 0);
            let shared = known.get(&key).and_then(Weak::upgrade).unwrap_or_default();
            known.insert(key, Arc::downgrade(&shared));
            shared
        };
        let mut is_own = false;
        let known = shared.get_or_init(|| {
            is_own = true;
            Binary::decode(raw, programs).ok()
        });
        match known {
            Some(binary) if is_own || binary.recognise(raw).is_some() => Ok((shared, is_own)),
            _ => Ok((Arc::new(Some(Binary::decode(raw, programs)?).into()), true)),
        }
    }
}

struct OpenBinary {
    shared: SharedBinary,
    accumulator: Accumulator,
    /// The rank of its first input, and how many records came before its own there.
    origin: (usize, usize),
    last_rank: usize,
}

fn binary_of(shared: &SharedBinary) -> &Binary {
    shared.get().and_then(Option::as_ref).expect("only decoded binaries are opened")
}

/// What a raw file holds besides counts.
#[derive(Default)]
struct Extras {
    kinds: Vec<(Kind, bool)>,
    version: u32,
    binary_ids: Vec<Vec<u8>>,
    timestamps: Timestamps,
    records: usize,
}

/// How much of a merge one worker does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    SomeFiles,
    AllFiles,
    TheOnlyFile,
}

pub(super) struct Worker<'a> {
    options: &'a ReadOptions,
    shared: &'a SharedBinaries,
    share: Share,
    /// Whether an input with a weight below 1 keeps only the functions that still have counts. Otherwise
    /// a profile that is merged every night would keep those of all versions for ever.
    pub drops_faded: bool,
    /// The binaries whose raw profiles are being accumulated, the most recently used first.
    open: Vec<OpenBinary>,
    totals: Totals,
    /// The `pgokit reset` snapshot of the previous file's directory, as a cache.
    snapshot: Option<(PathBuf, Result<Option<Snapshot>>)>,
}

impl<'a> Worker<'a> {
    pub fn new(options: &'a ReadOptions, shared: &'a SharedBinaries, share: Share) -> Self {
        let (open, totals) = (Vec::new(), Totals::default());
        Self { options, shared, share, drops_faded: false, open, totals, snapshot: None }
    }

    pub fn add(&mut self, rank: usize, input: &Input) {
        if let Err(error) = self.try_add(rank, input) {
            self.open.iter_mut().for_each(|open| open.accumulator.discard());
            self.open.retain(|open| open.accumulator.profiles() > 0);
            self.totals.failures.insert(rank, error);
        }
        let functions = |open: &[OpenBinary]| {
            open.iter().map(|open| binary_of(&open.shared).functions.len()).sum::<usize>()
        };
        while (self.open.len() > MAX_OPEN_BINARIES || functions(&self.open) > MAX_OPEN_FUNCTIONS)
            && let Some(oldest) = self.open.pop_if(|open| open.last_rank != rank)
        {
            self.close(oldest, false);
        }
    }

    fn try_add(&mut self, rank: usize, input: &Input) -> Result<()> {
        let source = Source::open(&input.path)?;
        match detect(source.bytes()).or_else(|error| source.checked(Err(error)))? {
            Family::Raw => self.add_raw(rank, input, &source),
            Family::Indexed
                if self.share == Share::TheOnlyFile
                    && self.may_stay_flat()
                    && input.weight == Weight::ONE =>
            {
                let (profile, flat, count_range) = source.checked(read_flat(source.bytes()))?;
                self.totals.flat = flat;
                self.add_profile(rank, profile, Weight::ONE, count_range);
                Ok(())
            }
            Family::Indexed => self.add_indexed(rank, input.weight, &source),
            Family::Text => source
                .checked(Profile::from_bytes(source.bytes()))
                .map(|profile| self.add_profile(rank, profile, input.weight, CountRange::of([]))),
        }
    }

    /// Counters of functions that are known already need no record of their own.
    fn add_indexed(&mut self, rank: usize, weight: Weight, source: &Source) -> Result<()> {
        let (mut entries, mut counters) = (Vec::new(), Vec::new());
        let mut count_range = CountRange::of([]);
        let profile = source.checked(crate::indexed::read(source.bytes(), |plain| {
            let counts = || plain.counters.iter().map(|&count| u64::from_le_bytes(count));
            if !self.options.renames.is_empty() || counts().any(|count| count > MAX_RUN_COUNT) {
                return false;
            }
            let Some(entry) = self.totals.find_plain(plain) else { return false };
            entries.push(entry);
            counts().for_each(|count| count_range.add(count));
            counters.extend(counts().map(|count| weight.saturating_times(count)));
            true
        }))?;
        self.totals.note_kind(profile.kind, entries.is_empty(), rank);
        let mut counters = counters.into_iter();
        entries.into_iter().for_each(|entry| self.totals.add_plain(entry, &mut counters));
        self.add_profile(rank, profile, weight, count_range);
        Ok(())
    }

    fn add_raw(&mut self, rank: usize, input: &Input, source: &Source) -> Result<()> {
        let since_reset = source.checked(self.since_reset(&input.path, source.bytes()))?;
        let mut extras = Extras::default();
        let file = since_reset.as_deref().unwrap_or(source.bytes());
        source.checked(raw::for_each_profile(file, |raw| self.stage(rank, raw, &mut extras)))?;

        let totals = &mut self.totals;
        for open in self.open.iter_mut().filter(|open| open.accumulator.is_staged()) {
            let dropped = open.accumulator.drop_impossible(binary_of(&open.shared));
            totals.dropped.extend(dropped.into_iter().map(|warning| (rank, warning)));
            open.accumulator.commit(input.weight);
        }
        for (kind, is_empty) in extras.kinds {
            totals.note_kind(kind, is_empty, rank);
        }
        totals.version = totals.version.max(extras.version);
        totals.binary_ids.extend(extras.binary_ids);
        let traces =
            Vec::from_iter(extras.timestamps.into_trace(input.weight.saturating_times(1).max(1)));
        totals.traces.add(rank, traces, 0, self.options.trace_limits);
        Ok(())
    }

    /// If there was a `pgokit reset`, returns a copy of the file with the earlier counts
    /// subtracted.
    fn since_reset(&mut self, path: &Path, file: &[u8]) -> Result<Option<Vec<u8>>> {
        if !raw::has_segments(file) {
            return Ok(None);
        }
        let folder = folder_of(path);
        self.snapshot.take_if(|(known, _)| known != folder);
        let (_, snapshot) =
            self.snapshot.get_or_insert_with(|| (folder.to_owned(), Snapshot::in_folder(folder)));
        let Some(snapshot) = snapshot.as_ref().map_err(Clone::clone)? else { return Ok(None) };
        snapshot.subtract_from(file).map(Some)
    }

    fn stage(&mut self, rank: usize, raw: &mut RawProfile, extras: &mut Extras) -> Result<()> {
        if !extras.kinds.contains(&(raw.kind, raw.is_empty())) {
            extras.kinds.push((raw.kind, raw.is_empty()));
        }
        extras.binary_ids.extend(raw.binary_ids()?);
        if raw.is_empty() {
            return Ok(());
        }
        let mut found = None;
        for (index, open) in self.open.iter_mut().enumerate() {
            let binary = binary_of(&open.shared);
            if let Some(symbols) = binary.recognise(raw) {
                open.accumulator.stage(binary, &symbols, raw, &mut extras.timestamps)?;
                found = Some(index);
                break;
            }
        }
        match found {
            Some(index) => self.open[..=index].rotate_right(1),
            None => {
                let (shared, is_own) =
                    self.shared.for_profile(raw, self.options.programs.as_deref())?;
                let binary = binary_of(&shared);
                let mut accumulator = Accumulator::new(binary);
                let symbols =
                    if is_own { Some(binary.own_symbols(raw)) } else { binary.recognise(raw) };
                let changed =
                    || Error::damaged(raw.data.offset(), "the file changed while it was read");
                accumulator.stage(
                    binary,
                    &symbols.ok_or_else(changed)?,
                    raw,
                    &mut extras.timestamps,
                )?;
                extras.version = extras.version.max(binary.indexed_version());
                let origin = (rank, extras.records);
                self.open.insert(0, OpenBinary { shared, accumulator, origin, last_rank: rank });
            }
        }
        self.open[0].last_rank = rank;
        extras.records += binary_of(&self.open[0].shared).functions.len();
        Ok(())
    }

    /// `others` is the range of the file's counts that are not in `profile`, because they took a
    /// fast path.
    pub fn add_profile(
        &mut self,
        rank: usize,
        mut profile: Profile,
        weight: Weight,
        others: CountRange,
    ) {
        let totals = &mut self.totals;
        let is_alone = self.share == Share::TheOnlyFile;
        let dropped =
            impossible::drop_records(&mut profile.records, Origin::Sum { others, is_alone });
        totals.dropped.extend(dropped.into_iter().map(|warning| (rank, warning)));
        totals.note_kind(profile.kind, profile.records.is_empty(), rank);
        if let Some(Format::Indexed(version)) = profile.format {
            totals.version = totals.version.max(version);
        }
        totals.binary_ids.extend(profile.binary_ids);
        totals.vtable_names.extend(profile.vtable_names);
        totals.shapes.add(rank, &profile.trailer);
        totals.traces.add(rank, profile.traces, profile.traces_seen, self.options.trace_limits);
        totals.reserve(profile.records.len());
        for (place, mut record) in profile.records.into_iter().enumerate() {
            self.totals.overflowed |= record.scale_and_normalize(weight);
            if record.ran() || weight >= Weight::ONE || !self.drops_faded {
                self.add_record(record, (rank, place), false);
            }
        }
    }

    fn add_record(&mut self, mut record: Record, (rank, place): (usize, usize), is_sum: bool) {
        if let Some(name) = self.options.renames.get(record.name()) {
            record.rename(name);
        }
        self.totals.add(Entry { record, origin: (rank as u32, place as u32), is_sum });
    }

    fn may_stay_flat(&self) -> bool {
        self.options.allows_flat
            && self.options.renames.is_empty()
            && self.share != Share::SomeFiles
    }

    /// Folds a binary's sums into the totals. `is_all` means that the merge has no other functions.
    fn close(&mut self, OpenBinary { shared, accumulator, origin, .. }: OpenBinary, is_all: bool) {
        let binary = binary_of(&shared);
        self.totals.overflowed |= accumulator.overflowed;
        self.totals.vtable_names.extend(binary.vtable_names());
        let is_sum = accumulator.profiles() > 1;
        if is_all && self.may_stay_flat() {
            let (flat, records) = accumulator.into_flat(binary);
            self.totals.flat = flat;
            self.add_records(records.into_iter(), origin, is_sum);
        } else {
            self.totals.reserve(binary.functions.len());
            self.add_records(accumulator.into_records(binary), origin, is_sum);
        }
    }

    fn add_records(
        &mut self,
        records: impl Iterator<Item = Record>,
        (rank, first): (usize, usize),
        is_sum: bool,
    ) {
        (first..)
            .zip(records)
            .for_each(|(place, record)| self.add_record(record, (rank, place), is_sum));
    }

    pub fn finish(mut self) -> Totals {
        let is_all = self.open.len() == 1 && self.totals.is_empty();
        std::mem::take(&mut self.open).into_iter().for_each(|open| self.close(open, is_all));
        self.totals
    }
}
