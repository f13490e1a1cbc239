//! `--tune`: searches among the transforms that help some programs and harm others.
//!
//! Each transform is tried alone on top of the default recipe. All candidates are measured in the
//! same rounds, and clear losers drop out early. Most single gains are too small to detect, so a
//! bundle of the usually helpful transforms is a candidate too.
//!
//! A second race then tries combinations of what seemed to help, alone and on top of the bundle.
//! Gains drift with the machine's load, so the best candidate so far runs again beside them. The
//! best of many measurements overstates its gain, so the winner must be confirmed in fresh runs.

use crate::budget::Budget;
use crate::built::Built;
use crate::report::{Candidate, Report};
use crate::run::Run;
use anyhow::{Result, anyhow};
use pgokit_system::text;
use pgokit_toolchain::{InputProfile, llvm};
use pgokit_transforms::recipe::Recipe;
use pgokit_transforms::{Selection, Transform};
use std::collections::BTreeMap;

type Attempt = (Recipe, Result<Built>);

impl Run<'_> {
    /// Returns the fastest candidate if fresh runs confirm it, and otherwise the recipe of `start`.
    pub fn tune(
        &mut self,
        profile: &InputProfile,
        start: &Built,
        report: &mut Report,
    ) -> Result<Recipe> {
        let base = &start.stage.recipe;
        let options = self.options_for(base);
        let bundle = bundle(base, options.iter().copied());
        let singles = options.iter().map(|&option| base.with(option));
        let without_lto = base.lto().map(|_| base.without(Transform::is_lto));
        let first = [bundle.clone()].into_iter().chain(singles).chain(without_lto);
        let mut attempts = self.build_each(profile, first.collect())?;
        let mut contenders = self.race(start, &attempts, 3)?;
        let mut finalists = self.build_each(profile, combinations(base, &bundle, &contenders))?;
        if !finalists.is_empty() {
            if let Some(leader) = leader(&contenders) {
                contenders.remove(leader);
                finalists.insert(0, attempts.swap_remove(leader));
            }
            report.candidates.append(&mut contenders);
            contenders = self.race(start, &finalists, 2)?;
        }
        let best = leader(&contenders).map(|best| Recipe::of(contenders[best].tuning.clone()));
        report.candidates.append(&mut contenders);
        if let Some(best) = best {
            let best = self.build_with(profile, &best)?;
            self.limit_measuring(Budget::for_confirming);
            let confirming = self.measure(&format!("confirming {}", best.name), start, &best)?;
            let is_confirmed = confirming.is_a_win();
            report.confirmation = Some(confirming);
            if is_confirmed {
                return Ok(best.stage.recipe.clone());
            }
        }
        Ok(base.clone())
    }

    fn options_for(&self, base: &Recipe) -> Vec<Transform> {
        let bolt = llvm::bolt()
            .inspect_err(|missing| self.observer.note(&format!("not tried: {missing}")));
        let is_new = |option: &Transform| match option {
            // For rustc, the default's LTO is already full LTO.
            Transform::FullLto => base.lto().is_some() && self.toolchain.rustc.is_none(),
            _ if option.needs_more_training() && self.config.rerun == Some(false) => false,
            Transform::Bolt => bolt.is_ok(),
            _ => true,
        };
        let rank = |option: Transform| match option.row().selection {
            Selection::Searched { rank, .. } => Some((rank, option)),
            _ => None,
        };
        let ranked = BTreeMap::from_iter(Transform::tunings().filter_map(rank));
        ranked.into_values().filter(is_new).collect()
    }

    /// Builds each recipe that the budget has time for.
    fn build_each(&mut self, profile: &InputProfile, recipes: Vec<Recipe>) -> Result<Vec<Attempt>> {
        let (count, mut builds) = (recipes.len(), Vec::new());
        for (number, recipe) in (1..).zip(recipes) {
            if self.budget.allows(&recipe, builds.len() as u32 + 2) {
                let left =
                    self.budget.left().map(|left| format!(", with {} s left", left.as_secs()));
                self.observer
                    .note(&format!("candidate {number} of {count}{}", left.unwrap_or_default()));
                let built = self.build_with(profile, &recipe);
                builds.push((recipe, built));
                self.signals.check()?;
            }
        }
        if builds.len() < count {
            let skipped = text::counted(count - builds.len(), "candidate");
            self.observer.note(&format!("--budget leaves no time for {skipped}"));
        }
        Ok(builds)
    }

    /// Measures all candidates against `start`, in the remaining time divided by `parts`.
    fn race(&mut self, start: &Built, attempts: &[Attempt], parts: u32) -> Result<Vec<Candidate>> {
        self.limit_measuring(|budget| budget.share(parts));
        let built = Vec::from_iter(attempts.iter().flat_map(|(_, built)| built));
        let mut results = self.measure_each("measuring the candidates", start, &built)?.into_iter();
        let candidate = |(recipe, built): &Attempt| {
            let measured = match built {
                Ok(_) => results.next().expect("each build has a result"),
                Err(failure) => Err(anyhow!("{failure:#}")),
            };
            let tried = Candidate::new(recipe, measured);
            self.observer.note(&tried.to_string());
            tried
        };
        Ok(attempts.iter().map(candidate).collect())
    }
}

/// The index of the candidate with the largest measured gain, if any has one.
fn leader(tried: &[Candidate]) -> Option<usize> {
    let gains = tried.iter().enumerate().filter_map(|(index, it)| Some((index, it.gain()?)));
    gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

/// `base` with those `options` that belong to the bundle.
fn bundle(base: &Recipe, options: impl Iterator<Item = Transform>) -> Recipe {
    let usual = options.filter(|option| {
        matches!(option.row().selection, Selection::Searched { in_bundle: true, .. })
    });
    usual.fold(base.clone(), |recipe, option| recipe.with(option))
}

/// The recipes for the second race: all single changes that seem to help, together. If the whole
/// bundle helps, also those changes on top of the bundle's harmless transforms.
fn combinations(base: &Recipe, whole_bundle: &Recipe, tried: &[Candidate]) -> Vec<Recipe> {
    let has_tried = |it: &Candidate, recipe: &Recipe| Recipe::of(it.tuning.clone()) == *recipe;
    let singles = tried.iter().filter(|it| !has_tried(it, whole_bundle));
    let mut helpful = Vec::from_iter(singles.filter_map(|it| Some((it.gain()?, it))));
    // Of two transforms that exclude each other, the better one is applied later and so wins.
    helpful.sort_by(|a, b| a.0.total_cmp(&b.0));
    let join = |all: Recipe, (_, single): &(f64, &Candidate)| {
        let added = single.tuning.iter().find(|&&option| !base.has(option));
        added.map_or_else(|| all.without(Transform::is_lto), |&option| all.with(option))
    };
    let mut starts = vec![base.clone()];
    if tried.iter().any(|it| has_tried(it, whole_bundle) && it.gain().is_some()) {
        let is_harmless = |option: &Transform| {
            !tried.iter().any(|it| has_tried(it, &base.with(*option)) && it.harms())
        };
        starts.push(bundle(base, whole_bundle.transforms().filter(is_harmless)));
    }
    let mut recipes = Vec::from_iter(starts.into_iter().map(|it| helpful.iter().fold(it, join)));
    recipes.dedup();
    recipes.retain(|recipe| recipe != base && !tried.iter().any(|it| has_tried(it, recipe)));
    recipes
}
