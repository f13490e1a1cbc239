//! The ways to build a workload.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variant {
    pub(crate) ours: bool,
    pub(crate) stage: Stage,
    pub(crate) flags: String,
    pub(crate) options: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Plain,
    Instrumented,
    Optimized(PathBuf),
}

impl Variant {
    /// `-O2`, or Cargo's release profile.
    pub fn plain() -> Self {
        Self::new(false, Stage::Plain)
    }

    pub fn stock_instrumented() -> Self {
        Self::new(false, Stage::Instrumented)
    }

    pub fn stock_optimized(profile: &Path) -> Self {
        Self::new(false, Stage::Optimized(profile.into()))
    }

    pub fn instrumented() -> Self {
        Self::new(true, Stage::Instrumented)
    }

    pub fn optimized(profile: &Path) -> Self {
        Self::new(true, Stage::Optimized(profile.into()))
    }

    /// More flags for the compiler.
    #[must_use]
    pub fn flags(self, flags: &str) -> Self {
        Self { flags: flags.to_owned(), ..self }
    }

    /// More options for `pgokit instrument` or `pgokit profile-use`.
    #[must_use]
    pub fn options(self, options: &str) -> Self {
        assert!(self.ours, "pgokit takes no part in a {} build", self.label());
        Self { options: options.to_owned(), ..self }
    }

    fn new(ours: bool, stage: Stage) -> Self {
        Self { ours, stage, flags: String::new(), options: String::new() }
    }

    pub(crate) fn label(&self) -> String {
        let whose = if self.ours { "pgokit" } else { "stock" };
        match self.stage {
            Stage::Plain => "plain".to_owned(),
            Stage::Instrumented => format!("{whose}-instrumented"),
            Stage::Optimized(_) => format!("{whose}-optimized"),
        }
    }
}
