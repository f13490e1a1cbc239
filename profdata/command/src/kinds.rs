//! The options by which `merge`, `show`, `overlap` and `diff` choose a kind of profile.

use super::messages::warn_of;
use super::subcommand::SAMPLE;
use pgokit_profdata::{Error, Result};
use pgokit_sample_profile::{Names, SampleMerge, SampleProfile};
use std::path::Path;

/// The choice between the two kinds of profile.
#[derive(clap::Args)]
pub(super) struct KindOptions {
    /// The inputs are instrumentation profiles (the default)
    #[arg(long)]
    pub instr: bool,
    /// The inputs are sample profiles
    #[arg(long, overrides_with = "instr")]
    pub sample: bool,
    /// Treat the inputs as having flow-sensitive discriminators, which text cannot record
    #[arg(long, help_heading = SAMPLE)]
    profile_isfs: bool,
    /// Keep only the bits of flow-sensitive discriminators up to this pass
    #[arg(long, value_name = "PASS", default_value = "PassLast", help_heading = SAMPLE)]
    fs_discriminator_pass: Pass,
}

/// LLVM's flow-sensitive discriminator passes. Each value is the number of discriminator bits in
/// use after that pass.
#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum Pass {
    Base = 8,
    #[value(name = "Pass1")]
    First = 14,
    #[value(name = "Pass2")]
    Second = 20,
    #[value(name = "Pass3")]
    Third = 26,
    #[value(name = "PassLast")]
    Last = 32,
}

impl KindOptions {
    pub fn sample_merge(&self) -> SampleMerge {
        SampleMerge {
            flow_sensitive: self.profile_isfs,
            discriminator_mask: u32::MAX >> (32 - self.fs_discriminator_pass as u32),
            ..SampleMerge::default()
        }
    }

    /// Reads profiles of one kind, with one table of names for all.
    pub fn read_samples<const N: usize>(
        &self,
        paths: [&Path; N],
    ) -> Result<([SampleProfile; N], Names)> {
        let (profiles, names, warnings) = self.sample_merge().read_each(paths)?;
        warn_of(&warnings);
        for (profile, path) in profiles.iter().zip(paths) {
            if let Some(kinds) = profile.kind.difference(profiles[0].kind) {
                return Err(Error::other_kind(kinds, "compared", paths[0]).in_file(path));
            }
        }
        Ok((profiles, names))
    }
}
