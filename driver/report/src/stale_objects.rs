//! Detects stale objects in a link: those whose marks show that they were compiled for another
//! stage.

use pgokit_objfile::{archive, marks};
use pgokit_plan::{Passes, Stage};
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::section;
use pgokit_protocol::settings::Settings;
use pgokit_system::text::counted;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    OurCounters,
    StockCounters,
    Optimized,
    OtherProfile,
}

impl Origin {
    /// `None` if the object belongs to this stage, or has no mark of any stage.
    fn of(object: &[u8], stage: &Stage, uses_stock_passes: bool) -> Option<Self> {
        let reports = section::read::<ModuleReport>(object).unwrap_or_default();
        match &stage.settings {
            _ if marks::has_our_counters(object) && !stage.has_counters() => {
                Some(Self::OurCounters)
            }
            Some(Settings::ProfileUse(with)) if !reports.is_empty() => {
                let differs = reports.iter().any(|report| report.profile_id != with.profile_id);
                differs.then_some(Self::OtherProfile)
            }
            _ if !reports.is_empty() => Some(Self::Optimized),
            _ if !uses_stock_passes && marks::has_only_stock_counters(object) => {
                Some(Self::StockCounters)
            }
            _ => None,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::OurCounters => "from an instrumented build, whose counters do not link here",
            Self::StockCounters => "with another build's counters, from the compiler's own passes",
            Self::Optimized => "from an optimized build, which has no counters",
            Self::OtherProfile => {
                "built with another profile, which LTO refuses to join with the rest \
                 (\"conflicting values\" for ProfileSummary)"
            }
        }
    }
}

/// One remark for each kind of leftover among these objects and archives.
pub(crate) fn remarks<'a>(
    inputs: impl Iterator<Item = &'a Path>,
    stage: &Stage,
    used_compiler_passes: bool,
) -> Vec<String> {
    let uses_stock_passes = used_compiler_passes || stage.passes == Passes::Compiler;
    let mut found: BTreeMap<Origin, Vec<String>> = BTreeMap::new();
    for path in inputs {
        let Ok(file) = std::fs::read(path) else { continue };
        for member in archive::members(&file) {
            if let Some(origin) = Origin::of(member.bytes, stage, uses_stock_passes) {
                let within = member.name.map(|name| format!("({})", String::from_utf8_lossy(name)));
                let name = format!("{}{}", path.display(), within.unwrap_or_default());
                found.entry(origin).or_default().push(name);
            }
        }
    }
    let remark = |(origin, names): (Origin, Vec<String>)| {
        let (count, first, origin) = (counted(names.len(), "object"), &names[0], origin.describe());
        format!(
            "the build linked {count}, such as {first}, {origin}; clean the build and run it again"
        )
    };
    found.into_iter().map(remark).collect()
}
