//! `profdata rename`: fits a profile to a build whose names depend on its host or its folder.

use super::destination::Destination;
use super::messages::{report, warn, warn_of};
use super::subcommand::Subcommand;
use crate::renaming;
use pgokit_profdata::merge::version_needed;
use pgokit_profdata::{Error, ErrorKind, Format, Merge, Profile, Result, inputs};
use std::path::{Path, PathBuf};

/// Below this share of the counts, the two builds differ in more than their names.
const MIN_EXPECTED_PERCENT: f64 = 90.0;

#[derive(clap::Args)]
pub(super) struct Options {
    /// The profile with the counts, as `pgokit profile-use --export` wrote it for that target
    input: PathBuf,
    /// A profile from any run of the other build, or a folder of raw ones; may be repeated
    #[arg(long, value_name = "PROFILE", required = true)]
    like: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Subcommand for Options {
    fn output(&self) -> &Path {
        &self.output
    }

    fn protected(&self) -> Vec<&Path> {
        self.like.iter().chain([&self.input]).map(PathBuf::as_path).collect()
    }

    fn run(&self) -> Result<()> {
        let (old, new) = (self.read(std::slice::from_ref(&self.input))?, self.read(&self.like)?);
        if let Some(kinds) = new.kind.difference(old.kind) {
            return Err(Error::other_kind(kinds, "renamed", &self.input).in_file(&self.like[0]));
        }
        let (renamed, percent) = renaming::to_fit(old, &new);
        let fix = "run `pgokit profile-use --export` on the same source, with the same target, \
                   compiler version and flags as the other build";
        if percent == 0.0 {
            let cause = format!("none of its counts fit a function of {}", self.like[0].display());
            return Err(Error::new(ErrorKind::NoInput, cause).fix(fix).in_file(&self.input));
        }
        renamed.write(&self.output, Format::Indexed(version_needed(&renamed)))?;
        let outcome = format!("{percent:.1}% of the counts fit the other build");
        if percent < MIN_EXPECTED_PERCENT {
            warn(format!("only {outcome}"), fix);
        } else {
            report("note", &outcome);
        }
        Ok(())
    }
}

impl Options {
    fn read(&self, paths: &[PathBuf]) -> Result<Profile> {
        let mut merge = Merge::new();
        for path in paths {
            if path.is_dir() {
                Destination::of(&self.output).check_not_among(inputs::files_below(path)?)?;
            }
            merge.input(path, 1);
        }
        let merged = merge.run()?;
        warn_of(&merged.warnings);
        Ok(merged.profile)
    }
}
