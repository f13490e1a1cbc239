//! Puts a sample profile together from the counts of single points.

use crate::names::{Name, Names};
use crate::point::Point;
use crate::profile::{Context, SampleProfile};
use crate::samples::{Call, Location, Losses, MAX_DEPTH, Samples};
use foldhash::HashMap;
use std::collections::BTreeMap;

/// A function, either by itself or inlined at one call in another instance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instance {
    index: usize,
    depth: usize,
}

type Key = (Option<(Instance, Location)>, Name);

#[derive(Default)]
pub struct ProfileBuilder {
    names: Names,
    /// A caller comes before what is inlined into it.
    instances: Vec<(Key, Samples)>,
    by_key: HashMap<Key, Instance>,
}

impl ProfileBuilder {
    /// A function that is nested deeper than readers allow is listed by itself.
    pub fn instance(&mut self, name: &[u8], inlined_at: Option<(Instance, Point)>) -> Instance {
        let caller = inlined_at.filter(|(caller, _)| caller.depth + 1 < MAX_DEPTH);
        let key = (caller.map(|(it, at)| (it, at.without_column())), self.names.add_text(name));
        *self.by_key.entry(key).or_insert_with(|| {
            self.instances.push((key, Samples::default()));
            let depth = caller.map_or(0, |(caller, _)| caller.depth + 1);
            Instance { index: self.instances.len() - 1, depth }
        })
    }

    pub fn add_entries(&mut self, function: Instance, count: u64) {
        let head = &mut self.instances[function.index].1.head;
        *head = head.saturating_add(count);
    }

    pub fn add_count(&mut self, function: Instance, at: Point, count: u64) {
        self.instances[function.index].1.lines.push((at.with_column(), count));
    }

    /// The point must have a count too.
    pub fn add_call(&mut self, function: Instance, at: Point, callee: &[u8], count: u64) {
        let target = self.names.add_text(callee);
        let calls =
            [at.with_column(), at.without_column()].map(|location| Call { location, target });
        self.instances[function.index].1.calls.extend(calls.map(|call| (call, count)));
    }

    /// Notes how often an inlined body was entered. Compilers do not see this, since they would count it a
    /// second time.
    pub fn add_inlined_call(&mut self, caller: Instance, at: Point, callee: Instance, count: u64) {
        let call = Call { location: at.with_column(), target: self.instances[callee.index].0.1 };
        self.instances[caller.index].1.calls.push((call, count));
        self.add_count(caller, at, 0);
    }

    /// The profile is marked as partial, since code without samples may still have run.
    pub fn finish(mut self) -> (SampleProfile, Names) {
        let (mut profile, losses) = (SampleProfile::default(), &mut Losses::default());
        profile.kind.partial = true;
        while let Some(((caller, target), mut samples)) = self.instances.pop() {
            samples.normalize(losses);
            // As in AutoFDO, a line has the count of its hottest part.
            let mut lines = BTreeMap::new();
            for (point, count) in samples.points() {
                let line = lines.entry(point.without_column()).or_insert(0);
                *line = count.max(*line);
            }
            let inlined = samples.inlined.iter().map(|(_, callee)| callee.total);
            samples.total = lines.values().copied().chain(inlined).fold(0, u64::saturating_add);
            samples.lines.extend(lines);
            samples.normalize(losses);
            match caller {
                Some((caller, location)) => {
                    self.instances[caller.index]
                        .1
                        .inlined
                        .push((Call { location, target }, samples));
                }
                None => _ = profile.functions.insert(Context::of(target), samples),
            }
        }
        profile.renumber(&self.names.sort(std::iter::empty()), u32::MAX, losses);
        (profile, self.names)
    }
}
