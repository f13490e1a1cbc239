//! Tells a change in time from noise.
//!
//! Each round times both builds. The estimate is the median of all pairwise means of the rounds'
//! log ratios (Hodges and Lehmann), and the interval is the one that Wilcoxon's signed-rank test
//! gives. Neither assumes a normal distribution, and a few disturbed rounds do not move them.

use serde::Serialize;

pub const CONFIDENCE: f64 = 0.99;

/// Percentages of the first build's time; negative is faster.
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
    /// `rounds` has the seconds of both builds, at least [`crate::config::FEWEST_RUNS`] times.
    pub fn of(rounds: &[[f64; 2]]) -> Self {
        let ratios: Vec<f64> = rounds.iter().map(|[before, after]| (after / before).ln()).collect();
        let pairs = ratios
            .iter()
            .enumerate()
            .flat_map(|(index, a)| ratios[index..].iter().map(move |b| (a + b) / 2.0));
        let mut means: Vec<f64> = pairs.collect();
        let middle = median(&mut means);
        let outside = critical_rank(rounds.len());
        let percent = |log_ratio: f64| 100.0 * log_ratio.exp_m1();
        Self {
            percent: percent(middle),
            low_percent: percent(means[outside]),
            high_percent: percent(means[means.len() - 1 - outside]),
        }
    }

    pub fn verdict(self) -> Verdict {
        match self {
            Self { high_percent: ..0.0, .. } => Verdict::Faster,
            Self { low_percent, .. } if low_percent > 0.0 => Verdict::Slower,
            _ => Verdict::NoMeasurableChange,
        }
    }
}

/// Sorts `values`, which are not empty.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// The largest sum of ranks that chance alone stays at or below too rarely.
fn critical_rank(rounds: usize) -> usize {
    let mut chances = vec![0.0; rounds * (rounds + 1) / 4 + 1];
    chances[0] = 1.0;
    for rank in 1..=rounds {
        for sum in (0..chances.len()).rev() {
            chances[sum] =
                (chances[sum] + sum.checked_sub(rank).map_or(0.0, |rest| chances[rest])) / 2.0;
        }
    }
    let totals = chances.iter().scan(0.0, |total, chance| {
        *total += chance;
        Some(*total)
    });
    totals.take_while(|&total| total <= (1.0 - CONFIDENCE) / 2.0).count().saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_those_of_the_published_table() {
        assert_eq!([8, 10, 20, 30, 50].map(critical_rank), [0, 3, 37, 109, 373]);
    }

    #[test]
    fn noise_is_rarely_a_change_and_a_real_change_is_found() {
        let mut seed = 1_u64;
        let mut noisy = |time: f64| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            time * (1.0 + 0.3 * ((seed >> 11) as f64 / (1_u64 << 53) as f64).powi(4))
        };
        let mut called = |ratio: f64, verdict| {
            let trial = |_: &u32| {
                Change::of(&Vec::from_iter((0..30).map(|_| [noisy(1.0), noisy(ratio)]))).verdict()
                    == verdict
            };
            (0..1000).filter(trial).count()
        };
        assert!(called(1.0, Verdict::NoMeasurableChange) >= 980);
        assert!(called(0.88, Verdict::Faster) >= 980);
        assert!(called(1.14, Verdict::Slower) >= 980);
    }
}
