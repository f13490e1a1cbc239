//! A recipe that `--tune` has tried, and whether it may win.

use crate::config::NO_TUNING;
use crate::measurement::Measurement;
use anyhow::Result;
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::{Extras, Recipe};
use serde::Serialize;
use std::fmt;

/// A candidate may need this much more memory at its peak, or a tenth more if that is larger.
const SPARE_BYTES: u64 = 16_000_000;

#[derive(Serialize)]
pub struct Candidate {
    pub tuning: Vec<Transform>,
    pub extras: Extras,
    pub measurement: Option<Measurement>,
    /// Why it has no measurement, or cannot win despite it.
    pub failure: Option<String>,
}

impl Candidate {
    pub fn new(recipe: &Recipe, measured: Result<Measurement>) -> Self {
        let failure = match &measured {
            Err(error) => format!("{error:#}").lines().next().map(str::to_owned),
            Ok(it) if needs_too_much(it.baseline_peak_bytes, it.optimized_peak_bytes) => Some(
                format!("{}, but its peak memory grows too much, {}", it.headline(), it.memory()),
            ),
            Ok(_) => None,
        };
        Self {
            tuning: recipe.tuning(),
            extras: recipe.extras(),
            measurement: measured.ok(),
            failure,
        }
    }

    /// The measured gain in percent, if it is positive and the candidate may win. It need not be
    /// significant.
    pub fn gain(&self) -> Option<f64> {
        let measured = self.measurement.as_ref()?;
        let gain = measured.outcome.gain_percent();
        (self.failure.is_none() && measured.is_sound() && gain > 0.0).then_some(gain)
    }

    /// Like [`Self::gain`], but only if it is significant.
    pub fn certain_gain(&self) -> Option<f64> {
        if self.measurement.as_ref()?.is_a_win() { self.gain() } else { None }
    }
}

fn needs_too_much(before: u64, after: u64) -> bool {
    after > before + (before / 10).max(SPARE_BYTES)
}

pub fn names(transforms: impl IntoIterator<Item = Transform>) -> String {
    let names = Vec::from_iter(transforms.into_iter().map(Transform::name));
    if names.is_empty() { NO_TUNING.to_owned() } else { names.join(" + ") }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = self.failure.clone().or(self.measurement.as_ref().map(Measurement::headline));
        let transforms = self.tuning.iter().copied().chain(self.extras.transforms());
        write!(f, "{}: {}", names(transforms), outcome.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_may_grow_by_a_tenth_or_by_16_mb() {
        const MB: u64 = 1_000_000;
        assert!(!needs_too_much(2 * MB, 18 * MB) && needs_too_much(2 * MB, 19 * MB));
        assert!(!needs_too_much(500 * MB, 550 * MB) && needs_too_much(500 * MB, 551 * MB));
    }
}
