//! The objects that the project's folders hold. A stage that differs only in its links reuses them.

use crate::built::Built;
use pgokit_plan::Stage;
use pgokit_report::BuildReport;
use pgokit_transforms::recipe::Recipe;
use std::path::PathBuf;

pub struct Objects {
    /// The stage that compiled them.
    stage: Stage,
    /// What was linked from them.
    linked: Vec<PathBuf>,
}

impl Objects {
    /// Cargo and Bazel are left out, since they compile everything again for a new stage.
    pub fn of(built: &Built, report: &BuildReport) -> Option<Self> {
        let linked = Vec::from_iter(report.linked.keys().map(|path| path.0.clone()));
        let can_relink =
            built.stage.applies_a_profile() && !built.tracks_stage && !linked.is_empty();
        can_relink.then(|| Self { stage: built.stage.clone(), linked })
    }

    pub fn fit_stage(&self, stage: &Stage) -> bool {
        self.stage.objects_key == stage.objects_key
    }

    /// Like [`Self::fit_stage`], for a recipe whose stage does not exist yet.
    pub fn fit_recipe(&self, recipe: &Recipe) -> bool {
        !self.stage.has_counters()
            && self.stage.recipe.without_link_steps() == recipe.without_link_steps()
    }

    /// Whether this build has linked all the files again.
    pub fn were_relinked_by(&self, report: &BuildReport) -> bool {
        let is_new = |path: &PathBuf| {
            report
                .linked
                .iter()
                .any(|(it, stamp)| it.0 == *path && stamp.modified >= report.started)
        };
        self.linked.iter().all(is_new)
    }
}
