//! Which candidates still have to run, and in what order.
//!
//! All share the baseline's runs. A candidate leaves once two things are clear: its change, and how
//! it stands to the candidate that seems best. That one stays to the end. So the time goes to the
//! close contenders, and with one candidate there is only its change to wait for.

use crate::statistics::{Change, median};
use crate::stopping::Rule;

/// The index of the side that all others are compared with.
pub const BASELINE: usize = 0;

pub struct Race<'a> {
    rule: Rule<'a>,
    /// Of each side, one for each round in which it ran.
    figures: Vec<Vec<f64>>,
    /// The candidates that have not left.
    running: Vec<usize>,
}

impl<'a> Race<'a> {
    pub fn new(rule: Rule<'a>, sides: usize) -> Self {
        Self { rule, figures: vec![Vec::new(); sides], running: (1..sides).collect() }
    }

    pub fn is_over(&self) -> bool {
        self.running.is_empty()
    }

    /// The sides of the next round. Rounds go forwards or backwards by the sequence of Thue and
    /// Morse, in which neither a drift nor a rhythm favours a side. Candidates also take turns at
    /// running next to the baseline.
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

    pub fn note(&mut self, side: usize, figure: f64) {
        self.figures[side].push(figure);
    }

    pub fn withdraw(&mut self, candidate: usize) {
        self.running.retain(|&other| other != candidate);
    }

    /// After each round: the candidates that now leave, each with its change.
    pub fn settle(&mut self, is_budget_spent: bool) -> Vec<(usize, Change)> {
        let decide = |first, second| self.rule.decide(&self.pairs(first, second), is_budget_spent);
        let Some(leader) = self.leader() else { return Vec::new() };
        let mut leaving: Vec<(usize, Change)> = (self.running.iter().copied())
            .filter(|&candidate| candidate != leader && decide(leader, candidate).is_some())
            .filter_map(|candidate| Some((candidate, decide(BASELINE, candidate)?)))
            .collect();
        if leaving.len() + 1 == self.running.len() {
            leaving.extend(decide(BASELINE, leader).map(|change| (leader, change)));
        }
        leaving.iter().for_each(|&(candidate, _)| self.withdraw(candidate));
        leaving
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
        let mut race = Race::new(Rule { metric, runs: None }, costs.len());
        let mut changes = Vec::new();
        while !race.is_over() {
            let pace = 1.0 + random.f64();
            for side in race.order() {
                race.note(side, costs[side] * pace * (1.0 + 0.04 * random.f64()));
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
    fn company_does_not_raise_a_candidates_rate_of_false_verdicts() {
        let results = (0..250).flat_map(|seed| race(seed, &CPU, &[1.0; 5], 30));
        let alarms = results.filter(|(verdict, _)| *verdict != Verdict::NoMeasurableChange).count();
        assert!(alarms <= 10, "{alarms} of 1000");
    }

    #[test]
    fn every_side_runs_before_every_other_equally_often() {
        let mut race = Race::new(Rule { metric: &CPU, runs: None }, 4);
        let mut before = [[0; 4]; 4];
        for _ in 0..10 {
            let order = race.order();
            for (place, &side) in order.iter().enumerate() {
                order[place + 1..].iter().for_each(|&later| before[side][later] += 1);
                race.note(side, 1.0);
            }
        }
        assert!((0..4).all(|a| (0..4).all(|b| a == b || before[a][b] == 5)), "{before:?}");
    }
}
