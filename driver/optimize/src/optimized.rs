//! Builds the program by a recipe, with the further training that some recipes need.

use crate::built::Built;
use crate::run::Run;
use anyhow::{Result, ensure};
use pgokit_bolt::Layout;
use pgokit_system::files;
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::{Addition, Applying, Counting, LayingOut, Mode, Recipe, Tuning};
use std::path::PathBuf;
use std::time::Instant;

impl Run<'_> {
    /// Leaves this build in place.
    pub fn build_with(&mut self, profile: &Profile, recipe: &Recipe) -> Result<Built> {
        let both_rounds =
            recipe.has(Tuning::SecondRound).then(|| self.count_again(profile, recipe));
        let both_rounds = both_rounds.transpose()?;
        let profile = both_rounds.as_ref().unwrap_or(profile);
        let layouts = match recipe.has(Tuning::Bolt) {
            true => self.count_for_bolt(profile, recipe)?,
            false => Vec::new(),
        };
        let stage = self.stage(&Mode::ProfileUse(self.applying(profile, recipe, &layouts)))?;
        let built = self.build(&self.name_for("optimized", recipe), &stage, Some(profile))?;
        if recipe.has(Tuning::Bolt) {
            built.check_bolt_ran()?;
        }
        Ok(built)
    }

    fn applying<'a>(
        &self,
        profile: &'a Profile,
        recipe: &'a Recipe,
        layouts: &'a [Layout],
    ) -> Applying<'a> {
        Applying { relative_names: true, ..self.config.applying(profile, recipe, layouts) }
    }

    /// `stem`, with what sets `recipe` apart from the one that the run began with.
    fn name_for(&self, stem: &str, recipe: &Recipe) -> String {
        let [own, first] = [recipe, &self.recipe].map(|it| Vec::from_iter(it.additions()));
        let is_replaced = |it: &Addition| matches!(it, Addition::Tuning(tuning) if tuning.is_lto() && recipe.lto().is_some());
        let dropped = first.iter().filter(|it| !own.contains(it) && !is_replaced(it));
        let added = own.iter().filter(|it| !first.contains(it)).map(|it| format!("+{}", it.name()));
        let changes = dropped.map(|it| format!("+no-{}", it.name())).chain(added);
        format!("{stem}{}", String::from_iter(changes))
    }

    /// Where the profile with both rounds is, for a recipe that has a second.
    pub fn both_rounds_file(&self, recipe: &Recipe) -> PathBuf {
        self.folder.profile(&self.name_for("both-rounds", &before_layout(recipe)))
    }

    /// The counts from after inlining hold only for the recipe that they were made with.
    fn count_again(&mut self, profile: &Profile, recipe: &Recipe) -> Result<Profile> {
        let (path, name) = (self.both_rounds_file(recipe), self.name_for("second-round", recipe));
        let (recipe, raw_dir) = (before_layout(recipe), self.folder.raw("second-default"));
        let counting = Counting {
            raw_dir: Some(&raw_dir),
            counters: self.config.counters.unwrap_or_default(),
            ..Counting::default()
        };
        let applying = self.applying(profile, &recipe, &[]);
        let stage =
            self.stage(&Mode::ProfileUse(Applying { second_round: Some(counting), ..applying }))?;
        let step = format!("second-round-{}", stage.key());
        if self.journal.recall::<()>(&step, profile.digest()).is_none() || !path.exists() {
            let counting = self.build(&name.replace("+second-round", ""), &stage, None)?;
            let mut merged = self.train(&counting, "second-")?.0.input(profile.path(), 1).run()?;
            ensure!(merged.profile.kind.context_sensitive, "the second round left no counts");
            merged.profile.binary_ids.clear();
            merged.profile.write(&path, merged.format)?;
            self.journal.record(&step, profile.digest(), &())?;
        }
        Profile::open(&path)
    }

    /// Builds with BOLT's counters in the programs that training ran most, and trains those.
    fn count_for_bolt(&mut self, profile: &Profile, recipe: &Recipe) -> Result<Vec<Layout>> {
        let began = Instant::now();
        let programs = self.trained.as_ref().map_or(Vec::new(), |it| it.programs.clone());
        let folder = self.folder.raw("bolt");
        let laying_out = Some(LayingOut::Counting(&programs, &folder));
        let applying = Applying { laying_out, ..self.applying(profile, recipe, &[]) };
        let stage = self.stage(&Mode::ProfileUse(applying))?;
        let step = format!("bolt-{}", stage.key());
        let file = self.folder.raw(&format!("{step}.json"));
        if let Some(layouts) = self.journal.recall(&step, "").and_then(|()| files::recall(&file)) {
            return Ok(layouts);
        }
        let counting =
            self.build(&self.name_for("bolt", recipe).replace("+bolt", ""), &stage, None)?;
        counting.check_bolt_ran()?;
        // Those of other recipes, and of what the build itself ran.
        pgokit_bolt::forget_counts(&folder)?;
        self.train_again(&counting, "training for BOLT")?;
        let mut layouts = pgokit_bolt::gather(&folder)?;
        layouts.retain(|layout| !layout.counts.is_empty());
        let silence =
            "training did not let it exit by itself, which is when BOLT writes its counts";
        ensure!(!layouts.is_empty(), "BOLT has no counts for the program: {silence}");
        files::store(&file, &layouts)?;
        self.journal.record(&step, "", &())?;
        self.budget.layout = self.budget.layout.max(Some(began.elapsed()));
        Ok(layouts)
    }
}

fn before_layout(recipe: &Recipe) -> Recipe {
    recipe.without(|tuning| tuning == Tuning::Bolt)
}
