//! Rewrites the profile of an older version of a program, so that it can be added to a newer one's.

use crate::names::{Name, Names};
use crate::outline::{Moves, Outline};
use crate::point::Point;
use crate::profile::{Context, SampleProfile, add};
use crate::samples::{Call, Location, Losses, Samples};
use foldhash::HashMap;
use std::collections::BTreeMap;

/// The outline of each function, over all the places where it was inlined.
fn outlines(profile: &SampleProfile, names: &Names) -> BTreeMap<Name, Outline> {
    let (mut outlines, mut hashes) = (BTreeMap::<Name, Outline>::new(), HashMap::default());
    profile.for_each_instance(&mut |name, samples| {
        let outline = outlines.entry(name).or_default();
        samples.points().for_each(|(point, _)| outline.add_code(point));
        let inlined = samples.inlined.iter().map(|(call, _)| call);
        for call in samples.calls.iter().map(|(call, _)| call).chain(inlined) {
            let callee = hashes.entry(call.target).or_insert_with(|| names.loose_hash(call.target));
            outline.add_call(call.location.line as u16, *callee);
        }
    });
    outlines
}

struct Rewrite {
    names: HashMap<Name, Name>,
    /// By the old name. A function that is missing here keeps its lines.
    moves: HashMap<Name, Moves>,
}

impl SampleProfile {
    /// Whether pgokit made it from timer samples.
    pub fn has_columns(&self) -> bool {
        !self.kind.flow_sensitive && self.functions.values().any(Samples::has_columns)
    }

    /// Gives each function the name and the lines that it has in `newer`. The samples of lines that were
    /// deleted or rewritten are dropped.
    pub(crate) fn match_onto(&mut self, newer: &Self, names: &Names, losses: &mut Losses) {
        let (old, new) = (outlines(self, names), outlines(newer, names));
        let mut rewrite = Rewrite { names: new_names(&old, &new, names), moves: <_>::default() };
        for (name, outline) in &old {
            let Some(target) = new.get(rewrite.names.get(name).unwrap_or(name)) else { continue };
            let moves = outline.moves_to(target, 0);
            // Two builds of one source differ in which lines are left after optimization.
            if !moves.are_all(0) {
                rewrite.moves.insert(*name, moves);
            }
        }
        for (context, mut samples) in std::mem::take(&mut self.functions) {
            rewrite.apply(context.function(), &mut samples, losses);
            add(
                &mut self.functions,
                Context::of(rewrite.name(context.function())),
                samples,
                losses,
            );
        }
    }
}

/// Pairs the Rust functions whose hashes have changed. Of several instances, the most similar is taken.
fn new_names(
    old: &BTreeMap<Name, Outline>,
    new: &BTreeMap<Name, Outline>,
    names: &Names,
) -> HashMap<Name, Name> {
    let mut groups: BTreeMap<u64, [Vec<Name>; 2]> = BTreeMap::new();
    for (side, outlines) in [old, new].into_iter().enumerate() {
        outlines
            .keys()
            .for_each(|&it| groups.entry(names.loose_hash(it)).or_default()[side].push(it));
    }
    let mut pairs = HashMap::default();
    for [before, mut after] in groups.into_values() {
        if before.iter().any(|name| new.contains_key(name)) {
            continue;
        }
        for name in before {
            let fit = |&index: &usize| old[&name].moves_to(&new[&after[index]], 0).found();
            let best = (0..after.len().min(MAX_INSTANCES)).max_by_key(fit);
            pairs.extend(best.map(|index| (name, after.remove(index))));
        }
    }
    pairs
}

/// How many instances of a generic function are compared with each old one.
const MAX_INSTANCES: usize = 8;

impl Rewrite {
    fn name(&self, old: Name) -> Name {
        self.names.get(&old).copied().unwrap_or(old)
    }

    fn apply(&self, function: Name, samples: &mut Samples, losses: &mut Losses) {
        let relocate = |location: &mut Location| {
            let Some(moves) = self.moves.get(&function) else { return true };
            let encode =
                if location.has_column() { Point::with_column } else { Point::without_column };
            moves.of(Point::of(*location)).map(|point| *location = encode(point)).is_some()
        };
        let update = |call: &mut Call| {
            call.target = self.name(call.target);
            relocate(&mut call.location)
        };
        samples.lines.retain_mut(|(location, _)| relocate(location));
        samples.calls.retain_mut(|(call, _)| update(call));
        for (call, callee) in &mut samples.inlined {
            self.apply(call.target, callee, losses);
            // The callee's samples are still good, even if the line that called it is gone.
            update(call);
        }
        samples.normalize(losses);
    }
}
