//! Tells apart the instances of a generic Rust function, whose names differ only in a hash. The same
//! goes for C++ lambdas and templates whose names another ABI makes alike.

use super::resolver::{Resolution, Resolver, as_matched};
use crate::function_profile::FunctionProfile;
use crate::stale;
use crate::trained::Trained;
use pgokit_cfg::{BlockId, Cfg};
use pgokit_llvm::Function;
use pgokit_names::symbols;
use pgokit_profdata::Record;
use pgokit_protocol::applied::{DropReason, Outcome};
use pgokit_shapes::is_same_crate;
use std::collections::HashMap;

/// The profiles of several instances are summed only if the sum changes the hottest successor for
/// at most this share of their branch counts. It then hardly matters which record belongs to which
/// instance.
const MAX_DISAGREEMENT: f64 = 0.05;
/// Below this, which old instance is most like an edited one is chance, and the hottest is taken.
const MIN_SIMILARITY: f64 = 0.5;
/// How many levels of callers are followed.
const MAX_ROUNDS: usize = 8;

/// A function's index, and the records that fit it equally well.
type Undecided = (usize, Vec<Record>);

impl<'ir> Resolver<'_, 'ir> {
    /// Each crate has its own instances, so those of other crates are ruled out. And where an edit has
    /// changed the graph of an instance that ran, another that never ran must not win by its CFG hash:
    /// a hot function that is taken for cold costs far more than the reverse.
    pub(super) fn narrow_instances(&self, index: usize, records: &mut Vec<Record>) {
        let plan = &self.plans[index];
        if records.len() < 2 || !symbols::is_rust(&plan.name) {
            return;
        }
        if !records.iter().any(|record| record.ran() && self.is_own_instance(record)) {
            return;
        }
        records.retain(|record| self.is_own_instance(record) || self.old_unit(record).is_none());
        if records.iter().any(|record| record.ran() && record.hash == plan.cfg_hash) {
            return;
        }
        let is_edited = |record: &Record| {
            self.old_shape(record).is_some() && self.siblings(index, record.hash).next().is_none()
        };
        if !records.iter().any(is_edited) {
            return;
        }
        records.retain(is_edited);
        let is_alike = |record: &Record| {
            let shapes = self.old_shape(record).zip(self.shapes.get(index));
            shapes.is_some_and(|(old, new)| stale::similarity(&old, new) >= MIN_SIMILARITY)
        };
        if !records.iter().any(is_alike) {
            let hottest = records.drain(..).max_by_key(Record::largest_count);
            records.extend(hottest);
            return;
        }
        // Nothing tells siblings with one graph apart, so each must have the chance of any record.
        let has_twin = self.siblings(index, plan.cfg_hash).count() > 1;
        let is_unclaimed = |record: &Record| !self.renamed.contains_key(&record.name_hash());
        if !has_twin && records.iter().any(is_unclaimed) {
            records.retain(is_unclaimed);
        }
    }

    pub(super) fn assign_instances(&mut self, undecided: Vec<Undecided>) {
        let is_instance = |(index, records): &Undecided| {
            let name = &self.plans[*index].name;
            let has_other_symbol = |old: &Record| {
                symbols::stem(symbols::split(old.name()).1) != symbols::stem(symbols::split(name).1)
            };
            symbols::is_rust(name) || records.iter().all(has_other_symbol)
        };
        let (mut instances, mut left): (Vec<_>, Vec<_>) =
            undecided.into_iter().partition(is_instance);
        for _ in 0..MAX_ROUNDS {
            if instances.is_empty() || !self.assign_by_callers(&mut instances) {
                break;
            }
        }
        instances.retain(|(index, records)| !self.assign_sum(*index, records));
        left.extend(instances);
        left.iter().for_each(|(_, records)| self.drop_all(records, DropReason::Ambiguous));
    }

    fn unassigned<'r>(&self, records: &'r [Record]) -> Vec<&'r Record> {
        records.iter().filter(|record| !self.renamed.contains_key(&record.name_hash())).collect()
    }

    /// For each function, the total count of its call sites in the callers that have counts, and
    /// whether all of its callers in this module have counts.
    fn calls(&self) -> HashMap<Function<'ir>, (u64, bool)> {
        let mut calls = HashMap::new();
        for (plan, resolution) in self.plans.iter().zip(&self.resolutions) {
            for (block, callee) in plan.calls() {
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
        calls
    }

    fn entries(&self, index: usize, record: &Record) -> Option<u64> {
        let plan = &self.plans[index];
        let counts =
            if record.hash == plan.cfg_hash && record.counters.len() == plan.counter_count() {
                FunctionProfile::of(plan, record).counts
            } else {
                Trained::of(self.old_shape(record)?, record)?.counts
            };
        Some(counts.blocks[BlockId::ENTRY])
    }

    /// Gives each instance the record whose entry count equals the count of its call sites. Returns
    /// whether any instance got a record.
    fn assign_by_callers(&mut self, instances: &mut Vec<Undecided>) -> bool {
        let (calls, before) = (self.calls(), instances.len());
        instances.retain(|(index, records)| {
            let (free, function) = (self.unassigned(records), self.plans[*index].function);
            // Callers in other codegen units are unknown, so a count of zero can be trusted only
            // for a local function.
            let is_local = symbols::split(&self.plans[*index].name).0.is_some();
            let called = calls
                .get(&function)
                .filter(|&&(count, is_whole)| is_whole && is_local || count > 0);
            let fits = |record: &&Record| {
                called.is_some_and(|&(count, _)| self.entries(*index, record) == Some(count))
            };
            let fitting = free.iter().copied().filter(fits).collect();
            // Instances with equal counts are interchangeable.
            let choice = [fitting, free].into_iter().find(|records: &Vec<&Record>| {
                !records.is_empty()
                    && records.iter().all(|record| record.counters == records[0].counters)
            });
            choice.inspect(|records| self.assign(*index, records[0], false)).is_none()
        });
        instances.len() < before
    }

    /// Gives a function the sum of the records of the instances that ran in its crate, if their
    /// branches mostly agree. Returns whether it did.
    fn assign_sum(&mut self, index: usize, records: &[Record]) -> bool {
        let mut members = self.unassigned(records);
        let is_rust = symbols::is_rust(&self.plans[index].name);
        members.retain(|record| {
            let is_own = || self.old_unit(record).is_none_or(|old| is_same_crate(old, self.unit));
            record.ran() && (!is_rust || is_own())
        });
        let (mut profiles, mut outcomes) = (Vec::new(), Vec::new());
        for record in members {
            match self.fit(index, record) {
                Ok((Resolution::Ran(profile), outcome)) => {
                    profiles.push(profile);
                    outcomes.push((record, outcome));
                }
                Ok(_) => {}
                Err(reason) => self.report(record, Outcome::Dropped(reason)),
            }
        }
        let Some(sum) = profiles.iter().cloned().reduce(FunctionProfile::plus) else {
            return false;
        };
        if disagreement(&self.plans[index].cfg, &profiles, &sum) > MAX_DISAGREEMENT {
            return false;
        }
        self.resolutions[index] = Resolution::Ran(sum);
        outcomes.into_iter().for_each(|(record, outcome)| self.report(record, as_matched(outcome)));
        true
    }
}

/// The share of the parts' branch counts for which the sum has another hottest successor than the
/// part itself.
fn disagreement(cfg: &Cfg, parts: &[FunctionProfile], sum: &FunctionProfile) -> f64 {
    let (mut all, mut against) = (0.0, 0.0);
    for block in cfg.blocks().filter(|&block| cfg.outgoing(block).len() > 1) {
        let Some(hot) = cfg.outgoing(block).max_by_key(|&edge| sum.counts.edges[edge]) else {
            continue;
        };
        for counts in parts.iter().map(|part| &part.counts) {
            all += counts.blocks[block] as f64;
            if cfg.outgoing(block).any(|edge| counts.edges[edge] > counts.edges[hot]) {
                against += counts.blocks[block] as f64;
            }
        }
    }
    against / f64::max(all, 1.0)
}
