//! When to stop measuring.
//!
//! Whoever looks at the interval after every round, and stops once it looks good, finds changes
//! that are not there. So the rounds at which to look are fixed, and the risk of a false verdict is
//! shared out among them: half for the early looks together, and half for the last one, when the
//! budget is spent. However the measurement ends, the whole risk is then at most [`RISK`].

use crate::metric::{Cost, Metric};
use crate::statistics::Change;

pub const RISK: f64 = 0.01;
/// With fewer rounds, no result can be told from chance.
pub const MIN_RUNS: u32 = 8;
pub const MAX_RUNS: u32 = 1000;

/// The first is the fewest rounds that can reach an early look's share of the risk.
const EARLY_LOOKS: [usize; 10] = [12, 18, 27, 40, 60, 90, 135, 200, 300, 500];
const MIN_AT_LAST_LOOK: usize = 9;
/// An interval this narrow on either side tells a change of 1% from none.
const FINE_PERCENT: f64 = 0.5;
/// A count that repeats this closely, this often, has no noise to speak of.
const STEADY_SPREAD: f64 = 1.0001;
const STEADY_ROUNDS: usize = 3;

pub struct Rule<'a> {
    pub metric: &'a Metric,
    /// Exactly this many rounds, whatever they show.
    pub runs: Option<u32>,
}

impl Rule<'_> {
    /// The result, or `None` to go on. To be asked after each round.
    pub fn decide(&self, rounds: &[[f64; 2]], is_budget_spent: bool) -> Option<Change> {
        let count = rounds.len();
        let look = |risk: f64| Change::of(rounds, risk).widened(self.metric.bias_percent());
        if let Some(runs) = self.runs {
            return (count >= runs as usize).then(|| look(RISK));
        }
        let is_last = count >= MAX_RUNS as usize || is_budget_spent && count >= MIN_AT_LAST_LOOK;
        if is_last || *self.metric == Metric::Cost(Cost::Instructions) && is_steady(rounds) {
            return Some(look(RISK / 2.0));
        }
        let early =
            EARLY_LOOKS.contains(&count).then(|| look(RISK / 2.0 / EARLY_LOOKS.len() as f64));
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
    const ADAPTIVE: Rule = Rule { metric: &CPU, runs: None };

    /// A factor on one run's time.
    type Noise = fn(&mut Rng) -> f64;
    const BELL: Noise = |random| 1.0 + 0.1 * (0..3).map(|_| random.f64()).sum::<f64>();
    const SPIKES: Noise = |random| 1.0 + 0.05 * random.f64() + 3.0 * random.f64().powi(12);
    const TWO_SPEEDS: Noise = |random| random.f64() / 50.0 + if random.bool() { 1.0 } else { 1.6 };
    const QUIET: Noise = |random| 1.0 + 0.01 * random.f64();

    /// Measurements of a true `ratio` on a machine whose speed drifts, each with its rounds.
    fn trials(
        count: u64,
        ratio: f64,
        noise: Noise,
        decide: impl Fn(&[[f64; 2]]) -> Option<Change>,
    ) -> Vec<(Change, usize)> {
        let trial = |seed| {
            let (mut random, mut rounds, mut pace) = (Rng::with_seed(seed), Vec::new(), 1.0);
            loop {
                pace *= 0.9 + 0.2 * random.f64();
                rounds.push([pace * noise(&mut random), ratio * pace * noise(&mut random)]);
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

    fn called(trials: &[(Change, usize)], verdict: Verdict) -> usize {
        trials.iter().filter(|(change, _)| change.verdict(false) == verdict).count()
    }

    fn false_alarms(trials: &[(Change, usize)]) -> usize {
        trials.len() - called(trials, Verdict::NoMeasurableChange)
    }

    #[test]
    fn every_look_has_the_rounds_that_its_risk_needs() {
        let least_risk = |rounds: usize| 2.0 / 2_f64.powi(rounds as i32);
        assert!(least_risk(EARLY_LOOKS[0]) <= RISK / 2.0 / EARLY_LOOKS.len() as f64);
        assert!(least_risk(MIN_AT_LAST_LOOK) <= RISK / 2.0);
        assert!(least_risk(MIN_RUNS as usize) <= RISK);
    }

    #[test]
    fn stopping_early_does_not_raise_the_rate_of_false_verdicts() {
        for noise in [BELL, SPIKES, TWO_SPEEDS] {
            for budget in [9, 45] {
                let alarms = false_alarms(&trials(1000, 1.0, noise, within(budget)));
                assert!(alarms <= 10, "{alarms} of 1000 with a budget of {budget}");
            }
        }
    }

    /// The worst that a rule could do with these looks: stop at any that shows a change.
    #[test]
    fn the_shares_of_the_risk_hold_where_a_look_after_each_round_does_not() {
        let stop_if_called = |rounds: &[[f64; 2]], risk| {
            let change = Change::of(rounds, risk);
            let is_called = change.verdict(false) != Verdict::NoMeasurableChange;
            (is_called || rounds.len() == 30).then_some(change)
        };
        let shared = trials(1000, 1.0, BELL, |rounds| match rounds.len() {
            30 => stop_if_called(rounds, RISK / 2.0),
            count if EARLY_LOOKS.contains(&count) => {
                stop_if_called(rounds, RISK / 2.0 / EARLY_LOOKS.len() as f64)
            }
            _ => None,
        });
        let greedy = trials(1000, 1.0, BELL, |rounds| {
            if rounds.len() < MIN_RUNS as usize { None } else { stop_if_called(rounds, RISK) }
        });
        assert!(false_alarms(&shared) <= 10, "{}", false_alarms(&shared));
        assert!(false_alarms(&greedy) > 20, "{}", false_alarms(&greedy));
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
        assert_eq!(called(&clear, Verdict::Faster), 100);
        assert_eq!(called(&trials(100, 1.01, QUIET, within(1000)), Verdict::Slower), 100);
        let small = trials(20, 1.03, BELL, within(200));
        assert!(small.iter().all(|&(_, rounds)| rounds > 60));
        assert_eq!(called(&small, Verdict::Slower), 20);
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
        assert_eq!(false_alarms(&results), 0);
    }

    #[test]
    fn a_given_number_of_runs_is_kept() {
        let rule = Rule { metric: &CPU, runs: Some(30) };
        let results = trials(1000, 1.0, SPIKES, |rounds| rule.decide(rounds, true));
        assert!(results.iter().all(|&(_, rounds)| rounds == 30) && false_alarms(&results) <= 15);
    }

    #[test]
    fn only_instruction_counts_that_repeat_need_few_rounds() {
        let rule = Rule { metric: &Metric::Cost(Cost::Instructions), runs: None };
        let steady = [[1e9, 1.002e9], [1e9 + 50.0, 1.002e9], [1e9, 1.002e9 - 70.0]];
        assert!(
            rule.decide(&steady[..2], false).is_none() && ADAPTIVE.decide(&steady, false).is_none()
        );
        assert_eq!(rule.decide(&steady, false).unwrap().verdict(false), Verdict::Slower);
        assert!(rule.decide(&[steady[0], steady[1], [1.001e9, 1.003e9]], false).is_none());
    }
}
