//! Puts together the profile of `--export`, from the records that the profile-use pass has reported.

use anyhow::{Context, Result, ensure};
use pgokit_profdata::merge::version_needed;
use pgokit_profdata::{Format, IndexedProfile, Profile, Record, ValueCount, ValueKind, name_hash};
use pgokit_protocol::applied::{Export, ExportedRecord, ModuleReport};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

/// Writes the profile from which LLVM's own pass gives these modules the weights that ours gave them
/// from `source`. It has the oldest format that can hold it, for compilers that we do not know.
pub fn write(modules: &[ModuleReport], source: &Path, output: &Path) -> Result<()> {
    ensure!(
        !modules.is_empty(),
        "--export needs pgokit's passes, and they ran on nothing in this build; run `pgokit doctor`"
    );
    let exports = modules.iter().map(|module| module.export.as_ref()).collect::<Option<Vec<_>>>();
    let exports: Vec<&Export> = exports.context(
        "the build linked objects that were compiled without --export; clean it and run it again",
    )?;
    // A function that several modules define has one record. The greatest is kept, so that the
    // order of the build does not matter.
    let mut functions: BTreeMap<(&[u8], u64), &ExportedRecord> = BTreeMap::new();
    for record in exports.iter().flat_map(|export| &export.records) {
        let known = functions.entry((&record.name, record.cfg_hash)).or_insert(record);
        *known = record.max(known);
    }
    let present = HashSet::<u64>::from_iter(functions.keys().map(|(name, _)| name_hash(name)));
    let renamed = BTreeSet::from_iter(exports.iter().flat_map(|export| &export.renamed));
    let renamed = renamed.into_iter().copied().filter(|(old, _)| !present.contains(old)).collect();

    let summary = IndexedProfile::open_for_pgo(source)?.summary().clone();
    let source = Profile::read(source)?;
    let mut kind = source.kind;
    (kind.context_sensitive, kind.temporal) = (false, false);
    let mut profile = Profile::new(kind);
    profile.vtable_names = source.vtable_names;
    profile.records = functions.into_values().map(|it| record_of(it, &renamed)).collect();
    // What counts as hot and cold must stay as it was in our build.
    Ok(profile.write_with_summary(
        output,
        Format::Indexed(version_needed(&profile)),
        Some(&summary),
    )?)
}

fn record_of(exported: &ExportedRecord, renamed: &HashMap<u64, u64>) -> Record {
    let mut record = Record::new(&exported.name, exported.cfg_hash, exported.counters.clone());
    for (&kind, sites) in ValueKind::ALL.iter().zip(&exported.sites) {
        let entry = |&(value, count): &(u64, u64)| match renamed.get(&value) {
            Some(&value) if kind == ValueKind::CallTarget => ValueCount { value, count },
            _ => ValueCount { value, count },
        };
        record.set_sites(kind, sites.iter().map(|site| site.iter().map(entry).collect()).collect());
    }
    record
}
