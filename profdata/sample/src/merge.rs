//! Adds sample profiles up.

use super::names::Names;
use super::profile::{SampleProfile, add};
use super::samples::Losses;
use pgokit_io::Printable;
use pgokit_profdata::error::truncate_warnings;
use pgokit_profdata::inputs::Input;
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

pub struct MergedSamples {
    pub profile: SampleProfile,
    /// Sorted.
    pub names: Names,
    pub warnings: Vec<Error>,
    /// The inputs that could not be read.
    pub left_out: Vec<PathBuf>,
}

impl SampleMerge {
    pub fn run(&self, files: &[Input]) -> Result<MergedSamples> {
        let (mut sum, mut names) = (SampleProfile::default(), Names::default());
        let (mut failures, mut warnings, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        let mut first: Option<&PathBuf> = None;
        for Input { path, weight } in files {
            let mut profile = match self.read(path, &mut names, &mut warnings) {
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
            *profile = self.read(path, &mut names, &mut warnings)?;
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
        names: &mut Names,
        warnings: &mut Vec<Error>,
    ) -> Result<SampleProfile> {
        let (mut profile, found) = SampleProfile::read(path, names)?;
        profile.kind.flow_sensitive |= self.flow_sensitive;
        warnings.extend(found);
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
    weight: u64,
    names: &Names,
) -> Vec<Error> {
    if sum.functions.is_empty() && weight == 1 {
        sum.functions = profile.functions;
        return Vec::new();
    }
    let mut warnings = Vec::new();
    for (context, mut samples) in profile.functions {
        let mut losses = Losses::default();
        if weight != 1 {
            samples.scale(weight, &mut losses);
        }
        let place = add(&mut sum.functions, context, samples, &mut losses);
        if losses.overflow || losses.checksum {
            let name = sum.functions.keys()[place].text(names);
            warnings.extend(losses.warnings(&Printable(&name).to_string()));
        }
    }
    warnings
}
