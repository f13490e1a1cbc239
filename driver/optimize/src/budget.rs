//! The time that `--tune` may take, and what each step is known to cost.

use pgokit_toolchain::{Recipe, Tuning};
use std::time::{Duration, Instant};

/// A comparison cannot end before this many runs of each side, the untimed one included.
const LEAST_RUNS: u32 = 10;

#[derive(Default)]
pub struct Budget {
    end: Option<Instant>,
    /// The longest of each so far.
    pub build: Duration,
    pub training: Duration,
    pub run: Duration,
}

impl Budget {
    pub fn starting_now(length: Option<Duration>) -> Self {
        Self { end: length.map(|length| Instant::now() + length), ..Self::default() }
    }

    pub fn left(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Whether `candidate` can be built and measured among `sides` builds, and then confirmed.
    pub fn allows(&self, candidate: &Recipe, sides: u32) -> bool {
        let needed = self.cost_of(candidate) * 2 + self.run * LEAST_RUNS * sides + self.to_finish();
        self.left().is_none_or(|left| needed <= left)
    }

    /// One of so many `parts` of the time that measuring may still take.
    pub fn share(&self, parts: u32) -> Option<Duration> {
        self.left().map(|left| left.saturating_sub(self.build + self.to_finish()) / parts)
    }

    fn cost_of(&self, recipe: &Recipe) -> Duration {
        let trains_again =
            [Tuning::SecondRound, Tuning::Bolt].into_iter().filter(|&it| recipe.has(it));
        self.build + (self.build + self.training) * trains_again.count() as u32
    }

    /// Confirming a winner, and then either measuring it against the baseline or building the default again.
    fn to_finish(&self) -> Duration {
        let comparison = self.run * LEAST_RUNS * 2;
        comparison + comparison.max(self.build)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_candidate_needs_room_for_itself_and_for_the_end() {
        let with = |seconds| Budget {
            build: Duration::from_secs(100),
            training: Duration::from_secs(50),
            run: Duration::from_secs(1),
            ..Budget::starting_now(Some(Duration::from_secs(seconds)))
        };
        let (plain, second) = (Recipe::default(), Recipe::of(&[Tuning::SecondRound]));
        assert!(with(350).allows(&plain, 2) && !with(350).allows(&plain, 4));
        assert!(with(650).allows(&second, 2) && !with(630).allows(&second, 2));
        assert_eq!(with(200).share(2), Some(Duration::ZERO));
        assert!(Budget::default().allows(&second, 99));
    }
}
