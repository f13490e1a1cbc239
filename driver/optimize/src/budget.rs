//! Divides the time that `--tune` may take, using what each step has cost so far.

use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use std::time::{Duration, Instant};

/// A comparison cannot end before this many runs of each side, the untimed one included.
const MIN_RUNS: u32 = 10;
/// On a noisy machine, it takes about this many to see a gain of 2%.
const USEFUL_RUNS: u32 = 200;

const RACE_PER_SIDE: Duration = Duration::from_secs(6);

#[derive(Clone, Copy, Default)]
pub struct Budget {
    end: Option<Instant>,
    /// The longest time that each step has taken so far.
    pub build: Duration,
    pub training: Duration,
    pub run: Duration,
    pub checking: Duration,
    /// These three are `None`, and estimated, until they have been done once.
    pub link: Option<Duration>,
    pub cspgo_build: Option<Duration>,
    pub bolt_training: Option<Duration>,
    /// While this is false, a link is enough to put any candidate, or the default, back in place.
    pub has_compiled_a_candidate: bool,
    pub is_building_a_candidate: bool,
}

impl Budget {
    pub fn starting_now(length: Option<Duration>) -> Self {
        Self { end: length.map(|length| Instant::now() + length), ..Self::default() }
    }

    pub fn left(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Whether `candidate` can be built and measured among `sides` builds, and a winner confirmed.
    /// `only_links` says that the objects in place fit it.
    pub fn allows(&self, candidate: &Recipe, only_links: bool, sides: u32) -> bool {
        let has_compiled_a_candidate = self.has_compiled_a_candidate || !only_links;
        let time_to_finish = Self { has_compiled_a_candidate, ..*self }.time_to_finish();
        let needed = self.cost_of(candidate, only_links) + self.comparison(sides) + time_to_finish;
        self.left().is_none_or(|left| needed <= left)
    }

    /// The time after which a candidate's build or training is stopped. The estimates cannot be relied on: with full LTO, a
    /// candidate may take five times as long as the default. The other builds are needed in any case.
    pub fn for_a_step(&self) -> Option<Duration> {
        let spare = self.left()?.saturating_sub(self.time_to_finish());
        self.is_building_a_candidate.then_some(spare)
    }

    /// The time that one measurement may take: one of `parts` equal shares of what is left after
    /// reserving the time to finish.
    pub fn share(&self, parts: u32) -> Option<Duration> {
        self.left().map(|left| {
            let spare = left.saturating_sub(self.time_to_finish());
            (spare / parts).max(self.comparison(2).min(spare))
        })
    }

    /// The time for a race of `sides` builds. It need not separate close contenders, since either will
    /// do, so it takes no longer than a build unless builds are quick.
    pub fn for_a_race(&self, sides: u32, parts: u32) -> Duration {
        let enough = self.build.max(RACE_PER_SIDE * sides);
        self.share(parts).map_or(enough, |share| share.min(enough))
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

    fn cost_of(&self, recipe: &Recipe, only_links: bool) -> Duration {
        let step = |transform, cost| if recipe.has(transform) { cost } else { Duration::ZERO };
        // The instrumented build of CSPGO is slow, since it optimizes code that is full of
        // counters.
        let instrumented = self.cspgo_build.unwrap_or(self.build * 3 / 2);
        let compiling = self.build + step(Transform::Cspgo, instrumented + self.training);
        // BOLT needs an instrumented link of its own, which trains more slowly than ours.
        let bolt = self.link() + self.bolt_training.unwrap_or(self.training * 2);
        step(Transform::Bolt, bolt) + if only_links { self.link() } else { compiling }
    }

    /// A link includes the backends of LTO, which take about a third of a build.
    fn link(&self) -> Duration {
        self.link.unwrap_or(self.build / 3)
    }

    fn rebuild(&self) -> Duration {
        if self.has_compiled_a_candidate { self.build } else { self.link() }
    }

    /// The time to reserve for comparing `sides` builds. Candidates are useless without enough runs
    /// to tell them apart, but beyond the minimum number of runs this reserves at most a quarter
    /// of a build.
    fn comparison(&self, sides: u32) -> Duration {
        let round = self.run * sides;
        (round * USEFUL_RUNS).min(self.build / 4).max(round * MIN_RUNS)
    }

    /// The time to rebuild the winner (its counts are kept), to confirm it, and for the last step.
    fn time_to_finish(&self) -> Duration {
        self.rebuild() + self.comparison(2) + self.last_step()
    }

    /// The time to measure the winner against the baseline or to rebuild the default, and then to
    /// check the result.
    fn last_step(&self) -> Duration {
        self.comparison(2).max(self.rebuild()) + self.checking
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
        assert!(with(425).allows(&plain, false, 2) && !with(415).allows(&plain, false, 2));
        assert!(with(585).allows(&cspgo, false, 2) && !with(575).allows(&cspgo, false, 2));
        assert!(Budget { checking: Duration::ZERO, ..with(355) }.allows(&plain, false, 2));
        assert_eq!(with(150).share(2), Some(Duration::ZERO));
        assert!(Budget::default().allows(&cspgo, false, 99));
    }

    #[test]
    fn a_link_fits_where_a_compile_does_not() {
        let plain = Recipe::default();
        assert!(with(225).allows(&plain, true, 2) && !with(215).allows(&plain, true, 2));
        assert!(!Budget { has_compiled_a_candidate: true, ..with(350) }.allows(&plain, true, 2));
    }

    #[test]
    fn what_a_step_took_replaces_its_estimate() {
        let both = Recipe::of([Transform::Cspgo, Transform::Bolt]);
        let known = |seconds| Budget {
            link: Some(Duration::from_secs(5)),
            cspgo_build: Some(Duration::from_secs(120)),
            bolt_training: Some(Duration::from_secs(15)),
            ..with(seconds)
        };
        assert!(!with(625).allows(&both, false, 2));
        assert!(known(575).allows(&both, false, 2) && !known(565).allows(&both, false, 2));
    }

    #[test]
    fn the_last_candidate_that_fits_leaves_time_to_race_and_to_confirm() {
        let plain = Recipe::default();
        let at_start = (1..).find(|&seconds| with(seconds).allows(&plain, false, 2)).unwrap();
        let after = |spent| Budget { has_compiled_a_candidate: true, ..with(at_start - spent) };
        let racing = after(100).share(2).unwrap().as_secs();
        let confirming = after(100 + racing + 100).for_confirming().unwrap().as_secs();
        assert!(racing >= 24 && confirming >= 24, "{racing} {confirming}");
    }
}
