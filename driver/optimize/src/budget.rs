//! Divides the time that `--tune` may take, using what each step has cost so far.

use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use std::time::{Duration, Instant};

/// A comparison cannot end before this many runs of each side, the untimed one included.
const MIN_RUNS: u32 = 10;
/// On a noisy machine, it takes about this many to see a gain of 2%.
const USEFUL_RUNS: u32 = 200;

#[derive(Default)]
pub struct Budget {
    end: Option<Instant>,
    /// The longest time that each step has taken so far.
    pub build: Duration,
    pub training: Duration,
    pub run: Duration,
    pub checking: Duration,
    /// These two are `None`, and estimated, until they have been done once.
    pub cspgo_build: Option<Duration>,
    pub bolt: Option<Duration>,
}

impl Budget {
    pub fn starting_now(length: Option<Duration>) -> Self {
        Self { end: length.map(|length| Instant::now() + length), ..Self::default() }
    }

    pub fn left(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Whether `candidate` can be built and measured among `sides` builds, and a winner confirmed.
    pub fn allows(&self, candidate: &Recipe, sides: u32) -> bool {
        let needed = self.cost_of(candidate) + self.comparison(sides) + self.to_finish();
        self.left().is_none_or(|left| needed <= left)
    }

    /// The time that one measurement may take: one of `parts` equal shares of what is left after
    /// reserving the time to finish.
    pub fn share(&self, parts: u32) -> Option<Duration> {
        self.left().map(|left| {
            let spare = left.saturating_sub(self.to_finish());
            (spare / parts).max(self.comparison(2).min(spare))
        })
    }

    /// The time for confirming the winner. It is already built, so only the last step follows.
    pub fn for_confirming(&self) -> Option<Duration> {
        self.left().map(|left| left.saturating_sub(self.last_step()).min(left / 2))
    }

    /// The time for measuring the final build. The other half is kept for the report and any
    /// extras.
    pub fn for_the_result(&self) -> Option<Duration> {
        self.left().map(|left| left / 2)
    }

    fn cost_of(&self, recipe: &Recipe) -> Duration {
        let step = |transform, cost| if recipe.has(transform) { cost } else { Duration::ZERO };
        // The instrumented build of CSPGO is slow, since it optimizes code that is full of
        // counters.
        let instrumented = self.cspgo_build.unwrap_or(self.build * 2);
        let cspgo = step(Transform::Cspgo, instrumented + self.training);
        self.build + cspgo + step(Transform::Bolt, self.bolt())
    }

    /// BOLT needs an instrumented build of its own, which trains more slowly than ours.
    fn bolt(&self) -> Duration {
        self.bolt.unwrap_or(self.build + self.training * 2)
    }

    /// The time to reserve for comparing `sides` builds. Candidates are useless without enough runs
    /// to tell them apart, but beyond the minimum number of runs this reserves at most the time of
    /// one build.
    fn comparison(&self, sides: u32) -> Duration {
        let round = self.run * sides;
        (round * USEFUL_RUNS).min(self.build).max(round * MIN_RUNS)
    }

    /// The time to rebuild the winner (its counts are kept), to confirm it, and for the last step.
    fn to_finish(&self) -> Duration {
        self.build + self.comparison(2) + self.last_step()
    }

    /// The time to measure the winner against the baseline or to rebuild the default, and then to
    /// check the result.
    fn last_step(&self) -> Duration {
        self.comparison(2).max(self.build) + self.checking
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(seconds: u64) -> Budget {
        Budget {
            build: Duration::from_secs(100),
            training: Duration::from_secs(10),
            run: Duration::from_millis(100),
            checking: Duration::from_secs(70),
            ..Budget::starting_now(Some(Duration::from_secs(seconds)))
        }
    }

    #[test]
    fn a_candidate_needs_room_for_itself_and_for_the_end() {
        let (plain, cspgo) = (Recipe::default(), Recipe::of([Transform::Cspgo]));
        assert!(with(460).allows(&plain, 2) && !with(460).allows(&plain, 4));
        assert!(with(670).allows(&cspgo, 2) && !with(650).allows(&cspgo, 2));
        assert!(Budget { checking: Duration::ZERO, ..with(460) }.allows(&plain, 4));
        assert_eq!(with(300).share(2), Some(Duration::ZERO));
        assert!(Budget::default().allows(&cspgo, 99));
    }

    #[test]
    fn what_a_step_took_replaces_its_estimate() {
        let both = Recipe::of([Transform::Cspgo, Transform::Bolt]);
        let known = |seconds| Budget {
            cspgo_build: Some(Duration::from_secs(120)),
            bolt: Some(Duration::from_secs(20)),
            ..with(seconds)
        };
        assert!(!with(770).allows(&both, 2));
        assert!(known(610).allows(&both, 2) && !known(590).allows(&both, 2));
    }

    #[test]
    fn the_last_candidate_that_fits_leaves_time_to_race_and_to_confirm() {
        let plain = Recipe::default();
        let at_start = (1..).find(|&seconds| with(seconds).allows(&plain, 2)).unwrap();
        let racing = with(at_start - 100).share(3).unwrap().as_secs();
        let confirming = with(at_start - 100 - racing - 100).for_confirming().unwrap().as_secs();
        assert!(racing >= 39 && confirming >= 39, "{racing} {confirming}");
    }
}
