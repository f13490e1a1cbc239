//! Compares the speed of single-threaded programs to about 1%, where runs in turn vary by 10%.

use std::fmt;

use pgokit_measure::Change;
use pgokit_measure::statistics::median;
use pgokit_testkit::Cmd;

use crate::process::run_together;

/// The CPU seconds of each command, round by round.
pub struct Timings(pub Vec<Vec<f64>>);

/// Runs all commands together on one core, `rounds` times. They must print the same.
pub fn time_together(commands: &[Cmd], rounds: u32) -> Timings {
    time_rounds(|_| commands.to_vec(), rounds)
}

/// The same, for commands that are prepared anew before each round.
pub fn time_rounds(prepare: impl Fn(usize) -> Vec<Cmd>, rounds: u32) -> Timings {
    let mut seconds = Vec::new();
    for round in 0..rounds as usize {
        let commands = prepare(round);
        seconds.resize(commands.len(), Vec::new());
        // Each takes its turn at being started first.
        let shift = round % commands.len();
        let mut order = commands.clone();
        order.rotate_left(shift);
        let mut runs = run_together(&order);
        runs.rotate_right(shift);
        for (index, run) in runs.iter().enumerate() {
            let (this, first) = (&commands[index], &commands[0]);
            assert_eq!(run.stdout, runs[0].stdout, "`{this}` and `{first}` disagree");
            seconds[index].push(run.cpu_seconds);
        }
    }
    Timings(seconds)
}

impl Timings {
    /// The median CPU time of one command.
    pub fn seconds(&self, command: usize) -> f64 {
        median(&self.0[command])
    }

    /// The time of one command over that of another.
    pub fn ratio(&self, command: usize, base: usize) -> Ratio {
        Ratio::of(&self.0[command], &self.0[base])
    }
}

/// The ratio of paired figures, as `pgokit compare` estimates it. Displays as `0.981 ± 0.004`.
#[derive(Clone, Copy, Debug)]
pub struct Ratio {
    pub value: f64,
    /// Half the width of the 95% confidence interval, which takes six rounds or more.
    pub margin: f64,
}

impl Ratio {
    pub fn of(values: &[f64], bases: &[f64]) -> Self {
        let rounds = Vec::from_iter(bases.iter().zip(values).map(|(&base, &value)| [base, value]));
        let change = Change::of(&rounds, 0.05);
        Self { value: 1.0 + change.percent / 100.0, margin: change.resolution_percent() / 100.0 }
    }

    /// The geometric mean of ratios that were measured independently.
    pub fn mean(ratios: &[Self]) -> Self {
        let count = ratios.len() as f64;
        let value = (ratios.iter().map(|each| each.value.ln()).sum::<f64>() / count).exp();
        let spread = ratios.iter().map(|each| (each.margin / each.value).powi(2)).sum::<f64>();
        Self { value, margin: value * spread.sqrt() / count }
    }

    /// Whether this is at most 1 within the noise: its own margin, and how far the `control`, a
    /// program against a copy of itself, is from 1.
    pub fn no_slower(&self, control: Ratio) -> bool {
        self.value <= 1.0 + self.margin + (control.value - 1.0).abs()
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} ± {:.3}", self.value, self.margin)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_that_both_programs_share_cancels() {
        let ratio = Ratio::of(&[1.1, 2.2, 1.65], &[1.0, 2.0, 1.5]);
        assert_eq!(ratio.to_string(), "1.100 ± 0.000");
        assert!(!ratio.no_slower(Ratio { value: 1.01, margin: 0.01 }));
    }

    #[test]
    fn a_difference_within_the_margin_is_not_slower() {
        let ratio = Ratio::of(&[1.03, 0.99, 1.02, 1.0, 1.01, 1.01], &[1.0; 6]);
        assert_eq!(ratio.to_string(), "1.010 ± 0.020");
        assert!(ratio.no_slower(Ratio { value: 1.0, margin: 0.0 }));
    }

    #[test]
    #[should_panic(expected = "disagree")]
    fn programs_that_print_different_things_are_not_compared() {
        time_together(&[Cmd::sh("echo 1"), Cmd::sh("echo 2")], 2);
    }
}
