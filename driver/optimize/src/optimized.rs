//! Builds the optimized program for a recipe, with the extra training that context-sensitive PGO
//! and BOLT need.

use crate::built::Built;
use crate::run::Run;
use anyhow::{Result, ensure};
use pgokit_bolt::Layout;
use pgokit_system::files;
use pgokit_toolchain::{BoltMode, InputProfile, InstrumentMode, Mode, ProfileUseMode};
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use std::path::PathBuf;
use std::time::Instant;

impl Run<'_> {
    /// Leaves this build in place.
    pub fn build_with(&mut self, profile: &InputProfile, recipe: &Recipe) -> Result<Built> {
        let with_cs_counts =
            recipe.has(Transform::Cspgo).then(|| self.train_cspgo(profile, recipe));
        let with_cs_counts = with_cs_counts.transpose()?;
        let profile = with_cs_counts.as_ref().unwrap_or(profile);
        let layouts = match recipe.has(Transform::Bolt) {
            true => self.train_bolt(profile, recipe)?,
            false => Vec::new(),
        };
        let stage = self.stage(&Mode::ProfileUse(self.applying(profile, recipe, &layouts)))?;
        let built = self.build(&self.name_for("optimized", recipe), &stage, Some(profile))?;
        if recipe.has(Transform::Bolt) {
            built.check_bolt_ran()?;
        }
        Ok(built)
    }

    fn applying<'a>(
        &self,
        profile: &'a InputProfile,
        recipe: &'a Recipe,
        layouts: &'a [Layout],
    ) -> ProfileUseMode<'a> {
        ProfileUseMode { relative_names: true, ..self.config.applying(profile, recipe, layouts) }
    }

    /// Names a build: `stem`, followed by how `recipe` differs from the one that the run began
    /// with.
    fn name_for(&self, stem: &str, recipe: &Recipe) -> String {
        let [own, first] = [recipe, &self.recipe].map(|it| Vec::from_iter(it.transforms()));
        let is_replaced = |it: &Transform| it.is_lto() && recipe.lto().is_some();
        let dropped = first.iter().filter(|it| !own.contains(it) && !is_replaced(it));
        let added = own.iter().filter(|it| !first.contains(it)).map(|it| format!("+{}", it.name()));
        let changes = dropped.map(|it| format!("+no-{}", it.name())).chain(added);
        format!("{stem}{}", String::from_iter(changes))
    }

    /// The path of the profile with both regular and context-sensitive counts, for a recipe with
    /// CSPGO.
    pub fn cs_profile_file(&self, recipe: &Recipe) -> PathBuf {
        self.folder.profile(&self.name_for("context-sensitive", &without_bolt(recipe)))
    }

    /// Builds and trains for context-sensitive PGO. Its counts are taken after inlining, so they
    /// are valid only for the recipe that they were collected with.
    fn train_cspgo(&mut self, profile: &InputProfile, recipe: &Recipe) -> Result<InputProfile> {
        let (path, name) = (self.cs_profile_file(recipe), self.name_for("cspgo", recipe));
        let (recipe, raw_dir) = (without_bolt(recipe), self.folder.raw("cspgo-default"));
        let message_file = self.folder.messages();
        let counters = InstrumentMode {
            raw_dir: Some(&raw_dir),
            message_file: Some(&message_file),
            counters: self.counters,
            ..InstrumentMode::default()
        };
        let applying = self.applying(profile, &recipe, &[]);
        let mode = ProfileUseMode { cs_instrumentation: Some(counters), ..applying };
        let stage = self.stage(&Mode::ProfileUse(mode))?;
        let step = format!("cspgo-{}", stage.key());
        if self.journal.lookup::<()>(&step, profile.digest()).is_none() || !path.exists() {
            let instrumented = self.build(&name.replace("+second-round", ""), &stage, None)?;
            let mut merged =
                self.train(&instrumented, "cspgo-")?.0.input(profile.path(), 1).run()?;
            ensure!(
                merged.profile.kind.context_sensitive,
                "training for context-sensitive PGO left no counts"
            );
            merged.profile.binary_ids.clear();
            merged.profile.write(&path, merged.format)?;
            self.journal.record(&step, profile.digest(), &())?;
        }
        InputProfile::open(&path)
    }

    /// Builds with BOLT's instrumentation in the programs that training ran, and trains those.
    fn train_bolt(&mut self, profile: &InputProfile, recipe: &Recipe) -> Result<Vec<Layout>> {
        let programs = self.trained.as_ref().map_or(Vec::new(), |it| it.programs.clone());
        let folder = self.folder.raw("bolt");
        let bolt = Some(BoltMode::Instrument(&programs, &folder));
        let applying = ProfileUseMode { bolt, ..self.applying(profile, recipe, &[]) };
        let stage = self.stage(&Mode::ProfileUse(applying))?;
        let step = format!("bolt-{}", stage.key());
        let file = self.folder.raw(&format!("{step}.json"));
        if let Some(layouts) = self.journal.lookup(&step, "").and_then(|()| files::load_json(&file))
        {
            return Ok(layouts);
        }
        let instrumented =
            self.build(&self.name_for("bolt", recipe).replace("+bolt", ""), &stage, None)?;
        instrumented.check_bolt_ran()?;
        // Discard counts from other recipes, and from programs that the build itself ran.
        pgokit_bolt::remove_counts(&folder)?;
        let began = Instant::now();
        self.train_again(&instrumented, "training for BOLT")?;
        let mut layouts = pgokit_bolt::gather(&folder)?;
        layouts.retain(|layout| !layout.counts.is_empty());
        let cause = "training did not let it exit by itself, which is when BOLT writes its counts";
        ensure!(!layouts.is_empty(), "BOLT has no counts for the program: {cause}");
        files::store_json(&file, &layouts)?;
        self.journal.record(&step, "", &())?;
        self.budget.bolt_training = self.budget.bolt_training.max(Some(began.elapsed()));
        Ok(layouts)
    }
}

fn without_bolt(recipe: &Recipe) -> Recipe {
    recipe.without(|transform| transform == Transform::Bolt)
}
