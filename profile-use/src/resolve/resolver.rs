//! Assigns records to functions, and keeps track of the outcome for each record.

use crate::function_profile::FunctionProfile;
use crate::identity::OldSymbols;
use crate::reader::ProfileReader;
use crate::stale;
use pgokit_counter_plan::Plan;
use pgokit_llvm::{Analyses, Module};
use pgokit_names::symbols;
use pgokit_profdata::{Record, ValueKind, name_hash};
use pgokit_protocol::applied::{DropReason, Outcome, RecordUse};
use pgokit_shapes::{Shape, Store, is_same_crate, module_key};
use std::cell::Cell;
use std::collections::HashMap;
use std::fmt;

/// An instance is compared with no more siblings than this, since all pairs would take too long.
const MAX_SIBLINGS: usize = 32;

pub enum Resolution {
    Unknown,
    /// A pseudo-count record, which says only that a sample profile found the function hot or warm.
    Marked(Record),
    NeverRan,
    Ran(FunctionProfile),
}

impl fmt::Display for Resolution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unknown => write!(f, "no record fits"),
            Self::Marked(_) => write!(f, "marked from samples"),
            Self::NeverRan => write!(f, "never ran"),
            Self::Ran(profile) => {
                let how = if profile.is_inferred { ", by matching" } else { "" };
                write!(f, "entered {} times{how}", profile.entry_count())
            }
        }
    }
}

impl Resolution {
    pub fn of_unchanged(plan: &Plan, record: &Record) -> Result<Self, DropReason> {
        if record.hash != plan.cfg_hash {
            Err(DropReason::ControlFlowChanged)
        } else if record.is_pseudo() {
            Ok(Self::Marked(record.clone()))
        } else if record.counters.len() != plan.counter_count() {
            Err(DropReason::CounterMismatch)
        } else if record.ran() {
            Ok(Self::Ran(FunctionProfile::of(plan, record)))
        } else {
            Ok(Self::NeverRan)
        }
    }
}

pub struct Resolver<'a, 'ir> {
    pub profile: &'a ProfileReader,
    pub store: Store<'a>,
    pub plans: &'a [Plan<'ir>],
    /// The module's key, as shapes have it.
    pub unit: u32,
    /// The demangled path of each Rust function that has several candidates.
    pub paths: Vec<Option<String>>,
    /// The indices of the plans with each of those paths.
    pub instances: HashMap<String, Vec<usize>>,
    /// The current shape of each plan. It is empty if the profile has no shapes to compare them
    /// with.
    pub shapes: Vec<Shape>,
    pub analyses: &'a Analyses<'ir>,
    pub resolutions: Vec<Resolution>,
    /// Whether any function's blocks have changed. Its record may still fit exactly.
    pub has_edits: Cell<bool>,
    pub record_uses: Vec<RecordUse>,
    /// Maps the old name hash of each renamed function to its current one.
    pub renamed: HashMap<u64, u64>,
}

/// A record under another name is never an exact match.
pub fn as_matched(outcome: Outcome) -> Outcome {
    if outcome == Outcome::Exact { Outcome::Matched { share: 1.0 } } else { outcome }
}

/// Keeps the records with the highest score.
fn keep_best(records: &mut Vec<Record>, scores: Vec<f64>) {
    let (best, mut scores) = (scores.iter().copied().fold(f64::MIN, f64::max), scores.into_iter());
    records.retain(|_| scores.next() == Some(best));
}

impl<'ir> Resolver<'_, 'ir> {
    pub fn report(&mut self, record: &Record, outcome: Outcome) {
        let (name_hash, cfg_hash) = (record.name_hash(), record.hash);
        self.record_uses.push(RecordUse { name_hash, cfg_hash, outcome });
    }

    pub fn drop_all(&mut self, records: &[Record], reason: DropReason) {
        records.iter().for_each(|record| self.report(record, Outcome::Dropped(reason)));
    }

    pub fn old_shape(&self, record: &Record) -> Option<Shape> {
        self.store.find(record.name_hash(), record.hash)
    }

    /// Keeps the best candidates: those with the same CFG hash, and among those the ones with the
    /// most similar blocks.
    pub fn narrow(&self, index: usize, records: &mut Vec<Record>) {
        if records.len() > 1 {
            let has_same_hash =
                |record: &Record| f64::from(record.hash == self.plans[index].cfg_hash);
            keep_best(records, records.iter().map(has_same_hash).collect());
        }
        if records.len() > 1
            && let Some(new) = self.shapes.get(index)
        {
            // A function that never ran has no shape, and may well be this one.
            let unseen = if records[0].hash == new.cfg_hash { 1.0 } else { 0.5 };
            let shapes = Vec::from_iter(records.iter().map(|record| self.old_shape(record)));
            let similarity = |old: &Shape| stale::similarity(old, new);
            // Another size of pointers changes every block a little. An instance that ran is then still
            // as good a candidate, unless a sibling is more like it.
            let ran =
                records.iter().zip(&shapes).filter(|(record, _)| self.is_own_instance(record));
            let fitting =
                ran.filter_map(|(_, old)| old.as_ref()).filter(|old| self.fits_best(index, old));
            let unseen = fitting.map(similarity).reduce(f64::max).unwrap_or(unseen);
            let scores = shapes.iter().map(|old| old.as_ref().map_or(unseen, similarity));
            keep_best(records, scores.collect());
        }
    }

    /// The key of the codegen unit that held a function in training, if that is known.
    pub fn old_unit(&self, record: &Record) -> Option<u32> {
        let named = symbols::split(record.name()).0.map(module_key);
        named.or_else(|| self.store.module_of(record.name_hash(), record.hash))
    }

    /// Whether the record is known to be of a Rust function in this crate.
    pub fn is_own_instance(&self, record: &Record) -> bool {
        symbols::is_rust(record.name())
            && self.old_unit(record).is_some_and(|old| is_same_crate(old, self.unit))
    }

    /// The module's instances of the same generic function as this one that have a certain CFG hash.
    pub fn siblings(&self, index: usize, cfg_hash: u64) -> impl Iterator<Item = usize> {
        let all = self.paths[index].iter().flat_map(|path| &self.instances[path]);
        all.copied().filter(move |&other| self.plans[other].cfg_hash == cfg_hash)
    }

    fn fits_best(&self, index: usize, old: &Shape) -> bool {
        let own = stale::similarity(old, &self.shapes[index]);
        let mut siblings = self.siblings(index, old.cfg_hash).take(MAX_SIBLINGS);
        own == 1.0 || siblings.all(|other| stale::similarity(old, &self.shapes[other]) <= own)
    }

    /// Maps a record to the function with this index, without assigning it.
    pub fn fit(&self, index: usize, record: &Record) -> Result<(Resolution, Outcome), DropReason> {
        let plan = &self.plans[index];
        if let Some((old, new)) = self.old_shape(record).zip(self.shapes.get(index))
            && !stale::is_unchanged(&old, new)
        {
            self.has_edits.set(true);
            let (profile, outcome) = stale::apply(plan, new, old, record, self.analyses)?;
            return Ok((Resolution::Ran(profile), outcome));
        }
        Ok((Resolution::of_unchanged(plan, record)?, Outcome::Exact))
    }

    pub fn assign(&mut self, index: usize, record: &Record, is_same_name: bool) {
        if record.name() != self.plans[index].name {
            self.renamed.insert(record.name_hash(), name_hash(&self.plans[index].name));
        }
        match self.fit(index, record) {
            Ok((resolution, outcome)) => {
                self.resolutions[index] = resolution;
                self.report(record, if is_same_name { outcome } else { as_matched(outcome) });
            }
            Err(reason) => self.report(record, Outcome::Dropped(reason)),
        }
    }

    /// Notes the old names of the functions that the module only declares, which may be call targets.
    pub fn rename_declarations(
        &mut self,
        module: Module<'ir>,
        old_symbols: &OldSymbols<'ir>,
    ) -> Result<(), String> {
        let has_new_hashes = !self.renamed.is_empty();
        for function in module.functions().into_iter().filter(|it| it.is_declaration()) {
            let name = function.name();
            let symbol = match old_symbols.get(function).map(|old| &old.symbols[..]) {
                Some([old]) => old,
                None if has_new_hashes && symbols::rust_path(&name).is_some() => &name,
                _ => continue,
            };
            if let [old] = self.profile.name_index()?.with_same_symbol(symbol)[..] {
                self.renamed.entry(old.name_hash).or_insert(name_hash(&name));
            }
        }
        Ok(())
    }

    /// Updates the name hashes of indirect call targets that were renamed or moved, so that the
    /// calls are still promoted.
    pub fn rename_call_targets(&mut self, moved: Option<(Vec<u8>, Vec<u8>)>) {
        if self.renamed.is_empty() {
            return;
        }
        let profiles = self.resolutions.iter_mut().filter_map(|resolution| {
            if let Resolution::Ran(profile) = resolution { Some(profile) } else { None }
        });
        for target in
            profiles.flat_map(|profile| profile.values[ValueKind::CallTarget].iter_mut().flatten())
        {
            // Under LTO, a local function of another file that moved with this one can be promoted
            // too.
            let elsewhere = || {
                let record = self.profile.records_by_hash(target.value).ok()?.pop()?;
                let (old, new) = moved.as_ref()?;
                let rest = record.name().strip_prefix(&old[..])?;
                symbols::split(rest).0.is_some().then(|| name_hash(&[new, rest].concat()))
            };
            target.value =
                self.renamed.get(&target.value).copied().or_else(elsewhere).unwrap_or(target.value);
        }
    }
}
