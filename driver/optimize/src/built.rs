//! The results of a finished build and of training, as the journal stores them.

use anyhow::{Result, ensure};
use pgokit_plan::Stage;
use pgokit_report::Estimates;
use pgokit_report::summary::Summary;
use pgokit_system::files::{AnyPath, Stamp};
use pgokit_transforms::Transform;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub name: String,
    pub stage: Stage,
    /// The programs, shared libraries and artifacts that the build made, where it left them.
    pub products: Vec<(AnyPath, Stamp)>,
    /// The files that `--artifact` names, or else each linked file once.
    pub main_products: Vec<AnyPath>,
    /// The linked files that contain shapes, which the merge copies into the profile.
    pub shaped: Vec<AnyPath>,
    /// When the build began, in the unit of [`Stamp::modified`].
    pub started: i64,
    pub tracks_stage: bool,
    pub calls_by_path: bool,
    pub lacks_lto: bool,
    pub ran_bolt: bool,
    pub has_allocator: bool,
    pub needs_atomic_counters: bool,
    pub bolt_refusal: Option<String>,
    pub estimates: Estimates,
    pub summary: Option<Summary>,
}

impl Built {
    /// Fails if the recipe has the allocator, and no program took it. A remark has told why.
    pub fn check_allocator(self) -> Result<Self> {
        let is_missing = self.stage.recipe.has(Transform::Mimalloc) && !self.has_allocator;
        ensure!(!is_missing, "no program of the build can take mimalloc");
        Ok(self)
    }

    pub fn check_bolt_ran(&self) -> Result<()> {
        let none = "the build linked no program that BOLT could take";
        ensure!(self.ran_bolt, "{}", self.bolt_refusal.as_deref().unwrap_or(none));
        Ok(())
    }
}

/// How training went on an instrumented build.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trained {
    pub instrumented: Built,
    /// What each command took. `None` if it was stopped at its time limit.
    pub seconds: Vec<Option<f64>>,
    /// Whether a command compiled or linked, as `make check` does.
    pub has_compiled: bool,
    /// The names of the programs for BOLT.
    pub programs: Vec<String>,
}

impl Trained {
    pub fn new(instrumented: &Built) -> Self {
        let instrumented = instrumented.clone();
        Self { instrumented, seconds: Vec::new(), has_compiled: false, programs: Vec::new() }
    }
}
