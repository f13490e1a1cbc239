//! Decides when to stop measuring, as a group sequential test.
//!
//! Checking the confidence interval after every round, and stopping as soon as it excludes zero,
//! would inflate the false positive rate. So the interval is checked only after fixed numbers of
//! rounds ("looks"), and the significance level is split between them by a Bonferroni correction:
//! half for all the early looks together, and half for the last look, when the time budget is
//! spent. However the measurement ends, the false positive rate is then at most [`ALPHA`].

use crate::metric::{Cost, Metric};
use crate::statistics::Change;

/// The significance level of a whole comparison.
pub const ALPHA: f64 = 0.01;
/// With fewer rounds, no result can be significant.
pub const MIN_RUNS: u32 = 8;
pub const MAX_RUNS: u32 = 1000;

/// The numbers of rounds at which the measurement may stop early. The first is the smallest that
/// can be significant at an early look's share of [`ALPHA`].
const EARLY_LOOKS: [usize; 10] = [12, 18, 27, 40, 60, 90, 135, 200, 300, 500];
const MIN_AT_LAST_LOOK: usize = 9;
/// An interval with this half-width can distinguish a change of 1% from no change.
const FINE_PERCENT: f64 = 0.5;
/// Instruction counts are treated as noise-free if the ratio of maximum to minimum is at most this
/// after `STEADY_ROUNDS` rounds.
const STEADY_SPREAD: f64 = 1.0001;
const STEADY_ROUNDS: usize = 3;

pub struct StoppingRule<'a> {
    pub metric: &'a Metric,
    /// Exactly this many rounds, whatever they show.
    pub runs: Option<u32>,
}

impl StoppingRule<'_> {
    /// Called after each round. Returns the result, or `None` if more rounds are needed.
    pub fn decide(&self, rounds: &[[f64; 2]], is_budget_spent: bool) -> Option<Change> {
        let count = rounds.len();
        let look = |alpha: f64| Change::of(rounds, alpha).widened(self.metric.bias_percent());
        if let Some(runs) = self.runs {
            return (count >= runs as usize).then(|| look(ALPHA));
        }
        let is_last = count >= MAX_RUNS as usize || is_budget_spent && count >= MIN_AT_LAST_LOOK;
        if is_last || *self.metric == Metric::Cost(Cost::Instructions) && is_steady(rounds) {
            return Some(look(ALPHA / 2.0));
        }
        let early =
            EARLY_LOOKS.contains(&count).then(|| look(ALPHA / 2.0 / EARLY_LOOKS.len() as f64));
        early.filter(is_clear)
    }
}

/// Whether a change is known to within a third of itself, or is known to be tiny.
fn is_clear(change: &Change) -> bool {
    change.resolution_percent() <= FINE_PERCENT.max(change.percent.abs() / 3.0)
}

fn is_steady(rounds: &[[f64; 2]]) -> bool {
    let spread = |side: usize| {
        let figures = || rounds.iter().map(move |round| round[side]);
        figures().fold(0.0, f64::max) / figures().fold(f64::INFINITY, f64::min)
    };
    rounds.len() >= STEADY_ROUNDS && spread(0).max(spread(1)) <= STEADY_SPREAD
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::Verdict;
    use fastrand::Rng;

    const CPU: Metric = Metric::Cost(Cost::Cpu);
    const ADAPTIVE: StoppingRule = StoppingRule { metric: &CPU, runs: None };

    /// A factor on one run's time.
    type Noise = fn(&mut Rng) -> f64;
    const BELL: Noise = |random| 1.0 + 0.1 * (0..3).map(|_| random.f64()).sum::<f64>();
    const SPIKES: Noise = |random| 1.0 + 0.05 * random.f64() + 3.0 * random.f64().powi(12);
    const TWO_SPEEDS: Noise = |random| random.f64() / 50.0 + if random.bool() { 1.0 } else { 1.6 };
    const QUIET: Noise = |random| 1.0 + 0.01 * random.f64();

    /// Simulates comparisons with a true `ratio` on a machine whose speed drifts. Returns the
    /// result of each, and the number of rounds that it took.
    fn trials(
        count: u64,
        ratio: f64,
        noise: Noise,
        decide: impl Fn(&[[f64; 2]]) -> Option<Change>,
    ) -> Vec<(Change, usize)> {
        let trial = |seed| {
            let (mut random, mut rounds, mut drift) = (Rng::with_seed(seed), Vec::new(), 1.0);
            loop {
                drift *= 0.9 + 0.2 * random.f64();
                rounds.push([drift * noise(&mut random), ratio * drift * noise(&mut random)]);
                if let Some(change) = decide(&rounds) {
                    return (change, rounds.len());
                }
            }
        };
        (0..count).map(trial).collect()
    }

    fn within(budget: usize) -> impl Fn(&[[f64; 2]]) -> Option<Change> {
        move |rounds| ADAPTIVE.decide(rounds, rounds.len() >= budget)
    }

    fn count_verdicts(trials: &[(Change, usize)], verdict: Verdict) -> usize {
        trials.iter().filter(|(change, _)| change.verdict(false) == verdict).count()
    }

    fn false_positives(trials: &[(Change, usize)]) -> usize {
        trials.len() - count_verdicts(trials, Verdict::NoMeasurableChange)
    }

    #[test]
    fn every_look_has_enough_rounds_for_its_alpha() {
        let min_alpha = |rounds: usize| 2.0 / 2_f64.powi(rounds as i32);
        assert!(min_alpha(EARLY_LOOKS[0]) <= ALPHA / 2.0 / EARLY_LOOKS.len() as f64);
        assert!(min_alpha(MIN_AT_LAST_LOOK) <= ALPHA / 2.0);
        assert!(min_alpha(MIN_RUNS as usize) <= ALPHA);
    }

    #[test]
    fn stopping_early_does_not_raise_the_rate_of_false_verdicts() {
        for noise in [BELL, SPIKES, TWO_SPEEDS] {
            for budget in [9, 45] {
                let alarms = false_positives(&trials(1000, 1.0, noise, within(budget)));
                assert!(alarms <= 10, "{alarms} of 1000 with a budget of {budget}");
            }
        }
    }

    /// The worst that a rule could do with these looks: stop at any that shows a change.
    #[test]
    fn split_alpha_bounds_false_positives_unlike_a_look_after_each_round() {
        let stop_if_significant = |rounds: &[[f64; 2]], alpha| {
            let change = Change::of(rounds, alpha);
            let is_significant = change.verdict(false) != Verdict::NoMeasurableChange;
            (is_significant || rounds.len() == 30).then_some(change)
        };
        let shared = trials(1000, 1.0, BELL, |rounds| match rounds.len() {
            30 => stop_if_significant(rounds, ALPHA / 2.0),
            count if EARLY_LOOKS.contains(&count) => {
                stop_if_significant(rounds, ALPHA / 2.0 / EARLY_LOOKS.len() as f64)
            }
            _ => None,
        });
        let greedy = trials(1000, 1.0, BELL, |rounds| {
            if rounds.len() < MIN_RUNS as usize { None } else { stop_if_significant(rounds, ALPHA) }
        });
        assert!(false_positives(&shared) <= 10, "{}", false_positives(&shared));
        assert!(false_positives(&greedy) > 20, "{}", false_positives(&greedy));
    }

    #[test]
    fn the_interval_holds_the_truth_wherever_the_measurement_stops() {
        for (ratio, noise) in [(1.2, BELL), (0.8, SPIKES), (1.01, QUIET)] {
            let truth = 100.0 * (ratio - 1.0);
            let results = trials(500, ratio, noise, within(45));
            let misses = results
                .iter()
                .filter(|(change, _)| !(change.low_percent..=change.high_percent).contains(&truth));
            assert!(misses.count() <= 5, "{ratio}");
        }
    }

    #[test]
    fn a_clear_change_stops_early_and_a_small_one_takes_more_rounds() {
        let clear = trials(100, 0.9, QUIET, within(1000));
        assert!(clear.iter().all(|&(_, rounds)| rounds == EARLY_LOOKS[0]));
        assert_eq!(count_verdicts(&clear, Verdict::Faster), 100);
        assert_eq!(count_verdicts(&trials(100, 1.01, QUIET, within(1000)), Verdict::Slower), 100);
        let small = trials(20, 1.03, BELL, within(200));
        assert!(small.iter().all(|&(_, rounds)| rounds > 60));
        assert_eq!(count_verdicts(&small, Verdict::Slower), 20);
    }

    #[test]
    fn equal_sides_stop_once_one_percent_is_ruled_out() {
        for (change, rounds) in trials(100, 1.0, QUIET, within(1000)) {
            assert!(rounds <= 90 && change.low_percent > -1.0 && change.high_percent < 1.0);
        }
    }

    #[test]
    fn the_bias_between_copies_is_no_change_however_steady() {
        let results = trials(20, 1.002, |_| 1.0, within(1000));
        assert_eq!(false_positives(&results), 0);
    }

    #[test]
    fn a_given_number_of_runs_is_kept() {
        let rule = StoppingRule { metric: &CPU, runs: Some(30) };
        let results = trials(1000, 1.0, SPIKES, |rounds| rule.decide(rounds, true));
        assert!(results.iter().all(|&(_, rounds)| rounds == 30) && false_positives(&results) <= 15);
    }

    #[test]
    fn only_instruction_counts_that_repeat_need_few_rounds() {
        let rule = StoppingRule { metric: &Metric::Cost(Cost::Instructions), runs: None };
        let steady = [[1e9, 1.002e9], [1e9 + 50.0, 1.002e9], [1e9, 1.002e9 - 70.0]];
        assert!(
            rule.decide(&steady[..2], false).is_none() && ADAPTIVE.decide(&steady, false).is_none()
        );
        assert_eq!(rule.decide(&steady, false).unwrap().verdict(false), Verdict::Slower);
        assert!(rule.decide(&[steady[0], steady[1], [1.001e9, 1.003e9]], false).is_none());
    }
}
