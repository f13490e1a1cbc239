//! Decides, for each function of a module, which record it gets and how.

use crate::counted::FunctionProfile;
use crate::identity::{self, Candidates};
use crate::profile::Profile;
use crate::stale;
use pgokit_exchange::applied::{Claim, DropReason, Outcome};
use pgokit_flow::BlockId;
use pgokit_llvm::{Analyses, Function, Module};
use pgokit_plan::{Plan, Sketcher, symbols};
use pgokit_profdata::{Record, name_hash};
use pgokit_shapes::{Shape, Store};
use std::collections::{HashMap, HashSet};

pub enum Resolution {
    Unknown,
    /// Marked as hot or warm from samples.
    Marked(Record),
    NeverRan,
    Ran(FunctionProfile),
}

pub struct Resolver<'a, 'ir> {
    profile: &'a Profile,
    store: Store<'a>,
    plans: &'a [Plan<'ir>],
    /// Of each plan, if the profile has shapes to compare them with.
    shapes: Vec<Shape>,
    analyses: &'a Analyses<'ir>,
    resolutions: Vec<Resolution>,
    claims: Vec<Claim>,
    /// The name hashes that functions had, and those that they have.
    renamed: HashMap<u64, u64>,
}

pub fn resolve<'ir>(
    profile: &Profile,
    module: Module<'ir>,
    plans: &[Plan<'ir>],
    analyses: &Analyses<'ir>,
    exact: bool,
) -> Result<(Vec<Resolution>, Vec<Claim>), String> {
    let store = if exact { Store::default() } else { profile.shapes() };
    let mut sketcher = Sketcher::default();
    let shapes: Vec<Shape> =
        plans.iter().filter(|_| !store.is_empty()).map(|plan| sketcher.shape(plan)).collect();
    let identity::Identities { mut candidates, moved } = identity::identify(profile, plans)?;
    if !store.is_empty() {
        identity::find_renamed(profile, &store, module, plans, &shapes, &mut candidates)?;
    }
    let resolutions = plans.iter().map(|_| Resolution::Unknown).collect();
    let mut resolver = Resolver {
        profile,
        store,
        plans,
        shapes,
        analyses,
        resolutions,
        claims: Vec::new(),
        renamed: HashMap::new(),
    };
    let mut undecided = Vec::new();
    for (index, mut found) in candidates.into_iter().enumerate() {
        if exact && !found.is_same_name {
            resolver.drop_all(&found.records, DropReason::Moved);
            continue;
        }
        resolver.narrow(index, &mut found.records);
        match &found.records[..] {
            [] => {}
            [record] => resolver.settle(index, record, found.is_same_name),
            several if found.is_same_name => {
                resolver.drop_all(several, DropReason::ControlFlowChanged)
            }
            _ => undecided.push((index, found)),
        }
    }
    resolver.settle_by_callers(undecided);
    resolver.follow_call_targets(module, moved.filter(|_| !exact))?;
    Ok((resolver.resolutions, resolver.claims))
}

/// Keeps the records with the highest score.
fn keep_best(records: &mut Vec<Record>, score: impl Fn(&Record) -> f64) {
    let scores: Vec<f64> = records.iter().map(score).collect();
    let (best, mut scores) = (scores.iter().copied().fold(f64::MIN, f64::max), scores.into_iter());
    records.retain(|_| scores.next() == Some(best));
}

impl<'ir> Resolver<'_, 'ir> {
    fn claim(&mut self, record: &Record, outcome: Outcome) {
        self.claims.push(Claim { name_hash: record.name_hash(), cfg_hash: record.hash, outcome });
    }

    fn drop_all(&mut self, records: &[Record], reason: DropReason) {
        records.iter().for_each(|record| self.claim(record, Outcome::Dropped(reason)));
    }

    fn old_shape(&self, record: &Record) -> Option<Shape> {
        self.store.find(record.name_hash(), record.hash)
    }

    /// Prefers the same control flow, then the most alike blocks.
    fn narrow(&self, index: usize, records: &mut Vec<Record>) {
        if records.len() > 1 {
            keep_best(records, |record| {
                f64::from(u8::from(record.hash == self.plans[index].cfg_hash))
            });
        }
        if let Some(new) = self.shapes.get(index).filter(|_| records.len() > 1) {
            // A function that never ran has no shape, and may well be this one.
            let unseen = if records[0].hash == new.cfg_hash { 1.0 } else { 0.5 };
            keep_best(records, |record| {
                self.old_shape(record).map_or(unseen, |old| stale::likeness(&old, new))
            });
        }
    }

    fn settle(&mut self, index: usize, record: &Record, is_same_name: bool) {
        let plan = &self.plans[index];
        let old = self
            .old_shape(record)
            .zip(self.shapes.get(index))
            .filter(|(old, new)| !stale::is_unchanged(old, new));
        let applied = match old {
            Some((old, new)) => stale::apply(plan, new, &old, record, self.analyses)
                .map(|(profile, outcome)| (Resolution::Ran(profile), outcome)),
            None if record.hash != plan.cfg_hash => Err(DropReason::ControlFlowChanged),
            None if record.is_pseudo() => Ok((Resolution::Marked(record.clone()), Outcome::Exact)),
            None if record.counters.len() != plan.counter_count() => {
                Err(DropReason::CounterMismatch)
            }
            None if record.ran() => {
                Ok((Resolution::Ran(FunctionProfile::of(plan, record)), Outcome::Exact))
            }
            None => Ok((Resolution::NeverRan, Outcome::Exact)),
        };
        if !is_same_name {
            self.renamed.insert(record.name_hash(), name_hash(&plan.name));
        }
        match applied {
            Ok((resolution, outcome)) => {
                self.resolutions[index] = resolution;
                self.claim(
                    record,
                    if outcome == Outcome::Exact && !is_same_name {
                        Outcome::Matched { share: 1.0 }
                    } else {
                        outcome
                    },
                );
            }
            Err(reason) => self.claim(record, Outcome::Dropped(reason)),
        }
    }

    /// How often each function is called by those whose counts are known, and whether that is all its callers.
    fn calls(&self) -> HashMap<Function<'ir>, (u64, bool)> {
        let mut calls = HashMap::new();
        for (plan, resolution) in self.plans.iter().zip(&self.resolutions) {
            for block in plan.cfg.blocks() {
                for callee in
                    plan.blocks[block].instructions().filter_map(|call| call.called_function())
                {
                    let (count, is_whole) = calls.entry(callee).or_insert((0_u64, true));
                    match resolution {
                        Resolution::Ran(profile) => {
                            *count = count.saturating_add(profile.counts.blocks[block])
                        }
                        Resolution::NeverRan => {}
                        _ => *is_whole = false,
                    }
                }
            }
        }
        calls
    }

    fn entries(&self, index: usize, record: &Record) -> Option<u64> {
        let plan = &self.plans[index];
        (record.hash == plan.cfg_hash && record.counters.len() == plan.counter_count())
            .then(|| FunctionProfile::of(plan, record).counts.blocks[BlockId::ENTRY])
    }

    /// Instances of one generic function differ only in a hash. The one that was entered as often as
    /// its callers call it is the one.
    fn settle_by_callers(&mut self, mut undecided: Vec<(usize, Candidates)>) {
        const MOST_ROUNDS: usize = 8;
        let is_generic =
            |index: usize| symbols::rust_path(symbols::split(&self.plans[index].name).1).is_some();
        let generic: HashSet<usize> =
            undecided.iter().map(|&(index, _)| index).filter(|&index| is_generic(index)).collect();
        for _ in 0..if generic.is_empty() { 0 } else { MOST_ROUNDS } {
            let (calls, before) = (self.calls(), undecided.len());
            undecided.retain(|(index, found)| {
                let free: Vec<&Record> = found
                    .records
                    .iter()
                    .filter(|record| !self.renamed.contains_key(&record.name_hash()))
                    .collect();
                let called = calls
                    .get(&self.plans[*index].function)
                    .filter(|&&(count, is_whole)| is_whole || count > 0);
                let fitting: Vec<&Record> = free
                    .iter()
                    .copied()
                    .filter(|record| {
                        called
                            .is_some_and(|&(count, _)| self.entries(*index, record) == Some(count))
                    })
                    .collect();
                // Instances with equal counts are interchangeable.
                let choice = [fitting, free].into_iter().find(|records| {
                    !records.is_empty()
                        && records.iter().all(|record| record.counters == records[0].counters)
                });
                let chosen = choice.filter(|_| generic.contains(index)).map(|records| records[0]);
                chosen.inspect(|record| self.settle(*index, record, false)).is_none()
            });
            if undecided.len() == before {
                break;
            }
        }
        undecided
            .iter()
            .for_each(|(_, found)| self.drop_all(&found.records, DropReason::Ambiguous));
    }

    /// Gives call targets the names that they have now, so that the calls are still promoted.
    fn follow_call_targets(
        &mut self,
        module: Module,
        moved: Option<(Vec<u8>, Vec<u8>)>,
    ) -> Result<(), String> {
        if self.renamed.is_empty() {
            return Ok(());
        }
        for name in module
            .functions()
            .iter()
            .filter(|function| function.is_declaration())
            .map(|function| function.name())
        {
            if let (Some(_), [old]) =
                (symbols::rust_path(&name), &self.profile.name_index()?.namesakes(&name)[..])
            {
                self.renamed.entry(old.name_hash).or_insert(name_hash(&name));
            }
        }
        let profiles = self.resolutions.iter_mut().filter_map(|resolution| {
            if let Resolution::Ran(profile) = resolution { Some(profile) } else { None }
        });
        for target in profiles.flat_map(|profile| profile.calls.iter_mut().flatten()) {
            // Under LTO, a local function of another file that moved with this one can be promoted too.
            let elsewhere = || {
                let ((old, new), record) =
                    moved.as_ref().zip(self.profile.records_by_hash(target.value).ok()?.pop())?;
                let rest =
                    record.name().strip_prefix(&old[..]).filter(|rest| rest.contains(&b';'))?;
                Some(name_hash(&[new, rest].concat()))
            };
            target.value =
                self.renamed.get(&target.value).copied().or_else(elsewhere).unwrap_or(target.value);
        }
        Ok(())
    }
}
