//! Derives the recipe for a build from an existing profile: what the settings ask for, as far as
//! the profile has the counts for it.

use crate::config::Config;
use pgokit_bolt::Layout;
use pgokit_toolchain::{BoltMode, InputProfile, Notify, ProfileUseMode, StoredRecipe};
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;

impl Config {
    /// Fills the settings that are unset with those stored in the profile.
    #[must_use]
    pub fn completed_by(&self, profile: &InputProfile) -> Self {
        let Some(stored) = &profile.stored else { return self.clone() };
        Self {
            tuning: self.tuning.clone().or_else(|| Some(stored.recipe.tuning())),
            allocator: self.allocator.or(stored.recipe.extras().allocator),
            cpu_clones: self.cpu_clones.or(Some(stored.recipe.extras().cpu_clones)),
            passes: self.passes.or(stored.passes),
            exact: self.exact.or(stored.exact),
            partial: self.partial.or(stored.partial),
            explain: self.explain.or(stored.explain),
            ..self.clone()
        }
    }

    /// The recipe that `tuning` names, or else the default of `pgokit optimize`. It has no extras.
    pub(crate) fn tuning_or_default(&self) -> Recipe {
        self.tuning.clone().map_or_else(Recipe::default_of_optimize, Recipe::of)
    }

    /// The recipe to apply `profile` with. `notify` is told of each transform that has to be left
    /// out.
    pub fn recipe_for(&self, profile: &InputProfile, notify: Notify) -> Recipe {
        let asked = self.tuning_or_default().with_extras(self.extras());
        let obstacle = |transform| {
            if profile.stored.iter().any(|stored| stored.left_out.contains(&transform)) {
                return Some("the run that made the profile had to leave it out");
            }
            profile.lacks_counts_for(transform).then_some("the profile has no counts for it")
        };
        let mut left_out = Vec::new();
        for (transform, cause) in asked.transforms().filter_map(|it| Some((it, obstacle(it)?))) {
            let name = transform.name();
            notify(&format!(
                "building without {name}, since {cause}; `pgokit optimize` trains again"
            ));
            left_out.push(transform);
        }
        asked.without(|it| left_out.contains(&it))
    }

    /// The mode for a build that applies `profile`. `layouts` are used only if the recipe has BOLT.
    pub fn applying<'a>(
        &self,
        profile: &'a InputProfile,
        recipe: &'a Recipe,
        layouts: &'a [Layout],
    ) -> ProfileUseMode<'a> {
        ProfileUseMode {
            profile,
            exact: self.exact == Some(true),
            partial: self.partial == Some(true),
            explain: self.explain != Some(false),
            exports: false,
            recipe,
            cs_instrumentation: None,
            relative_names: profile.takes_relative_names(),
            bolt: recipe.has(Transform::Bolt).then_some(BoltMode::Optimize(layouts)),
        }
    }

    pub(crate) fn to_store(
        &self,
        recipe: Recipe,
        left_out: Vec<Transform>,
        layouts: Vec<Layout>,
    ) -> StoredRecipe {
        let Self { passes, exact, partial, explain, .. } = *self;
        StoredRecipe { recipe, left_out, passes, exact, partial, explain, layouts }
    }
}
