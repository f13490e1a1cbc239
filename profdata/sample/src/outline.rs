//! Stale profile matching for samples: finds the lines of a function again after it was edited.
//!
//! A line is recognized by the columns at which it has code, and by the functions that it calls. An edit
//! shifts runs of lines by the same number of lines and columns, so each old line is given the shift that fits it best,
//! with a penalty for every change of shift. The Viterbi algorithm finds the best such sequence.

use crate::point::Point;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;

/// How many of the most promising shifts are tried.
const MAX_SHIFTS: usize = 32;
/// The changes of indentation that are tried.
const INDENTS: [i16; 11] = [0, 1, -1, 2, -2, 3, -3, 4, -4, 8, -8];
/// What one column or callee may distribute among the shifts that it suggests.
const VOTE: usize = 1000;
/// A column or a callee that more lines than this have says too little to suggest a shift.
const MAX_LINES_PER_VOTE: usize = 64;
/// A single line whose columns fit elsewhere is taken for chance, unless it is the last.
const SHIFT_PENALTY: f64 = 1.1;
/// The score of a line that only lands on one with code.
const SCORE_OF_CODE: f64 = 0.2;

#[derive(Clone, Default)]
struct Line {
    columns: BTreeSet<u16>,
    callees: BTreeSet<u64>,
}

/// What each line of one function looks like.
#[derive(Clone, Default)]
pub struct Outline(BTreeMap<u16, Line>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shift {
    /// Modulo 2^16.
    lines: u16,
    columns: i16,
}

/// The shift of each old line that was found again.
pub struct Moves(BTreeMap<u16, Shift>);

impl Moves {
    pub fn of(&self, old: Point) -> Option<Point> {
        let Shift { lines, columns } = *self.0.get(&old.line)?;
        let column = if old.column == 0 { 0 } else { old.column.wrapping_add_signed(columns) };
        Some(Point { line: old.line.wrapping_add(lines), column, ..old })
    }

    /// Whether all lines that were found are this many lines from where they were.
    pub fn are_all(&self, lines: u16) -> bool {
        self.0.values().all(|&shift| shift == Shift { lines, columns: 0 })
    }

    pub(crate) fn found(&self) -> usize {
        self.0.len()
    }
}

fn share_in<T: Ord>(old: impl ExactSizeIterator<Item = T>, new: &BTreeSet<T>) -> f64 {
    let all = old.len().max(1);
    old.filter(|item| new.contains(item)).count() as f64 / all as f64
}

impl Line {
    fn columns(&self, indent: i16) -> impl ExactSizeIterator<Item = u16> {
        self.columns.iter().map(move |column| column.wrapping_add_signed(indent))
    }

    /// Up to 1 for the columns that `new` has too, and up to 1 more for the callees.
    fn score(&self, new: &Self, shift: Shift) -> f64 {
        share_in(self.columns(shift.columns), &new.columns)
            + share_in(self.callees.iter().copied(), &new.callees)
    }

    fn features(&self, indent: i16) -> impl Iterator<Item = u64> {
        self.columns(indent).map(u64::from).chain(self.callees.iter().copied())
    }
}

impl Outline {
    pub fn add_code(&mut self, at: Point) {
        let line = self.0.entry(at.line).or_default();
        line.columns.extend((at.column > 0).then_some(at.column));
    }

    /// `callee` is its [`loose_hash`](crate::loose_hash).
    pub fn add_call(&mut self, line: u16, callee: u64) {
        self.0.entry(line).or_default().callees.insert(callee);
    }

    pub fn calls(&self, callee: u64) -> bool {
        self.0.values().any(|line| line.callees.contains(&callee))
    }

    /// Whether `line` is at or before the last line with code. Lines before the function's first, as from
    /// an included file, have wrapped around and do not count.
    pub fn spans(&self, line: u16) -> bool {
        self.0.range(..=u16::MAX / 2).next_back().is_some_and(|(&last, _)| line <= last)
    }

    /// Where the lines are in `new`. `expected` is their distance if the function is unchanged.
    pub fn moves_to(&self, new: &Self, expected: u16) -> Moves {
        let at = |line: u16, shift: Shift| new.0.get(&line.wrapping_add(shift.lines));
        let shifts = self.promising_shifts(new, Shift { lines: expected, columns: 0 });
        // For each old line and each shift, the index of the best shift for the line before.
        let (mut before, mut totals) = (Vec::new(), vec![-SHIFT_PENALTY; shifts.len()]);
        totals[0] = 0.0;
        let best = |totals: &[f64]| {
            (0..totals.len()).rev().max_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0)
        };
        for (&number, line) in &self.0 {
            let leader = best(&totals);
            let switched = totals[leader] - SHIFT_PENALTY;
            let choose = |(index, &total)| if total < switched { leader } else { index };
            before.push(Vec::from_iter(totals.iter().enumerate().map(choose)));
            for (total, &shift) in totals.iter_mut().zip(&shifts) {
                let score = at(number, shift).map(|new| SCORE_OF_CODE + line.score(new, shift));
                *total = total.max(switched) + score.unwrap_or(0.0);
            }
        }
        let (mut index, mut moves) = (best(&totals), BTreeMap::new());
        for ((&number, line), choices) in self.0.iter().zip(before).rev() {
            let shift = shifts[index];
            let fits = |new: &Line| {
                line.columns.is_empty() || new.columns.is_empty() || line.score(new, shift) > 0.0
            };
            moves.extend(at(number, shift).is_some_and(fits).then_some((number, shift)));
            index = choices[index];
        }
        Moves(moves)
    }

    /// `expected`, and then the shifts that bring the most columns and callees together.
    fn promising_shifts(&self, new: &Self, expected: Shift) -> Vec<Shift> {
        let is_in_place = |&(number, line): &(&u16, &Line)| {
            let found = new.0.get(&number.wrapping_add(expected.lines));
            found.is_some_and(|new| line.score(new, expected) > 0.0)
        };
        let with_columns = || self.0.iter().filter(|(_, line)| !line.columns.is_empty());
        if with_columns().next().is_some() && with_columns().all(|it| is_in_place(&it)) {
            return vec![expected];
        }
        let mut lines_with: BTreeMap<u64, Vec<u16>> = BTreeMap::new();
        for (&number, line) in &new.0 {
            line.features(0).for_each(|it| lines_with.entry(it).or_default().push(number));
        }
        lines_with.retain(|_, lines| lines.len() <= MAX_LINES_PER_VOTE);
        // The two ends give a shift even if nothing else is known of the lines.
        let ends = [BTreeMap::first_key_value, BTreeMap::last_key_value];
        let ends = ends.map(|end| Some(end(&new.0)?.0.wrapping_sub(*end(&self.0)?.0)));
        let of_ends = ends.into_iter().flatten().map(|lines| (Shift { lines, columns: 0 }, VOTE));
        let mut votes = BTreeMap::from_iter(of_ends);
        let indents = if with_columns().next().is_some() { &INDENTS[..] } else { &[0] };
        for ((&old, line), &columns) in self.0.iter().flat_map(|it| repeat(it).zip(indents)) {
            for found in line.features(columns).filter_map(|feature| lines_with.get(&feature)) {
                for lines in found.iter().map(|new| new.wrapping_sub(old)) {
                    *votes.entry(Shift { lines, columns }).or_default() += VOTE / found.len();
                }
            }
        }
        let mut shifts = Vec::from_iter(votes.keys().copied().filter(|&shift| shift != expected));
        shifts.sort_by_key(|shift| (Reverse(votes[shift]), shift.columns.abs()));
        [expected].into_iter().chain(shifts).take(MAX_SHIFTS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(line: u16, column: u16) -> Point {
        Point { line, column, discriminator: 0 }
    }

    fn outline(lines: &[&[u16]]) -> Outline {
        let mut outline = Outline::default();
        for (line, columns) in (0..).zip(lines) {
            columns.iter().for_each(|&column| outline.add_code(point(line, column)));
        }
        outline
    }

    #[test]
    fn lines_are_found_after_an_insertion_and_a_new_indentation() {
        let old = outline(&[
            &[3, 9],
            &[5, 11, 20],
            &[7, 8],
            &[4, 30],
            &[12],
            &[6, 15],
            &[2, 7],
            &[9, 14],
        ]);
        let new = outline(&[
            &[3, 9],
            &[40],
            &[41],
            &[5, 11, 20],
            &[7, 8],
            &[8, 34],
            &[16],
            &[10, 19],
            &[2, 7],
            &[9, 14],
        ]);
        let moves = old.moves_to(&new, 0);
        let found = [point(0, 9), point(1, 11), point(3, 30), point(4, 12), point(6, 2)];
        let expected = [point(0, 9), point(3, 11), point(5, 34), point(6, 16), point(8, 2)];
        assert_eq!(found.map(|it| moves.of(it)), expected.map(Some));
        assert!(!moves.are_all(0) && old.moves_to(&old, 0).are_all(0));
    }

    #[test]
    fn another_function_does_not_match() {
        let (old, new) = (outline(&[&[3, 9], &[5], &[7, 8]]), outline(&[&[20], &[31], &[22, 30]]));
        assert_eq!(old.moves_to(&new, 0).found(), 0);
    }
}
