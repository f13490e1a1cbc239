//! Objects in a link that were compiled for another stage, going by the marks in them.

use crate::passes::Passes;
use crate::stage::Stage;
use object::read::archive::ArchiveFile;
use pgokit_protocol::applied::ModuleReport;
use pgokit_protocol::section;
use pgokit_protocol::settings::{COUNTED_MARK, Settings};
use pgokit_system::text::counted;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    OurCounters,
    TheirCounters,
    Optimized,
    OtherProfile,
}

impl Origin {
    /// `None` if the object fits the stage, or has nothing of any stage.
    fn of(object: &[u8], stage: &Stage, uses_their_passes: bool) -> Option<Self> {
        let has = |mark: &str| memchr::memmem::find(object, mark.as_bytes()).is_some();
        let reports = section::read::<ModuleReport>(object).unwrap_or_default();
        match &stage.settings {
            _ if has(COUNTED_MARK) && !stage.counts() => Some(Self::OurCounters),
            Some(Settings::ProfileUse(with)) if !reports.is_empty() => reports
                .iter()
                .any(|it| it.profile_id != with.profile_id)
                .then_some(Self::OtherProfile),
            _ if !reports.is_empty() => Some(Self::Optimized),
            // Every function's counters have a symbol with this prefix.
            _ if !uses_their_passes
                && !has(COUNTED_MARK)
                && has("__llvm_prf_cnts")
                && has("__profc_") =>
            {
                Some(Self::TheirCounters)
            }
            _ => None,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::OurCounters => "from an instrumented build, whose counters do not link here",
            Self::TheirCounters => "with another build's counters, from the compiler's own passes",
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
    let uses_their_passes = used_compiler_passes || stage.passes == Passes::Compiler;
    let mut found: BTreeMap<Origin, Vec<String>> = BTreeMap::new();
    for path in inputs {
        let Ok(file) = std::fs::read(path) else { continue };
        for (name, object) in objects_in(path, &file) {
            if let Some(origin) = Origin::of(object, stage, uses_their_passes) {
                found.entry(origin).or_default().push(name);
            }
        }
    }
    let remark = |(origin, names): (Origin, Vec<String>)| {
        let (count, first) = (counted(names.len(), "object"), &names[0]);
        format!(
            "the build linked {count}, such as {first}, {}; clean the build and run it again",
            origin.describe()
        )
    };
    found.into_iter().map(remark).collect()
}

fn objects_in<'a>(path: &Path, file: &'a [u8]) -> Vec<(String, &'a [u8])> {
    let Ok(archive) = ArchiveFile::parse(file) else {
        return vec![(path.display().to_string(), file)];
    };
    let named = |member: object::read::archive::ArchiveMember<'a>| {
        let name = String::from_utf8_lossy(member.name());
        Some((format!("{}({name})", path.display()), member.data(file).ok()?))
    };
    archive.members().flatten().filter_map(named).collect()
}
