//! Post-processes a compiler's output once the call has succeeded, and logs what is in it.

use crate::bolt;
use crate::config::StageConfig;
use anyhow::{Context, Result};
use object::{Object, ObjectSection, ReadCache};
use pgokit_link::Compile;
use pgokit_objfile::{contents, marks, names, strippable};
use pgokit_plan::{Output, OutputKind, Passes};
use pgokit_protocol::build_log::Event;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process;
use pgokit_transforms::Transform;
use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// `compile` is given for an object that may hold bitcode for our LTO.
pub fn finish(output: &Output, compile: Option<&Compile>, config: &StageConfig) -> Result<()> {
    let (path, kind) = (&output.path, output.kind);
    // The output may be a device, or be missing after a call that only prints.
    if !path.is_file() {
        return Ok(());
    }
    log_allocator(path, config)?;
    let has_mark = if config.stage.applies_a_profile() {
        let found = match kind {
            OutputKind::Linked { .. } => finish_linked(path),
            _ => finish_unlinked(path, kind, compile),
        };
        let (reports, has_mark) = found.with_context(|| {
            format!("{} keeps pgokit's data even when stripped", path.display())
        })?;
        config.log(&Event::OutputReports { output: path.clone(), reports })?;
        has_mark
    } else {
        log_counters(path, config)?
    };
    if output.expects_mark {
        config.log(&Event::OutputChecked { output: path.clone(), has_mark })?;
    }
    match kind {
        OutputKind::Linked { has_dwp } => bolt::apply(config, path, has_dwp),
        _ => Ok(()),
    }
}

/// Logs a file that a sealed stage may have linked, and finished. One without the stage's mark is
/// left out, so that a build which went round the stage is noticed.
pub fn log_linked_elsewhere(path: &Path, config: &StageConfig) -> Result<()> {
    if !files::read_prefix(path, 64).is_ok_and(|header| contents::is_linked_elf(&header)) {
        return Ok(());
    }
    let (stage, output) = (&config.stage, AnyPath(path.into()));
    log_allocator(path, config)?;
    let has_mark = if stage.applies_a_profile() {
        let reports = contents::section(&files::read(path)?, names::APPLIED)?;
        let has_mark = !reports.is_empty();
        config.log(&Event::OutputReports { output: output.clone(), reports })?;
        has_mark
    } else {
        log_counters(&output, config)?
    };
    if has_mark || stage.settings.is_none() || stage.passes == Passes::Compiler {
        config.log(&Event::Link { output, inputs: Vec::new() })?;
    }
    Ok(())
}

fn log_allocator(path: &Path, config: &StageConfig) -> Result<()> {
    if config.stage.recipe.has(Transform::Mimalloc) && has_section(path, names::ALLOCATOR) {
        config.log(&Event::Allocator(AnyPath(pgokit_allocator::licence(&config.cache))))?;
    }
    Ok(())
}

/// Returns whether the file has our counters.
fn log_counters(path: &AnyPath, config: &StageConfig) -> Result<bool> {
    let bytes = std::fs::read(path).unwrap_or_default();
    if marks::mentions(&bytes, marks::NEEDS_ATOMIC_COUNTERS) {
        config.log(&Event::NeedsAtomicCounters(path.clone()))?;
    }
    Ok(marks::has_our_counters(&bytes))
}

/// Returns the encoded reports of the profile-use pass, and whether that pass has run. In assembly
/// and textual IR, the section's name shows that it has, but the reports cannot be read.
fn finish_unlinked(
    path: &Path,
    kind: OutputKind,
    compile: Option<&Compile>,
) -> Result<(Vec<u8>, bool)> {
    if kind == (OutputKind::StaticLibrary { has_our_bitcode: true }) {
        remove_sections(path, names::EMBEDDED_BITCODE)?;
    }
    let mut bytes = files::read(path)?;
    let reports = contents::section(&bytes, names::APPLIED)?;
    let has_mark = !reports.is_empty() || marks::mentions(&bytes, names::APPLIED);
    if kind != OutputKind::Intermediate && strippable::rename(&mut bytes, &strippable::SECTIONS) {
        compile.iter().try_for_each(|compile| compile.add_trailer(&mut bytes))?;
        // A compiler cache may share the old file through a hard link, so it is not changed in
        // place.
        files::replace_content(path, &bytes)?;
    }
    Ok((reports, has_mark))
}

/// The same for a program or a shared library, which may be too large to read whole.
fn finish_linked(path: &Path) -> Result<(Vec<u8>, bool)> {
    let cache = ReadCache::new(File::open(path)?);
    let Ok(elf) = object::File::parse(&cache) else { return Ok((Vec::new(), false)) };
    let reports = contents::elf_section(&elf, names::APPLIED)?;
    if elf.symbol_table().is_some() {
        let file = File::options().write(true).open(path)?;
        for offset in strippable::name_offsets(&cache, &strippable::SECTIONS).unwrap_or_default() {
            file.write_all_at(names::STRIPPED_PREFIX.as_bytes(), offset)?;
        }
    } else {
        // The linker was told to strip, and has kept the sections that it does not know.
        let ours = || strippable::SECTIONS.iter().chain([&names::LTO_NOTE]);
        let is_ours = |name: &&str| ours().any(|section| names::is_section(name, section));
        let left = BTreeSet::from_iter(elf.sections().flat_map(|it| it.name()).filter(is_ours));
        if !left.is_empty() {
            remove_sections(path, left)?;
        }
    }
    let has_mark = !reports.is_empty();
    Ok((reports, has_mark))
}

fn has_section(path: &Path, name: &str) -> bool {
    let Ok(cache) = File::open(path).map(ReadCache::new) else { return false };
    object::File::parse(&cache).is_ok_and(|elf| elf.section_by_name(name).is_some())
}

fn remove_sections<'a>(file: &Path, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    process::objcopy(file, names.into_iter().map(|name| format!("--remove-section={name}")))
}
