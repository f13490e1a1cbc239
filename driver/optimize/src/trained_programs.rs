//! Finds out which of a build's programs training ran. BOLT optimizes those, and the report
//! suggests one for `pgokit explain`.

use crate::built::Built;
use crate::config::Training;
use crate::{code, shell};
use object::Object;
use pgokit_protocol::explain_data::ExplainData;
use pgokit_protocol::section;
use pgokit_report::summary::Summary;
use pgokit_system::files::AnyPath;
use pgokit_toolchain::InputProfile;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// Whether a training command names the file, and the percentages of the profile that were applied
/// to it exactly and in total.
type Rank = (bool, f64, f64);

/// Ranks the linked files to which some of the profile was applied.
fn rank<'a>(
    built: &'a Built,
    profile: &InputProfile,
    train: &[Training],
) -> Vec<(Rank, &'a AnyPath)> {
    let mut ranked = Vec::new();
    for (path, _) in &built.products {
        let Ok(bytes) = std::fs::read(path) else { continue };
        let summary =
            Summary::new(profile.records(), &section::read(&bytes).unwrap_or_default(), true);
        if summary.applied_percent > 0.0 {
            // All programs that link one library have its counts, so being named in a training
            // command ranks highest.
            let rank = (is_named(path, train), summary.exact_percent, summary.applied_percent);
            ranked.push((rank, path));
        }
    }
    ranked
}

/// A build may link hundreds of test programs with the library that training ran.
const MAX_PROGRAMS_FOR_BOLT: usize = 8;

/// The names of the linked files that training ran, by the `build_ids` in its profile.
pub fn programs_for_bolt(built: &Built, build_ids: &[Vec<u8>], train: &[Training]) -> Vec<String> {
    let rank = |path: &Path| {
        let (id, is_program) = code::with_elf(path, |elf| {
            (elf.build_id().ok().flatten().map(Vec::from), elf.section_by_name(".interp").is_some())
        })?;
        let may_have_run = id.is_none_or(|id| build_ids.is_empty() || build_ids.contains(&id));
        may_have_run.then(|| {
            (!is_named(path, train), is_program, pgokit_objfile::names::program_name(path))
        })
    };
    let mut names = Vec::new();
    let ranked = BTreeSet::from_iter(built.products.iter().filter_map(|(path, _)| rank(path)));
    for (.., name) in ranked {
        if names.len() < MAX_PROGRAMS_FOR_BOLT && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// The linked file that training ran, as a path to paste into a shell. `None` if `pgokit explain`
/// could not read it.
pub fn trained_program(
    built: &Built,
    profile: &InputProfile,
    train: &[Training],
) -> Option<PathBuf> {
    let mut ranked = rank(built, profile, train);
    let best = ranked.iter().map(|(rank, _)| *rank).reduce(|a, b| if b > a { b } else { a })?;
    // Copies of a program have the same percentages, and only some of them may be stripped.
    ranked.retain(|(rank, _)| (rank.1, rank.2) == (best.1, best.2));
    ranked.sort_by_key(|(rank, path)| {
        (!rank.0, !built.main_products.contains(path), path.as_os_str().len())
    });
    pasteable(ranked.iter().find(|(_, path)| can_be_explained(path))?.1)
}

fn is_named(program: &Path, train: &[Training]) -> bool {
    let lines = train.iter().flat_map(|training| training.server.iter().chain([&training.command]));
    lines.flat_map(|line| shell::paths(line)).any(|path| path.file_name() == program.file_name())
}

fn can_be_explained(program: &Path) -> bool {
    std::fs::read(program).is_ok_and(|bytes| {
        object::File::parse(&*bytes).is_ok_and(|elf| elf.symbol_table().is_some())
            && section::read::<ExplainData>(&bytes).is_ok_and(|modules| !modules.is_empty())
    })
}

/// A path that can be pasted as an argument. One with control characters cannot be copied from a
/// terminal, and one that starts with `-` would be taken for a flag.
fn pasteable(program: &Path) -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let path = program.strip_prefix(here).unwrap_or(program);
    let text = path.to_str().filter(|text| !text.contains(char::is_control))?;
    Some(if text.starts_with('-') { Path::new(".").join(path) } else { path.to_owned() })
}
