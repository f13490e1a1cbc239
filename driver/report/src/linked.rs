//! The summary of a build that pgokit did not run, from what it linked.

use crate::summary::Summary;
use anyhow::{Context, Result, ensure};
use pgokit_profdata::Record;
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::section;
use pgokit_system::files;
use std::path::PathBuf;

/// `records` are those of the profile that the build was to apply, and `has_applied` tells if a module has.
pub fn summary(
    linked: &[PathBuf],
    records: &[Record],
    has_applied: impl Fn(&ModuleReport) -> bool,
) -> Result<Summary> {
    let mut modules = Vec::new();
    for path in linked {
        let shown = path.display();
        let reports = section::read::<ModuleReport>(&files::read(path)?);
        let reports = reports.with_context(|| format!("{shown} is damaged; link it again"))?;
        ensure!(
            !reports.is_empty(),
            "{shown} does not show that a profile was applied; name a program or library that was built \
             with the stage, before it is stripped"
        );
        ensure!(
            reports.iter().all(&has_applied),
            "{shown} has code that was built with another profile; name that one, or build again"
        );
        modules.extend(reports);
    }
    Ok(Summary::new(records, &modules, true))
}
