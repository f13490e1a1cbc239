//! `--tune`: searches among the transforms that help some programs and harm others.
//!
//! There are two races. In each, all candidates are measured in the same rounds, and clear losers drop
//! out early. The first chooses the allocator, whose gain is large and does not depend on the rest. The
//! second is on top of its winner. Most single transforms gain too little to detect, so its candidates
//! are mostly bundles. The best of many measurements overstates its gain, so that winner must be
//! confirmed in fresh runs.
//!
//! A candidate that differs from the one before it only in its link is not compiled again.

use crate::budget::Budget;
use crate::built::Built;
use crate::candidate::Candidate;
use crate::report::Report;
use crate::run::Run;
use anyhow::{Result, anyhow};
use pgokit_system::text;
use pgokit_toolchain::{InputProfile, llvm};
use pgokit_transforms::recipe::{Allocator, Recipe};
use pgokit_transforms::{Selection, Transform};

/// The allocator is tried if at least this percentage of training's work seems to be allocation.
const MIN_ALLOCATOR_PERCENT: f64 = 1.0;

type Attempt = (Recipe, Result<Built>);

impl Run<'_> {
    /// Returns the fastest recipe that the measurements bear out, which may be that of `start`.
    pub fn tune(
        &mut self,
        profile: &InputProfile,
        start: &Built,
        report: &mut Report,
    ) -> Result<Recipe> {
        let with_allocator = self.choose_allocator(profile, start, report)?;
        let base = with_allocator.as_ref().unwrap_or(start);
        let recipes = self.candidates(&base.stage.recipe);
        let attempts = self.build_each(profile, recipes, report)?;
        let mut tried = self.race(base, &attempts, 2)?;
        let best = leader(&tried, Candidate::gain);
        report.candidates.append(&mut tried);
        if let Some(best) = best {
            let best = self.build_with(profile, &attempts[best].0)?;
            self.limit_measuring(Budget::for_confirming);
            let confirming = self.measure(&format!("confirming {}", best.name), base, &best)?;
            if report.confirmation.insert(confirming).is_a_win() {
                return Ok(best.stage.recipe);
            }
        }
        Ok(base.stage.recipe.clone())
    }

    /// The build with the allocator, if that is clearly faster and needs little more memory.
    fn choose_allocator(
        &mut self,
        profile: &InputProfile,
        start: &Built,
        report: &mut Report,
    ) -> Result<Option<Built>> {
        let is_worth_trying = match self.config.allocator {
            Some(allocator) => allocator == Allocator::Mimalloc,
            None => start.estimates.allocator_percent >= MIN_ALLOCATOR_PERCENT,
        };
        if !is_worth_trying {
            return Ok(None);
        }
        let small_pages = start.stage.recipe.with(Transform::Mimalloc);
        let recipes = vec![small_pages.with(Transform::HugeHeap), small_pages];
        let mut attempts = self.build_each(profile, recipes, report)?;
        let mut tried = self.race(start, &attempts, 6)?;
        let best = leader(&tried, Candidate::certain_gain);
        report.allocator_measurement = best.and_then(|best| tried[best].measurement.clone());
        report.candidates.append(&mut tried);
        best.map(|best| attempts.swap_remove(best).1).transpose()
    }

    /// The recipes of the second race. The budget may cut off the last ones.
    fn candidates(&self, base: &Recipe) -> Vec<Recipe> {
        let may_train = self.config.rerun != Some(false) && !self.config.samples();
        let bolt = llvm::bolt()
            .inspect_err(|missing| self.observer.note(&format!("not tried: {missing}")));
        let is_possible = |option: &Transform| match option {
            // For rustc, the default's LTO is already full LTO.
            Transform::FullLto => base.lto().is_some() && self.toolchain.rustc.is_none(),
            Transform::Bolt => may_train && bolt.is_ok(),
            Transform::Cspgo => may_train,
            _ => true,
        };
        let with = |options: &[Transform]| {
            options.iter().copied().filter(is_possible).fold(base.clone(), |all, it| all.with(it))
        };
        let mut bundle = with(&Recipe::selected(&[Selection::Bundled]).tuning());
        if !self.budget.allows(&bundle, false, 2) {
            bundle = bundle.without(|option| option == Transform::Cspgo);
        }
        let before_bolt = bundle.without(|option| option == Transform::Bolt);
        let mut recipes =
            vec![with(&[Transform::Bolt]), before_bolt, bundle, with(&[Transform::Cspgo])];
        recipes.dedup();
        recipes.retain(|recipe| recipe != base);
        recipes
    }

    /// Builds each recipe that the budget has time for. The report lists the others.
    fn build_each(
        &mut self,
        profile: &InputProfile,
        recipes: Vec<Recipe>,
        report: &mut Report,
    ) -> Result<Vec<Attempt>> {
        let (count, mut builds) = (recipes.len(), Vec::new());
        for (number, recipe) in (1..).zip(recipes) {
            let only_links =
                self.objects.as_ref().is_some_and(|objects| objects.fit_recipe(&recipe));
            if !self.budget.allows(&recipe, only_links, builds.len() as u32 + 2) {
                report.untried.push(recipe.names());
                continue;
            }
            let left = self.budget.left().map(|left| format!(", with {} s left", left.as_secs()));
            self.observer
                .note(&format!("candidate {number} of {count}{}", left.unwrap_or_default()));
            self.budget.has_compiled_a_candidate |= !only_links;
            self.budget.is_building_a_candidate = true;
            let built = self.build_with(profile, &recipe).and_then(Built::check_allocator);
            self.budget.is_building_a_candidate = false;
            builds.push((recipe, built));
            self.signals.check()?;
        }
        if builds.len() < count {
            let skipped = text::counted(count - builds.len(), "candidate");
            self.observer.note(&format!("--budget leaves no time for {skipped}"));
        }
        Ok(builds)
    }

    /// Measures all candidates against `start`, in at most the remaining time divided by `parts`.
    fn race(&mut self, start: &Built, attempts: &[Attempt], parts: u32) -> Result<Vec<Candidate>> {
        self.limit_measuring(|budget| Some(budget.for_a_race(attempts.len() as u32 + 1, parts)));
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

/// The index of the candidate with the largest `gain`, if any has one.
fn leader(tried: &[Candidate], gain: fn(&Candidate) -> Option<f64>) -> Option<usize> {
    let gains = tried.iter().enumerate().filter_map(|(index, it)| Some((index, gain(it)?)));
    gains.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}
