//! Builds the program by a recipe, with the further training that some recipes need.

use crate::built::Built;
use crate::run::Run;
use anyhow::{Result, ensure};
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::{Applying, Counting, Mode, Recipe, Tuning};
use std::path::PathBuf;
use std::time::Instant;

impl Run<'_> {
    /// Leaves this build in place.
    pub fn build_with(&mut self, profile: &Profile, recipe: &Recipe) -> Result<Built> {
        let name = self.name_for(recipe);
        let both_rounds =
            recipe.has(Tuning::SecondRound).then(|| self.count_again(profile, recipe));
        let both_rounds = both_rounds.transpose()?;
        let profile = both_rounds.as_ref().unwrap_or(profile);
        let stage = self.stage(&Mode::ProfileUse(self.applying(profile, recipe)))?;
        let mut built = self.build(&name, &stage, Some(profile))?;
        if recipe.has(Tuning::Bolt) {
            let began = Instant::now();
            self.lay_out(&mut built, profile)?;
            self.budget.layout = self.budget.layout.max(Some(began.elapsed()));
        }
        Ok(built)
    }

    /// `optimized`, with what sets `recipe` apart from the one that the run began with.
    pub fn name_for(&self, recipe: &Recipe) -> String {
        let (own, first) = (Vec::from_iter(recipe.names()), Vec::from_iter(self.recipe.names()));
        let added = own.iter().filter(|name| !first.contains(name)).map(|name| format!("+{name}"));
        let drops_lto = self.recipe.lto().is_some() && recipe.lto().is_none();
        format!("optimized{}{}", if drops_lto { "+no-lto" } else { "" }, String::from_iter(added))
    }

    /// Where the profile with both rounds is, for a recipe that has a second.
    pub fn both_rounds_file(&self, recipe: &Recipe) -> PathBuf {
        self.folder.profile(&self.name_for(&before_layout(recipe)))
    }

    fn applying<'a>(&self, profile: &'a Profile, recipe: &'a Recipe) -> Applying<'a> {
        Applying {
            profile,
            exact: self.config.exact == Some(true),
            partial: self.config.partial == Some(true),
            explain: self.config.explain != Some(false),
            recipe,
            second_round: None,
        }
    }

    /// The counts from after inlining hold only for the recipe that they were made with.
    fn count_again(&mut self, profile: &Profile, recipe: &Recipe) -> Result<Profile> {
        let (recipe, raw_dir) = (before_layout(recipe), self.folder.raw("second-default"));
        let counting = Counting {
            raw_dir: Some(&raw_dir),
            counters: self.config.counters.unwrap_or_default(),
        };
        let applying = Applying { second_round: Some(counting), ..self.applying(profile, &recipe) };
        let stage = self.stage(&Mode::ProfileUse(applying))?;
        let (path, step) =
            (self.both_rounds_file(&recipe), format!("second-round-{}", stage.key()));
        if self.journal.recall::<()>(&step, profile.digest()).is_none() || !path.exists() {
            let counting = self.build("second-round", &stage, None)?;
            let merged = self.train(&counting, "second-")?.input(profile.path(), 1).run()?;
            ensure!(merged.profile.kind.context_sensitive, "the second round left no counts");
            merged.profile.write(&path, merged.format)?;
            self.journal.record(&step, profile.digest(), &())?;
        }
        Profile::open(&path)
    }
}

fn before_layout(recipe: &Recipe) -> Recipe {
    recipe.without(|tuning| tuning == Tuning::Bolt)
}
