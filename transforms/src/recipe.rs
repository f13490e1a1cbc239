//! A recipe is the set of transforms that an optimized build applies besides the profile.

use crate::{Phase, Selection, Transform, safeguard_options};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use std::collections::BTreeSet;
use std::sync::LazyLock;

impl Transform {
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|transform| transform.name() == name)
    }

    pub fn is_lto(self) -> bool {
        self.row().phase == Phase::Lto
    }

    pub fn is_extra(self) -> bool {
        self.row().selection == Selection::Extra
    }

    pub fn needs_more_training(self) -> bool {
        matches!(self.row().phase, Phase::ContextSensitive | Phase::PostLink)
    }

    /// The transforms that `--tuning` accepts.
    pub fn tunings() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|transform| !transform.is_extra())
    }

    /// Reads the name of one of [`Self::tunings`].
    pub fn tuning_named<E: de::Error>(name: &str) -> Result<Self, E> {
        static NAMES: LazyLock<Vec<&str>> =
            LazyLock::new(|| Transform::tunings().map(Transform::name).collect());
        let found = Self::tunings().find(|tuning| tuning.name() == name);
        found.ok_or_else(|| E::unknown_variant(name, &NAMES))
    }
}

impl Serialize for Transform {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Transform {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let name = String::deserialize(input)?;
        Self::named(&name).map_or_else(|| Self::tuning_named(&name), Ok)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Allocator {
    Mimalloc,
    /// The C library's, or the program's own. This keeps `--tune` from trying another.
    System,
}

/// The transforms with [`Selection::Extra`], in the form that settings and JSON reports have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras {
    pub allocator: Option<Allocator>,
    pub cpu_clones: bool,
}

impl Extras {
    pub fn transforms(self) -> impl Iterator<Item = Transform> {
        let allocator =
            (self.allocator == Some(Allocator::Mimalloc)).then_some(Transform::Mimalloc);
        allocator.into_iter().chain(self.cpu_clones.then_some(Transform::Multiversioning))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Recipe(BTreeSet<Transform>);

/// A recipe as it is stored with a profile.
#[derive(Serialize, Deserialize)]
struct Stored {
    tuning: Vec<Transform>,
    extras: Extras,
}

impl From<Stored> for Recipe {
    fn from(stored: Stored) -> Self {
        Self::of(stored.tuning).with_extras(stored.extras)
    }
}

impl From<Recipe> for Stored {
    fn from(recipe: Recipe) -> Self {
        Self { tuning: recipe.tuning(), extras: recipe.extras() }
    }
}

impl Recipe {
    pub fn of(transforms: impl IntoIterator<Item = Transform>) -> Self {
        transforms.into_iter().fold(Self::default(), |recipe, transform| recipe.with(transform))
    }

    /// The transforms that the table selects in one of these ways.
    pub fn selected(selections: &[Selection]) -> Self {
        Self::of(Transform::tunings().filter(|it| selections.contains(&it.row().selection)))
    }

    pub fn default_of_optimize() -> Self {
        Self::selected(&[Selection::Default, Selection::OptimizeDefault])
    }

    pub fn transforms(&self) -> impl Iterator<Item = Transform> {
        self.0.iter().copied()
    }

    pub fn names(&self) -> Vec<String> {
        self.transforms().map(|transform| transform.name().to_owned()).collect()
    }

    pub fn in_phase(&self, phase: Phase) -> impl Iterator<Item = Transform> {
        self.transforms().filter(move |transform| transform.row().phase == phase)
    }

    pub fn has(&self, transform: Transform) -> bool {
        self.0.contains(&transform)
    }

    pub fn lto(&self) -> Option<Transform> {
        self.in_phase(Phase::Lto).next()
    }

    /// All but the extras.
    pub fn tuning(&self) -> Vec<Transform> {
        self.transforms().filter(|transform| !transform.is_extra()).collect()
    }

    pub fn extras(&self) -> Extras {
        let allocator = self.has(Transform::Mimalloc).then_some(Allocator::Mimalloc);
        Extras { allocator, cpu_clones: self.has(Transform::Multiversioning) }
    }

    /// Whether the build has the safeguards against slowdowns.
    pub fn has_safeguards(&self) -> bool {
        self.transforms().any(|transform| !transform.is_extra())
    }

    pub fn keeps_cold_code_fast(&self) -> bool {
        self.has_safeguards() && !self.has(Transform::ColdForSize)
    }

    /// The transforms that take effect, on a target that our runtime supports or on another. The
    /// safeguards go by the whole recipe on either.
    pub fn suitable(&self, is_other_target: bool) -> impl Iterator<Item = Transform> {
        self.transforms().filter(move |transform| !is_other_target || transform.row().is_portable)
    }

    pub fn llvm_options(&self, is_other_target: bool) -> impl Iterator<Item = &'static str> {
        let general = self.has_safeguards().then_some(safeguard_options::GENERAL);
        let for_cold_code = self.keeps_cold_code_fast().then_some(safeguard_options::FOR_COLD_CODE);
        let own = self.suitable(is_other_target).map(|transform| transform.row().llvm_options);
        general.into_iter().chain(for_cold_code).chain(own).flatten().copied()
    }

    /// The transforms that clang's objects depend on. Two recipes that agree in these, and in their
    /// safeguards, differ only in how those objects are linked.
    #[must_use]
    pub fn without_link_steps(&self) -> Self {
        let early =
            self.without(|it| matches!(it.row().phase, Phase::ProgramLink | Phase::PostLink));
        if self.lto().is_some() { early.with(Transform::Lto) } else { early }
    }

    /// Adds a transform. A kind of LTO replaces any other kind.
    #[must_use]
    pub fn with(&self, transform: Transform) -> Self {
        let mut recipe = self.without(|other| transform.is_lto() && other.is_lto());
        recipe.0.insert(transform);
        recipe
    }

    #[must_use]
    pub fn with_extras(&self, extras: Extras) -> Self {
        Self::of(self.tuning().into_iter().chain(extras.transforms()))
    }

    #[must_use]
    pub fn without(&self, is_dropped: impl Fn(Transform) -> bool) -> Self {
        Self(self.transforms().filter(|&transform| !is_dropped(transform)).collect())
    }
}
