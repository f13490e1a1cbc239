//! Estimates the change between two sides, with a confidence interval.
//!
//! Each round gives one measurement of both sides, and so one log ratio. The estimate is the
//! Hodges-Lehmann estimator, the median of all pairwise means (Walsh averages) of those log ratios.
//! The interval comes from inverting the Wilcoxon signed-rank test. Neither assumes a normal
//! distribution, and both are robust to a few outliers.

use serde::Serialize;

/// With more rounds than this, the normal approximation replaces the exact distribution of the rank
/// sum. It errs towards wider intervals.
const MAX_EXACT_ROUNDS: usize = 100;

/// An estimated change and its confidence interval, in percent of the first side's value.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Change {
    pub percent: f64,
    pub low_percent: f64,
    pub high_percent: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Faster,
    Slower,
    NoMeasurableChange,
}

impl Change {
    /// The interval misses the true change with a probability of at most `alpha`, if there are
    /// enough rounds: `n` rounds support an `alpha` as low as `2 / 2^n`. With too few rounds, the
    /// interval is the whole range of the observed ratios.
    pub fn of(rounds: &[[f64; 2]], alpha: f64) -> Self {
        let ratios: Vec<f64> =
            rounds.iter().map(|[first, second]| second.ln() - first.ln()).collect();
        let indexed = ratios.iter().enumerate();
        let pairs = indexed.flat_map(|(i, a)| ratios[i..].iter().map(move |b| a.midpoint(*b)));
        let mut means: Vec<f64> = pairs.collect();
        let (last, outside) = (means.len() - 1, critical_rank(rounds.len(), alpha));
        let mut at = |rank: usize| *means.select_nth_unstable_by(rank, f64::total_cmp).1;
        let percent = |log_ratio: f64| 100.0 * log_ratio.exp_m1();
        Self {
            percent: percent(at(last / 2).midpoint(at(last.div_ceil(2)))),
            low_percent: percent(at(outside)),
            high_percent: percent(at(last - outside)),
        }
    }

    #[must_use]
    pub(crate) fn widened(self, percent: f64) -> Self {
        Self {
            low_percent: self.low_percent - percent,
            high_percent: self.high_percent + percent,
            ..self
        }
    }

    /// Half the width of the interval. A smaller change than this cannot be detected.
    pub fn resolution_percent(self) -> f64 {
        (self.high_percent - self.low_percent) / 2.0
    }

    pub(crate) fn verdict(self, higher_is_better: bool) -> Verdict {
        if self.low_percent <= 0.0 && self.high_percent >= 0.0 {
            Verdict::NoMeasurableChange
        } else if (self.percent > 0.0) == higher_is_better {
            Verdict::Faster
        } else {
            Verdict::Slower
        }
    }
}

/// `values` must not be empty.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// The critical value of the two-sided signed-rank test: the largest rank sum whose cumulative
/// probability under the null hypothesis is at most `alpha / 2`.
fn critical_rank(rounds: usize, alpha: f64) -> usize {
    let middle = rounds * (rounds + 1) / 4;
    if rounds > MAX_EXACT_ROUNDS {
        let deviation = ((rounds * (rounds + 1) * (2 * rounds + 1)) as f64 / 24.0).sqrt();
        let both_tails = |sum: usize| {
            libm::erfc(((middle - sum) as f64 - 0.5) / deviation / std::f64::consts::SQRT_2)
        };
        return (0..middle).rev().find(|&sum| both_tails(sum) <= alpha).unwrap_or(0);
    }
    let mut distribution = vec![0.0; middle + 1];
    distribution[0] = 1.0;
    for rank in 1..=rounds {
        for sum in (0..distribution.len()).rev() {
            distribution[sum] = (distribution[sum]
                + sum.checked_sub(rank).map_or(0.0, |rest| distribution[rest]))
                / 2.0;
        }
    }
    let totals = distribution.iter().scan(0.0, |total, probability| {
        *total += probability;
        Some(*total)
    });
    totals.take_while(|&total| total <= alpha / 2.0).count().saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_those_of_the_published_table() {
        assert_eq!([8, 10, 20, 30, 50].map(|n| critical_rank(n, 0.01)), [0, 3, 37, 109, 373]);
        assert_eq!([6, 10, 20, 30, 50].map(|n| critical_rank(n, 0.05)), [0, 8, 52, 137, 434]);
    }

    #[test]
    fn the_normal_curve_takes_over_smoothly() {
        for alpha in [0.01, 0.0005] {
            let [a, b, c] = [99, 100, 101].map(|rounds| critical_rank(rounds, alpha));
            let expected = b + (b - a);
            assert!((expected - expected / 100 - 1..=expected + 1).contains(&c), "{a}, {b}, {c}");
        }
    }

    #[test]
    fn shared_noise_cancels_and_a_disturbed_round_does_not_count() {
        let mut rounds = Vec::from_iter((1..20).map(|time| [time as f64, time as f64 * 1.1]));
        rounds.push([1.0, 50.0]);
        let change = Change::of(&rounds, 0.01);
        assert!((change.percent - 10.0).abs() < 1e-9 && change.resolution_percent() < 1e-9);
        assert_eq!(change.verdict(false), Verdict::Slower);
        assert_eq!(change.verdict(true), Verdict::Faster);
        assert_eq!(change.widened(11.0).verdict(false), Verdict::NoMeasurableChange);
    }
}
