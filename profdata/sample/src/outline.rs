//! Stale profile matching for samples: finds the lines of a function again after it was edited.
//!
//! A line is recognized by the columns at which it has code, and by the functions that it calls. An edit
//! shifts runs of lines by the same distance, so each old line is given the shift that fits it best,
//! with a penalty for every change of shift. The Viterbi algorithm finds the best such sequence.

use crate::point::Point;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// How many of the most promising shifts are tried.
const MAX_SHIFTS: usize = 32;
/// A column or a callee that more lines than this have says too little to suggest a shift.
const MAX_LINES_PER_VOTE: usize = 64;
/// A line that fits completely scores 1 for its columns, and 1 more for its callees.
const SHIFT_PENALTY: f64 = 0.9;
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

/// The new line of each old one that was found again, and how far its columns have moved.
pub struct Moves(BTreeMap<u16, (u16, u16)>);

impl Moves {
    pub fn of(&self, old: Point) -> Option<Point> {
        let &(line, indent) = self.0.get(&old.line)?;
        let column = if old.column == 0 { 0 } else { old.column.wrapping_add(indent) };
        Some(Point { line, column, ..old })
    }

    /// Whether all lines that were found are `shift` from where they were.
    pub fn are_all(&self, shift: u16) -> bool {
        self.0.iter().all(|(old, &new)| new == (old.wrapping_add(shift), 0))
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
    fn share_of_columns(&self, new: &Self, indent: u16) -> f64 {
        share_in(self.columns.iter().map(|column| column.wrapping_add(indent)), &new.columns)
    }

    fn share_of_callees(&self, new: &Self) -> f64 {
        share_in(self.callees.iter().copied(), &new.callees)
    }

    /// How far the columns have moved, if `new` is this line. `usual` is the distance of the line before.
    fn indent_in(&self, new: &Self, usual: u16) -> Option<u16> {
        let (Some(first), false) = (self.columns.first(), new.columns.is_empty()) else {
            return Some(0);
        };
        let has_callees = self.share_of_callees(new) > 0.0;
        let is_distinctive = self.columns.len() > 1 || has_callees;
        let others = new.columns.iter().map(|column| column.wrapping_sub(*first));
        let share = |indent| self.share_of_columns(new, indent);
        let whole = [0, usual].into_iter().chain(others.take(if is_distinctive { 64 } else { 0 }));
        let whole = whole.into_iter().find(|&indent| share(indent) == 1.0);
        whole.or_else(|| [0, usual].into_iter().find(|&it| share(it) > 0.0 || has_callees))
    }

    fn features(&self) -> impl Iterator<Item = u64> {
        self.columns.iter().copied().map(u64::from).chain(self.callees.iter().copied())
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

    /// Whether `line` is at or before the last line with code. Lines before the function's first, as from
    /// an included file, have wrapped around and do not count.
    pub fn spans(&self, line: u16) -> bool {
        self.0.range(..=u16::MAX / 2).next_back().is_some_and(|(&last, _)| line <= last)
    }

    /// Where the lines are in `new`. `expected` is their shift if the function is unchanged.
    pub fn moves_to(&self, new: &Self, expected: u16) -> Moves {
        let at = |line: u16, shift: u16| new.0.get(&line.wrapping_add(shift));
        let shifts = self.promising_shifts(new, expected);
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
                let score = at(number, shift).map_or(0.0, |new| {
                    SCORE_OF_CODE + line.share_of_columns(new, 0) + line.share_of_callees(new)
                });
                *total = total.max(switched) + score;
            }
        }
        let (mut index, mut chosen) = (best(&totals), Vec::new());
        for choices in before.iter().rev() {
            chosen.push(shifts[index]);
            index = choices[index];
        }
        let mut indent = 0;
        let found = self.0.iter().zip(chosen.into_iter().rev()).filter_map(|((&old, line), shift)| {
            indent = line.indent_in(at(old, shift)?, indent)?;
            Some((old, (old.wrapping_add(shift), indent)))
        });
        Moves(found.collect())
    }

    /// `expected`, and then the shifts that bring the most columns and callees together.
    fn promising_shifts(&self, new: &Self, expected: u16) -> Vec<u16> {
        let is_in_place = |(number, line): (&u16, &Line)| {
            new.0.get(&number.wrapping_add(expected)).is_some_and(|new| {
                !line.columns.is_empty() && line.columns.is_subset(&new.columns)
            })
        };
        if self.0.iter().all(is_in_place) {
            return vec![expected];
        }
        let mut lines_with: BTreeMap<u64, Vec<u16>> = BTreeMap::new();
        for (&number, line) in &new.0 {
            line.features().for_each(|feature| lines_with.entry(feature).or_default().push(number));
        }
        lines_with.retain(|_, lines| lines.len() <= MAX_LINES_PER_VOTE);
        // The two ends give a shift even if nothing else is known of the lines.
        let ends = [BTreeMap::first_key_value, BTreeMap::last_key_value];
        let of_ends = ends.map(|end| Some(end(&new.0)?.0.wrapping_sub(*end(&self.0)?.0)));
        let mut votes = BTreeMap::from_iter(of_ends.into_iter().flatten().map(|it| (it, 1000)));
        for (&old, line) in &self.0 {
            for lines in line.features().filter_map(|feature| lines_with.get(&feature)) {
                for new in lines {
                    *votes.entry(new.wrapping_sub(old)).or_default() += 1000 / lines.len();
                }
            }
        }
        let mut shifts = Vec::from_iter(votes.keys().copied().filter(|&shift| shift != expected));
        shifts.sort_by_key(|shift| Reverse(votes[shift]));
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
        let old = outline(&[&[3, 9], &[5, 11, 20], &[7, 8], &[4, 30], &[12], &[2, 6]]);
        let new =
            outline(&[&[3, 9], &[40], &[41], &[5, 11, 20], &[7, 8], &[8, 34], &[16], &[2, 6]]);
        let moves = old.moves_to(&new, 0);
        let found = [point(0, 9), point(1, 11), point(3, 30), point(4, 12), point(5, 2)];
        let expected = [point(0, 9), point(3, 11), point(5, 34), point(6, 16), point(7, 2)];
        assert_eq!(found.map(|it| moves.of(it)), expected.map(Some));
        assert!(!moves.are_all(0) && old.moves_to(&old, 0).are_all(0));
    }

    #[test]
    fn another_function_does_not_match() {
        let (old, new) = (outline(&[&[3, 9], &[5], &[7, 8]]), outline(&[&[20], &[21], &[22, 30]]));
        assert_eq!(old.moves_to(&new, 0).found(), 0);
    }
}
