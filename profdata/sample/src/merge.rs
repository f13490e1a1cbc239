//! Adds sample profiles up.

use super::names::Names;
use super::profile::{SampleProfile, add};
use super::samples::Losses;
use pgokit_io::Printable;
use pgokit_profdata::error::truncate_warnings;
use pgokit_profdata::inputs::Input;
use pgokit_profdata::source::Source;
use pgokit_profdata::weight::Weight;
use pgokit_profdata::{Error, FailureMode, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where inputs disagree about a checksum or about attributes, the first wins, as in LLVM.
pub struct SampleMerge {
    pub failure_mode: FailureMode,
    pub renames: BTreeMap<Vec<u8>, Vec<u8>>,
    /// Treats every input as flow-sensitive, since the text format cannot record that.
    pub flow_sensitive: bool,
    /// The bits of flow-sensitive discriminators to keep.
    pub discriminator_mask: u32,
}

impl Default for SampleMerge {
    fn default() -> Self {
        Self {
            failure_mode: FailureMode::Any,
            renames: BTreeMap::new(),
            flow_sensitive: false,
            discriminator_mask: u32::MAX,
        }
    }
}

pub type Convert<'a> = dyn FnMut(&Source) -> Result<Option<Vec<u8>>> + 'a;

pub struct MergedSamples {
    pub profile: SampleProfile,
    /// Sorted.
    pub names: Names,
    pub warnings: Vec<Error>,
    /// The inputs that could not be read.
    pub left_out: Vec<PathBuf>,
}

impl SampleMerge {
    /// `convert` turns a profiler's recording into a sample profile, and returns `None` for any other file.
    pub fn run(&self, files: &[Input], convert: &mut Convert) -> Result<MergedSamples> {
        let (mut sum, mut names) = (SampleProfile::default(), Names::default());
        let (mut failures, mut warnings, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        let (mut first, mut heaviest): (Option<&PathBuf>, _) = (None, None);
        for Input { path, weight } in files {
            let mut profile = match self.read(path, convert, &mut names, &mut warnings) {
                Ok(profile) => profile,
                Err(failure) => {
                    failures.push(failure);
                    continue;
                }
            };
            sum.symbol_list.append(&mut profile.symbol_list);
            if profile.functions.is_empty() {
                continue;
            }
            match first {
                None => (first, sum.kind) = (Some(path), profile.kind),
                Some(first) => {
                    if let Some(kinds) = profile.kind.difference(sum.kind) {
                        return Err(Error::other_kind(kinds, "merged", first).in_file(path));
                    }
                }
            }
            sum.kind.preinlined |= profile.kind.preinlined;
            sum.kind.partial |= profile.kind.partial;
            // Old profiles fade, so the heaviest input is taken for the newest, and of equals the last.
            heaviest = heaviest.max(Some(weight));
            // Only columns match lines well enough. Other profiles are added as LLVM adds them.
            if sum.has_columns() && profile.has_columns() {
                let losses = &mut Losses::default();
                match heaviest == Some(weight) {
                    true => sum.match_onto(&profile, &names, losses),
                    false => profile.match_onto(&sum, &names, losses),
                }
            }
            let lost = add_weighted(&mut sum, profile, *weight, &names);
            conflicts.extend(lost.into_iter().map(|conflict| conflict.in_file(path)));
        }
        self.failure_mode.check(&failures, files.len())?;
        let renamed = self.sort_names([&mut sum], &mut names);
        let conflicts = truncate_warnings(conflicts, "lost samples in the same way");
        let left_out = failures.iter().filter_map(Error::unread_input).collect();
        let warnings = failures.into_iter().chain(warnings).chain(conflicts).chain(renamed);
        Ok(MergedSamples { profile: sum, names, warnings: warnings.collect(), left_out })
    }

    /// Reads profiles side by side, with one sorted table of names for all. Also returns warnings.
    pub fn read_each<const N: usize>(
        &self,
        paths: [&Path; N],
    ) -> Result<([SampleProfile; N], Names, Vec<Error>)> {
        let (mut names, mut warnings) = (Names::default(), Vec::new());
        let mut profiles = std::array::from_fn(|_| SampleProfile::default());
        for (profile, path) in profiles.iter_mut().zip(paths) {
            *profile = self.read(path, &mut |_| Ok(None), &mut names, &mut warnings)?;
        }
        warnings.extend(self.sort_names(profiles.each_mut(), &mut names));
        Ok((profiles, names, warnings))
    }

    /// One file's content, with sorted names.
    pub fn read_bytes(&self, file: &[u8]) -> Result<(SampleProfile, Names)> {
        let mut names = Names::default();
        let (mut profile, _) = SampleProfile::from_bytes(file, &mut names)?;
        self.sort_names([&mut profile], &mut names);
        Ok((profile, names))
    }

    fn read(
        &self,
        path: &Path,
        convert: &mut Convert,
        names: &mut Names,
        warnings: &mut Vec<Error>,
    ) -> Result<SampleProfile> {
        let source = Source::open(path)?;
        let converted = source.checked(convert(&source))?;
        let file = converted.as_deref().unwrap_or(source.bytes());
        let (mut profile, found) = source.checked(SampleProfile::from_bytes(file, names))?;
        profile.kind.flow_sensitive |= self.flow_sensitive;
        warnings.extend(found.into_iter().map(|warning| warning.in_file(path)));
        Ok(profile)
    }

    fn sort_names<const N: usize>(
        &self,
        profiles: [&mut SampleProfile; N],
        names: &mut Names,
    ) -> Vec<Error> {
        let numbers = names.sort(self.renames.iter().map(|(old, new)| (&old[..], &new[..])));
        let mut losses = Losses::default();
        for profile in profiles {
            profile.renumber(&numbers, self.discriminator_mask, &mut losses);
        }
        losses.warnings("functions that turned out to have one name")
    }
}

/// Returns a warning for each function that lost something.
fn add_weighted(
    sum: &mut SampleProfile,
    profile: SampleProfile,
    weight: Weight,
    names: &Names,
) -> Vec<Error> {
    if sum.functions.is_empty() && weight == Weight::ONE {
        sum.functions = profile.functions;
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for (context, mut samples) in profile.functions {
        let mut losses = Losses::default();
        if weight != Weight::ONE {
            samples.scale(weight, &mut losses);
        }
        if weight < Weight::ONE && samples.largest_line() == 0 {
            continue;
        }
        let place = add(&mut sum.functions, context, samples, &mut losses);
        if losses.overflow || losses.checksum {
            let name = sum.functions.keys()[place].text(names);
            warnings.extend(losses.warnings(&Printable(&name).to_string()));
        }
    }
    warnings
}
