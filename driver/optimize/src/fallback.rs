//! Finds a build that passes its checks, leaving out only the transforms that make it fail.
//!
//! The likeliest culprit is left out first, which settles most cases with one more build. Otherwise
//! the search starts with none of the suspects, and adds back each one with which the build still
//! passes.

use crate::built::Built;
use crate::checked::{Checked, LeftOut};
use crate::measurement::{Measured, Measurement};
use crate::run::{Run, WithAnyRecipe};
use crate::transcript::Transcript;
use anyhow::{Result, anyhow};
use pgokit_measure::{Emulated, Interrupted};
use pgokit_report::summary;
use pgokit_toolchain::InputProfile;
use pgokit_transforms::recipe::Recipe;
use pgokit_transforms::{Phase, Transform};

const OUTPUT_DIFFERS: &str = "the output differs";

/// What a build is measured against.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub built: &'a Built,
    pub title: &'a str,
    pub may_be_slower: bool,
}

pub struct Attempt {
    pub built: Built,
    pub checked: Checked,
    pub measured: Option<Measured>,
    /// Why the measurement rules it out.
    pub rejection: Option<String>,
}

enum Fault {
    /// The build failed, or the measure command did, although it has worked on the baseline.
    Failure(anyhow::Error),
    /// Training or a check failed, which it may do without the profile too.
    Check(anyhow::Error),
    /// The measurement showed different output, or a slower program.
    Rejected(Box<Attempt>),
}

impl Fault {
    /// The first line of the error, and the last, which names the log.
    fn reason(&self) -> String {
        let text = match self {
            Self::Failure(error) | Self::Check(error) => format!("{error:#}"),
            Self::Rejected(attempt) => attempt.rejection.clone().unwrap_or_default(),
        };
        let mut lines = text.lines();
        let (first, last) = (lines.next(), lines.next_back());
        let log = last.filter(|line| line.starts_with("the whole output"));
        Vec::from_iter(first.into_iter().chain(log)).join("; ")
    }
}

/// The recipe's transforms, with the likeliest cause of a failure first.
pub fn by_suspicion(recipe: &Recipe) -> Vec<Transform> {
    let mut transforms = Vec::from_iter(recipe.transforms());
    transforms.sort_by_key(|transform| match transform.row().phase {
        Phase::ProgramLink | Phase::PostLink => 0,
        Phase::Lto => 1,
        _ => 2,
    });
    transforms
}

impl Run<'_> {
    /// Builds with `recipe`, leaving out as few of the `suspects` as it must, and leaves that build
    /// in place. If the build is wrong or slower even without all of them, a build without the
    /// profile is left in place. That is an error, unless only the measurement showed it: then the
    /// result has a `rejection`.
    pub fn build_with_fallback(
        &mut self,
        profile: &InputProfile,
        recipe: &Recipe,
        suspects: &[Transform],
        reference: Option<Reference>,
    ) -> Result<Attempt> {
        let mut has_tried_plain = false;
        let mut attempt = |run: &mut Self, left_out: &[Transform]| {
            let recipe = recipe.without(|it| left_out.contains(&it));
            let outcome = run.attempt(profile, &recipe, reference)?;
            if let Err(Fault::Check(failure)) = &outcome
                && !std::mem::replace(&mut has_tried_plain, true)
                && run.check_without_profile(failure)?
            {
                return run.attempt(profile, &recipe, reference);
            }
            Ok(outcome)
        };
        let mut fault = match attempt(self, &[])? {
            Ok(sound) => return Ok(sound),
            Err(fault) => fault,
        };
        let first_reason = fault.reason();
        if !suspects.is_empty() {
            self.observer.note(&format!("looking for the cause, since {first_reason}"));
        }
        if let [likeliest, _, ..] = *suspects
            && let Ok(sound) = attempt(self, &[likeliest])?
        {
            self.leave_out(likeliest, first_reason);
            return Ok(sound);
        }
        let mut left_out = suspects.to_vec();
        let mut in_place = None;
        if !suspects.is_empty() {
            match attempt(self, &left_out)? {
                Ok(sound) => in_place = Some(sound),
                Err(of_bare) => fault = of_bare,
            }
        }
        if in_place.is_none() {
            return self.give_up(fault);
        }
        for &suspect in suspects.iter().rev() {
            let others = Vec::from_iter(left_out.iter().copied().filter(|&it| it != suspect));
            if others.is_empty() {
                self.leave_out(suspect, first_reason);
                break;
            }
            in_place = match attempt(self, &others)? {
                Ok(sound) => {
                    left_out = others;
                    Some(sound)
                }
                Err(fault) => {
                    self.leave_out(suspect, fault.reason());
                    None
                }
            };
        }
        match in_place {
            Some(sound) => Ok(sound),
            None => attempt(self, &left_out)?.or_else(|fault| self.give_up(fault)),
        }
    }

    fn leave_out(&mut self, transform: Transform, reason: String) {
        let left_out = LeftOut { transform, reason };
        let (name, reason) = (left_out.name(), &left_out.reason);
        self.observer
            .note(&format!("falling back to a build without {name}, since with it {reason}"));
        self.left_out.push(left_out);
    }

    fn give_up(&mut self, fault: Fault) -> Result<Attempt> {
        self.build_without_profile()?;
        match fault {
            Fault::Rejected(attempt) => Ok(*attempt),
            Fault::Failure(error) => Err(error),
            Fault::Check(error) => Err(error.context(
                "the profile alone breaks the program, so the build in place is one without it; \
                 look for undefined behaviour with -fsanitize=undefined,address",
            )),
        }
    }

    /// Builds, checks and measures one recipe. The outer error is one that no other recipe would
    /// avoid.
    fn attempt(
        &mut self,
        profile: &InputProfile,
        recipe: &Recipe,
        reference: Option<Reference>,
    ) -> Result<Result<Attempt, Fault>> {
        let classify = |error: anyhow::Error, fault: fn(anyhow::Error) -> Fault| {
            let is_fatal = error.is::<Interrupted>() || error.is::<WithAnyRecipe>();
            if is_fatal { Err(error) } else { Ok(Err(fault(error))) }
        };
        let built = match self.build_with(profile, recipe) {
            Ok(built) => built,
            Err(error) => return classify(error, Fault::Failure),
        };
        self.check_summary(&built, profile)?;
        let checked = match self.check(&built) {
            Ok(checked) => checked,
            Err(error) => return classify(error, Fault::Check),
        };
        let mut attempt = Attempt { built, checked, measured: None, rejection: None };
        let Some(reference) = reference else { return Ok(Ok(attempt)) };
        let mut measured = self.measure(reference.title, reference.built, &attempt.built);
        // Noise alone gives a verdict of "slower" once in 200 times, and a transform would be
        // blamed for it. So measure again.
        if !reference.may_be_slower && measured.as_ref().is_ok_and(Measurement::is_slower) {
            measured =
                self.measure("confirming that it is slower", reference.built, &attempt.built);
        }
        let measured = match measured {
            Ok(mut measurement) => {
                measurement.stack = self.stack_growth(reference.built, &attempt.built);
                attempt.rejection = rejection(&measurement, reference);
                Measured::Timed(measurement.into())
            }
            Err(error) => match error.downcast::<Emulated>() {
                Ok(emulated) => {
                    let differs =
                        !emulated.same_output && self.has_repeatable_output(reference.built);
                    attempt.rejection = differs.then(|| OUTPUT_DIFFERS.to_owned());
                    Measured::Emulated(emulated)
                }
                Err(error) => return classify(error, Fault::Failure),
            },
        };
        attempt.measured = Some(measured);
        let is_rejected = attempt.rejection.is_some();
        Ok(if is_rejected { Err(Fault::Rejected(attempt.into())) } else { Ok(attempt) })
    }

    /// Whether the build prints the same in two runs. The measurement does not tell under an
    /// emulator, where each build runs only once.
    fn has_repeatable_output(&mut self, built: &Built) -> bool {
        let twice = self.measure("finding out whether the output is repeatable", built, built);
        twice.is_err_and(|error| error.downcast_ref().is_some_and(|it: &Emulated| it.same_output))
    }

    pub fn check_summary(&self, built: &Built, profile: &InputProfile) -> Result<()> {
        let summary = built.summary.as_ref();
        self.observer.note(&summary.map_or(summary::UNKNOWN.to_owned(), ToString::to_string));
        summary::check(summary, profile.path(), self.config.min_applied)
            .map_err(|it| anyhow!(WithAnyRecipe(it)))
    }
}

fn rejection(measurement: &Measurement, reference: Reference) -> Option<String> {
    let [theirs, ours] = &measurement.outcome.output_files;
    let differs_in_times_only = || {
        std::fs::read(theirs).ok() != std::fs::read(ours).ok()
            && Transcript::read(theirs).ok() == Transcript::read(ours).ok()
    };
    if measurement.output_differs() && !differs_in_times_only() {
        return Some(OUTPUT_DIFFERS.to_owned());
    }
    let is_slower = measurement.is_slower() && !reference.may_be_slower;
    is_slower.then(|| format!("the program is slower than the {} build", reference.built.name))
}
