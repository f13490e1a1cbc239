//! Measures how alike two sample profiles are, as LLVM defines it.
//!
//! The similarity within a function is the overlap of the two distributions of its samples over its
//! lines. That is scaled down by the difference between the function's shares of the two profiles.
//! The similarity of the profiles is the mean over all functions, weighted by their shares. See
//! `SampleOverlapAggregator` in `llvm-profdata.cpp`.

use super::profile::{Context, SampleProfile};
use super::samples::{Samples, side_by_side};
use pgokit_profdata::summary::HOT_CUTOFF;

/// Below this, a difference comes from rounding.
const EPSILON: f64 = 0.000_005;

/// How many things are in both profiles, only in the base, and only in the test profile.
#[derive(Clone, Copy, Default)]
pub struct Membership {
    pub both: u64,
    pub only: [u64; 2],
}

impl Membership {
    fn add(&mut self, is_in: [bool; 2], count: u64) {
        match is_in {
            [true, true] => self.both += count,
            [true, false] => self.only[0] += count,
            [false, true] => self.only[1] += count,
            [false, false] => {}
        }
    }

    pub fn overlap(&self) -> f64 {
        share(self.both, self.both + self.only[0] + self.only[1])
    }
}

/// The samples of a function or a profile. Each pair is for the base and the test profile.
#[derive(Clone, Copy, Default)]
pub struct FunctionOverlap {
    pub totals: [u64; 2],
    /// Samples at places that the other profile does not have.
    unique: [u64; 2],
    /// The sums, over all places, of the smaller and of the larger count.
    common: u64,
    union: u64,
    pub similarity: f64,
}

impl FunctionOverlap {
    pub fn overlap(&self) -> f64 {
        share(self.common, self.union)
    }

    pub fn unique_shares(&self) -> [f64; 2] {
        self.shares_of(self.unique)
    }

    pub fn shares_of(&self, counts: [u64; 2]) -> [f64; 2] {
        [0, 1].map(|side| share(counts[side], self.totals[side]))
    }

    fn add(&mut self, other: &Self) {
        self.unique = [0, 1].map(|side| self.unique[side].saturating_add(other.unique[side]));
        self.common = self.common.saturating_add(other.common);
        self.union = self.union.saturating_add(other.union);
    }
}

#[derive(Default)]
pub struct Overlap<'a> {
    pub whole: FunctionOverlap,
    pub functions: Membership,
    pub hot_functions: Membership,
    pub hot_blocks: Membership,
    /// Each function of the test profile, and whether the base has it too.
    pub details: Vec<(&'a Context, FunctionOverlap, bool)>,
    hot_thresholds: [u64; 2],
}

impl<'a> Overlap<'a> {
    /// The profiles must share their table of names.
    pub fn of(base: &'a SampleProfile, test: &'a SampleProfile) -> Self {
        let mut overlap = Self {
            hot_thresholds: [base, test].map(|profile| profile.summary().threshold(HOT_CUTOFF)),
            ..Self::default()
        };
        overlap.whole.totals = [base, test].map(|profile| {
            profile.functions.values().map(Samples::sum_of_lines).fold(0, u64::saturating_add)
        });
        for (context, samples) in test.hottest_first() {
            let counterpart = base.functions.get(context);
            let function = overlap.add_function([counterpart, Some(samples)]);
            overlap.details.push((context, function, counterpart.is_some()));
        }
        for (context, samples) in &base.functions {
            if !test.functions.contains_key(context) {
                overlap.add_function([Some(samples), None]);
            }
        }
        if (overlap.whole.similarity - 1.0).abs() < EPSILON {
            overlap.whole.similarity = 1.0;
        }
        overlap
    }

    fn add_function(&mut self, pair: [Option<&Samples>; 2]) -> FunctionOverlap {
        let mut function = FunctionOverlap {
            totals: pair.map(|samples| samples.map_or(0, Samples::sum_of_lines)),
            ..FunctionOverlap::default()
        };
        let is_hot = |side: usize| {
            pair[side].is_some_and(|samples| samples.largest_line() >= self.hot_thresholds[side])
        };
        self.hot_functions.add([is_hot(0), is_hot(1)], 1);
        self.functions.add(pair.map(|samples| samples.is_some()), 1);
        let distance = self.distance(pair, &mut function);
        if pair.iter().all(Option::is_some) {
            let inside = 1.0 - distance / 2.0;
            let inside = if inside.abs() < EPSILON { 0.0 } else { inside };
            let [base, test] = self.whole.shares_of(function.totals);
            function.similarity = inside * (1.0 - (base - test).abs());
            self.whole.similarity += function.similarity * (base + test) / 2.0;
        }
        self.whole.add(&function);
        function
    }

    /// The sum of the differences between the lines' shares of `function`: from 0 to 2.
    fn distance(&mut self, pair: [Option<&Samples>; 2], function: &mut FunctionOverlap) -> f64 {
        let [Some(base), Some(test)] = pair else {
            // A function that only one profile has is compared as a whole, but each of its hot
            // lines counts as a hot block.
            let mut hot_lines = 0;
            for (samples, threshold) in pair.into_iter().zip(self.hot_thresholds) {
                samples.inspect(|samples| {
                    samples.for_each_line(|count| hot_lines += u64::from(count >= threshold));
                });
            }
            let sums = pair.map(|samples| samples.map(Samples::sum_of_lines));
            return self.add_place(sums, hot_lines, function);
        };
        let mut distance = 0.0;
        for counts in side_by_side([&base.lines, &test.lines]) {
            distance += self.add_place(counts.map(|count| count.copied()), 1, function);
        }
        for callees in side_by_side([&base.inlined, &test.inlined]) {
            distance += self.distance(callees, function);
        }
        distance
    }

    fn add_place(
        &mut self,
        counts: [Option<u64>; 2],
        blocks: u64,
        function: &mut FunctionOverlap,
    ) -> f64 {
        let [base, test] = counts.map(|count| count.unwrap_or(0));
        function.add(&FunctionOverlap {
            unique: if counts.contains(&None) { [base, test] } else { [0, 0] },
            common: base.min(test),
            union: base.max(test),
            ..FunctionOverlap::default()
        });
        self.hot_blocks
            .add([base >= self.hot_thresholds[0], test >= self.hot_thresholds[1]], blocks);
        let [base, test] = function.shares_of([base, test]);
        (base - test).abs()
    }
}

fn share(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
