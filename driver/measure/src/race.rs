//! Decides which candidates need more runs, and the order of the runs in each round.
//!
//! All candidates are compared with the same runs of the baseline. A candidate is finished once two
//! comparisons are decided: with the baseline, and with the candidate that currently looks best.
//! That leader keeps running until all others are finished. So most of the time goes to close
//! contenders, and a single candidate only needs its comparison with the baseline.

use crate::statistics::{Change, median};
use crate::stopping::StoppingRule;

/// The index of the side that all others are compared with.
pub const BASELINE: usize = 0;

pub struct Race<'a> {
    rule: StoppingRule<'a>,
    /// Each side's measurements, one for each round in which it ran.
    figures: Vec<Vec<f64>>,
    /// The candidates that are not finished yet.
    running: Vec<usize>,
}

impl<'a> Race<'a> {
    pub fn new(rule: StoppingRule<'a>, sides: usize) -> Self {
        Self { rule, figures: vec![Vec::new(); sides], running: (1..sides).collect() }
    }

    pub fn is_over(&self) -> bool {
        self.running.is_empty()
    }

    /// The order of the sides in the next round. Rounds run forwards or backwards according to the
    /// Thue-Morse sequence, so that neither drift nor periodic noise favours one side. The
    /// candidates also rotate, so that each gets to run next to the baseline.
    pub fn order(&self) -> Vec<usize> {
        let round = self.figures[BASELINE].len();
        let mut order = self.running.clone();
        order.rotate_left(round / 2 % self.running.len());
        order.insert(0, BASELINE);
        if round.count_ones() % 2 == 1 {
            order.reverse();
        }
        order
    }

    pub fn record(&mut self, side: usize, figure: f64) {
        self.figures[side].push(figure);
    }

    pub fn withdraw(&mut self, candidate: usize) {
        self.running.retain(|&other| other != candidate);
    }

    /// Called after each round. Removes the candidates that are finished, and returns their
    /// results.
    pub fn settle(&mut self, is_budget_spent: bool) -> Vec<(usize, Change)> {
        let decide = |first, second| self.rule.decide(&self.pairs(first, second), is_budget_spent);
        let Some(leader) = self.leader() else { return Vec::new() };
        let mut finished: Vec<(usize, Change)> = (self.running.iter().copied())
            .filter(|&candidate| candidate != leader && decide(leader, candidate).is_some())
            .filter_map(|candidate| Some((candidate, decide(BASELINE, candidate)?)))
            .collect();
        if finished.len() + 1 == self.running.len() {
            finished.extend(decide(BASELINE, leader).map(|change| (leader, change)));
        }
        finished.iter().for_each(|&(candidate, _)| self.withdraw(candidate));
        finished
    }

    fn pairs(&self, first: usize, second: usize) -> Vec<[f64; 2]> {
        self.figures[first].iter().zip(&self.figures[second]).map(|(&a, &b)| [a, b]).collect()
    }

    fn leader(&self) -> Option<usize> {
        let cost = |&candidate: &usize| {
            let ratios = self.pairs(BASELINE, candidate).into_iter().map(|[base, own]| own / base);
            let ratio = median(&Vec::from_iter(ratios));
            if self.rule.metric.higher_is_better() { -ratio } else { ratio }
        };
        self.running.iter().copied().min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metric::{Cost, Metric};
    use crate::statistics::Verdict;

    const CPU: Metric = Metric::Cost(Cost::Cpu);

    /// The verdict on each candidate and its rounds, for sides of these true costs.
    fn race(seed: u64, metric: &Metric, costs: &[f64], budget: usize) -> Vec<(Verdict, usize)> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut race = Race::new(StoppingRule { metric, runs: None }, costs.len());
        let mut changes = Vec::new();
        while !race.is_over() {
            let drift = 1.0 + random.f64();
            for side in race.order() {
                race.record(side, costs[side] * drift * (1.0 + 0.04 * random.f64()));
            }
            changes.extend(race.settle(race.figures[BASELINE].len() >= budget));
        }
        changes.sort_by_key(|&(side, _)| side);
        let result = |(side, change): (usize, Change)| {
            (change.verdict(metric.higher_is_better()), race.figures[side].len())
        };
        changes.into_iter().map(result).collect()
    }

    #[test]
    fn losers_leave_early_and_close_contenders_run_on() {
        let score = Metric::Higher("x".parse().unwrap());
        for (metric, costs) in [(&CPU, [1.0, 1.3, 0.80, 0.81]), (&score, [1.0, 0.7, 1.20, 1.19])] {
            let results = race(1, metric, &costs, 1000);
            let [loser, best, second] = results[..] else { panic!("{results:?}") };
            assert_eq!(loser, (Verdict::Slower, 12));
            assert_eq!((best.0, second.0), (Verdict::Faster, Verdict::Faster));
            assert!(best.1 >= second.1 && second.1 > 40, "{results:?}");
        }
    }

    #[test]
    fn more_candidates_do_not_raise_the_false_positive_rate() {
        let results = (0..250).flat_map(|seed| race(seed, &CPU, &[1.0; 5], 30));
        let alarms = results.filter(|(verdict, _)| *verdict != Verdict::NoMeasurableChange).count();
        assert!(alarms <= 10, "{alarms} of 1000");
    }

    #[test]
    fn every_side_runs_before_every_other_equally_often() {
        let mut race = Race::new(StoppingRule { metric: &CPU, runs: None }, 4);
        let mut before = [[0; 4]; 4];
        for _ in 0..10 {
            let order = race.order();
            for (place, &side) in order.iter().enumerate() {
                order[place + 1..].iter().for_each(|&later| before[side][later] += 1);
                race.record(side, 1.0);
            }
        }
        assert!((0..4).all(|a| (0..4).all(|b| a == b || before[a][b] == 5)), "{before:?}");
    }
}
