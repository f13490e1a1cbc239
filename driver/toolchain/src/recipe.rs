//! What an optimized build does besides applying the profile.

use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// One ingredient. Their order is that in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tuning {
    /// Our ThinLTO in clang, and fat LTO in rustc, where thin gains little over what Cargo does anyway.
    Lto,
    ThinLto,
    /// In clang, our ThinLTO with no limit on imports that the inliner would notice.
    FullLto,
    Specialize,
    FastPaths,
    SecondRound,
    InlineMore,
    ExtTsp,
    SplitFunctions,
    OrderFunctions,
    AlignBranches,
    Bolt,
}

impl Tuning {
    pub const ALL: [Self; 12] = [
        Self::Lto,
        Self::ThinLto,
        Self::FullLto,
        Self::Specialize,
        Self::FastPaths,
        Self::SecondRound,
        Self::InlineMore,
        Self::ExtTsp,
        Self::SplitFunctions,
        Self::OrderFunctions,
        Self::AlignBranches,
        Self::Bolt,
    ];

    /// Our own transforms, which need no other flags and no more training.
    pub const TRANSFORMS: [Self; 2] = [Self::Specialize, Self::FastPaths];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lto => "lto",
            Self::ThinLto => "thin-lto",
            Self::FullLto => "full-lto",
            Self::Specialize => "specialize",
            Self::FastPaths => "fast-paths",
            Self::SecondRound => "second-round",
            Self::InlineMore => "inline-more",
            Self::ExtTsp => "ext-tsp",
            Self::SplitFunctions => "split-functions",
            Self::OrderFunctions => "order-functions",
            Self::AlignBranches => "align-branches",
            Self::Bolt => "bolt",
        }
    }

    pub fn is_lto(self) -> bool {
        matches!(self, Self::Lto | Self::ThinLto | Self::FullLto)
    }

    /// What it passes to LLVM, wherever machine code is made.
    fn llvm_options(self) -> &'static [&'static str] {
        match self {
            Self::InlineMore => {
                &["-hot-callsite-threshold=12000", "-inline-enable-cost-benefit-analysis=false"]
            }
            Self::ExtTsp => &["-enable-ext-tsp-block-placement"],
            Self::SplitFunctions => &["-enable-split-machine-functions"],
            Self::AlignBranches => &["-x86-branches-within-32B-boundaries"],
            _ => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Allocator {
    Mimalloc,
}

/// What changes more than the program's speed, and so is added only on request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extras {
    pub allocator: Option<Allocator>,
    pub cpu_clones: bool,
}

impl Extras {
    pub fn additions(self) -> impl Iterator<Item = Addition> {
        let allocator = self.allocator.map(|Allocator::Mimalloc| Addition::Mimalloc);
        allocator.into_iter().chain(self.cpu_clones.then_some(Addition::CpuClones))
    }
}

/// One part of a recipe, which can be left out by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Addition {
    Mimalloc,
    CpuClones,
    #[serde(untagged)]
    Tuning(Tuning),
}

impl Addition {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mimalloc => "mimalloc",
            Self::CpuClones => "cpu-clones",
            Self::Tuning(tuning) => tuning.name(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recipe {
    pub tuning: BTreeSet<Tuning>,
    pub extras: Extras,
}

impl Recipe {
    pub fn of(tuning: &[Tuning]) -> Self {
        tuning.iter().fold(Self::default(), |recipe, &one| recipe.with(one))
    }

    pub fn default_of_optimize() -> Self {
        Self::of(&Tuning::TRANSFORMS).with(Tuning::Lto)
    }

    pub fn has(&self, tuning: Tuning) -> bool {
        self.tuning.contains(&tuning)
    }

    pub fn lto(&self) -> Option<Tuning> {
        self.tuning.iter().copied().find(|tuning| tuning.is_lto())
    }

    /// One kind of LTO replaces another.
    #[must_use]
    pub fn with(&self, tuning: Tuning) -> Self {
        let mut recipe = self.without(|other| tuning.is_lto() && other.is_lto());
        recipe.tuning.insert(tuning);
        recipe
    }

    #[must_use]
    pub fn without(&self, is_dropped: impl Fn(Tuning) -> bool) -> Self {
        let tuning = self.tuning.iter().copied().filter(|&tuning| !is_dropped(tuning)).collect();
        Self { tuning, extras: self.extras }
    }

    pub fn additions(&self) -> impl Iterator<Item = Addition> {
        self.tuning.iter().copied().map(Addition::Tuning).chain(self.extras.additions())
    }

    #[must_use]
    pub fn leaving_out(&self, additions: &[Addition]) -> Self {
        let mut recipe = self.without(|tuning| additions.contains(&Addition::Tuning(tuning)));
        recipe.extras.allocator.take_if(|_| additions.contains(&Addition::Mimalloc));
        recipe.extras.cpu_clones &= !additions.contains(&Addition::CpuClones);
        recipe
    }

    pub(crate) fn llvm_options(&self) -> impl Iterator<Item = &'static str> {
        self.tuning.iter().flat_map(|tuning| tuning.llvm_options()).copied()
    }
}
