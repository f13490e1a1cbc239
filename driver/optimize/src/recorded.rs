//! The recipe of a build that does not train: what its settings ask for, as far as the profile allows.

use crate::config::Config;
use pgokit_bolt::Layout;
use pgokit_toolchain::profile::Profile;
use pgokit_toolchain::{Addition, Applying, LayingOut, Notify, Recipe, StoredRecipe, Tuning};

impl Config {
    /// What these settings leave open is as in the run that made the profile.
    #[must_use]
    pub fn completed_by(&self, profile: &Profile) -> Self {
        let Some(stored) = &profile.stored else { return self.clone() };
        Self {
            tuning: self
                .tuning
                .clone()
                .or_else(|| Some(Vec::from_iter(stored.recipe.tuning.clone()))),
            allocator: self.allocator.or(stored.recipe.extras.allocator),
            cpu_clones: self.cpu_clones.or(Some(stored.recipe.extras.cpu_clones)),
            passes: self.passes.or(stored.passes),
            exact: self.exact.or(stored.exact),
            partial: self.partial.or(stored.partial),
            explain: self.explain.or(stored.explain),
            ..self.clone()
        }
    }

    /// The tuning of `optimize`, without any extras.
    pub(crate) fn tuning_or_default(&self) -> Recipe {
        self.tuning.as_deref().map_or_else(Recipe::default_of_optimize, Recipe::of)
    }

    /// Says what it leaves out.
    pub fn recipe_for(&self, profile: &Profile, notify: Notify) -> Recipe {
        let asked = Recipe { extras: self.extras(), ..self.tuning_or_default() };
        let obstacle = |addition: Addition| match addition {
            _ if profile.stored.iter().any(|stored| stored.left_out.contains(&addition)) => {
                Some("the run that made the profile had to leave it out")
            }
            Addition::Tuning(Tuning::SecondRound) if !profile.has_second_round => {
                Some("the profile has no counts for it")
            }
            Addition::Tuning(Tuning::Bolt) if profile.layouts().is_empty() => {
                Some("the profile has no counts for it")
            }
            _ => None,
        };
        let mut left_out = Vec::new();
        for (addition, cause) in asked.additions().filter_map(|it| Some((it, obstacle(it)?))) {
            let name = addition.name();
            notify(&format!(
                "building without {name}, since {cause}; `pgokit optimize` trains anew"
            ));
            left_out.push(addition);
        }
        asked.leaving_out(&left_out)
    }

    /// `layouts` count only if the recipe has BOLT.
    pub fn applying<'a>(
        &self,
        profile: &'a Profile,
        recipe: &'a Recipe,
        layouts: &'a [Layout],
    ) -> Applying<'a> {
        Applying {
            profile,
            exact: self.exact == Some(true),
            partial: self.partial == Some(true),
            explain: self.explain != Some(false),
            recipe,
            second_round: None,
            relative_names: profile.takes_relative_names(),
            laying_out: recipe.has(Tuning::Bolt).then_some(LayingOut::With(layouts)),
        }
    }

    pub(crate) fn to_store(
        &self,
        recipe: Recipe,
        left_out: Vec<Addition>,
        layouts: Vec<Layout>,
    ) -> StoredRecipe {
        let Self { passes, exact, partial, explain, .. } = *self;
        StoredRecipe { recipe, left_out, passes, exact, partial, explain, layouts }
    }
}
