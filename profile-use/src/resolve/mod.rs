//! Decides, for each function of a module, which record it gets and how.

mod instances;

use crate::counted::FunctionProfile;
use crate::identity;
use crate::profile::Profile;
use crate::stale;
use pgokit_counter_plan::{Plan, Sketcher, symbols};
use pgokit_llvm::{Analyses, Module};
use pgokit_profdata::{Record, name_hash};
use pgokit_protocol::applied::{Claim, DropReason, Outcome};
use pgokit_shapes::{Shape, Store};
use std::collections::HashMap;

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
            _ => undecided.push((index, found.records)),
        }
    }
    resolver.settle_instances(undecided, module);
    resolver.follow_call_targets(module, moved.filter(|_| !exact))?;
    Ok((resolver.resolutions, resolver.claims))
}

/// A record under another name is never an exact match.
fn as_matched(outcome: Outcome) -> Outcome {
    if outcome == Outcome::Exact { Outcome::Matched { share: 1.0 } } else { outcome }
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

    /// What the function would get from this record.
    fn fit(&self, index: usize, record: &Record) -> Result<(Resolution, Outcome), DropReason> {
        let plan = &self.plans[index];
        let old = self
            .old_shape(record)
            .zip(self.shapes.get(index))
            .filter(|(old, new)| !stale::is_unchanged(old, new));
        match old {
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
        }
    }

    fn settle(&mut self, index: usize, record: &Record, is_same_name: bool) {
        if !is_same_name {
            self.renamed.insert(record.name_hash(), name_hash(&self.plans[index].name));
        }
        match self.fit(index, record) {
            Ok((resolution, outcome)) => {
                self.resolutions[index] = resolution;
                self.claim(record, if is_same_name { outcome } else { as_matched(outcome) });
            }
            Err(reason) => self.claim(record, Outcome::Dropped(reason)),
        }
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
