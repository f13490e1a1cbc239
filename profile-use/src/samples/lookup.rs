//! Carries the counts of a profile's bodies over to the points of a function's frames.

use super::frames::{Frame, Frames};
use pgokit_protocol::applied::{DropReason, Outcome};
use pgokit_sample_profile::functions::{Body, Symbol};
use pgokit_sample_profile::{Outline, Point};
use std::collections::BTreeMap;

/// A body is dropped unless the lines that were found again have this share of its counts.
const MIN_SHARE: f64 = 0.5;
/// Even unchanged code lacks a few of the lines that the sampled program had.
const MIN_SHARE_OF_EXACT: f64 = 0.8;

/// What the profile says about one frame.
#[derive(Clone, Default)]
pub struct Seen {
    pub counts: BTreeMap<Point, f64>,
    pub calls: BTreeMap<Point, Vec<(Symbol, f64)>>,
    has_columns: bool,
    has_discriminators: bool,
}

impl Seen {
    /// The point without what the sampled program's debug information lacked.
    pub fn coarse(&self, at: Point) -> Point {
        let column = if self.has_columns { at.column } else { 0 };
        Point {
            column,
            discriminator: if self.has_discriminators { at.discriminator } else { 0 },
            ..at
        }
    }
}

pub struct Lookup<'a, 'ir> {
    pub frames: &'a Frames<'ir>,
    /// Whether only unchanged bodies may be used.
    pub exact: bool,
    /// One for each frame.
    pub seen: Vec<Seen>,
    pub outcomes: Vec<(Symbol, Outcome)>,
}

impl Lookup<'_, '_> {
    /// Adds `weight` times the counts of `body` to the frame with this index.
    pub fn add(&mut self, index: usize, symbol: Symbol, body: &Body, weight: f64) {
        let frame = &self.frames.all[index];
        let has_columns = body.counts.iter().any(|(at, _)| at.column > 0);
        let shift = expected_shift(frame, body);
        // A short name stands for all such functions of one file, which only their lines tell apart.
        let is_own = |at: Point| {
            symbol.hash != frame.names.short || frame.outline.spans(at.line.wrapping_add(shift))
        };
        let mut outline = Outline::default();
        body.counts.iter().filter(|it| is_own(it.0)).for_each(|&(at, _)| outline.add_code(at));
        let callees = body.calls.iter().filter(|it| is_own(it.0));
        callees.for_each(|&(at, callee, _)| outline.add_call(at.line, callee.loose_hash));
        let moves = outline.moves_to(&frame.outline, shift);

        // A prologue has no column, and no counterpart in the IR.
        let weighed =
            body.counts.iter().filter(|&&(at, _)| is_own(at) && (at.column > 0) == has_columns);
        let [mut all, mut found] = [0.0; 2];
        for &(at, count) in weighed {
            all += count as f64;
            found += moves.of(at).map_or(0.0, |_| count as f64);
        }
        let share = if all > 0.0 { found / all } else { 1.0 };
        let outcome = match moves.are_all(shift) && share >= MIN_SHARE_OF_EXACT {
            true => Outcome::Exact,
            false if self.exact => Outcome::Dropped(DropReason::ControlFlowChanged),
            false if share < MIN_SHARE => Outcome::Dropped(DropReason::LowConfidence),
            false => Outcome::Matched { share },
        };
        self.outcomes.push((symbol, outcome));
        if matches!(outcome, Outcome::Dropped(_)) {
            return;
        }

        let seen = &mut self.seen[index];
        seen.has_columns |= has_columns;
        seen.has_discriminators |= body.counts.iter().any(|(at, _)| at.discriminator > 0);
        for &(at, count) in &body.counts {
            moves
                .of(at)
                .into_iter()
                .for_each(|at| *seen.counts.entry(at).or_default() += weight * count as f64);
        }
        for &(at, callee, count) in &body.calls {
            moves.of(at).into_iter().for_each(|at| {
                seen.calls.entry(at).or_default().push((callee, weight * count as f64))
            });
        }
        for (at, callee, inlined) in &body.inlined {
            if !frame.may_call(*callee) {
                self.report_folded(*callee, inlined, outcome);
            }
            let Some(at) = moves.of(*at) else { continue };
            let fits = |&&(own, child): &&(Point, usize)| {
                let own = self.seen[index].coarse(own);
                (own.line, own.discriminator) == (at.line, at.discriminator)
                    && self.frames.all[child].names.include(*callee)
            };
            // The profile has one sum for all calls of a function on one line.
            let children =
                Vec::from_iter(frame.inlined.iter().filter(fits).map(|&(_, child)| child));
            for &child in &children {
                self.add(child, *callee, inlined, weight / children.len() as f64);
            }
        }
    }

    /// An inlined body of which the IR has no trace was folded into the code around it, and shares its outcome.
    fn report_folded(&mut self, symbol: Symbol, body: &Body, outcome: Outcome) {
        if outcome == Outcome::Exact {
            self.outcomes.push((symbol, outcome));
            body.inlined
                .iter()
                .for_each(|(_, callee, it)| self.report_folded(*callee, it, outcome));
        }
    }
}

/// Lines are counted from the function's first. If the sampled program's debug information did not have
/// that, they are those of the file.
fn expected_shift(frame: &Frame, body: &Body) -> u16 {
    let first_line = frame.first_line as u16;
    let is_absolute = body.counts.iter().all(|(at, _)| at.line >= first_line)
        && !body.counts.iter().all(|(at, _)| frame.outline.spans(at.line));
    if is_absolute { first_line.wrapping_neg() } else { 0 }
}
