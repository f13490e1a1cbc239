//! Prepares a sample profile for a build.
//!
//! The compiler is given an indexed profile that stands in for it, with the summary and a record for each
//! function. So it builds its usual pipeline for PGO, and reports, LTO and our transforms work as they do
//! with counters. Our pass reads the samples themselves from a second file.

use anyhow::{Result, ensure};
use pgokit_profdata::{Format, IndexedProfile, Kind, Profile};
use pgokit_sample_profile::{Encoding, SampleMerge, SectionTable};

/// Every LLVM that runs our passes reads this version.
const STAND_IN_VERSION: u32 = 7;

pub(crate) struct Samples {
    pub stand_in: Vec<u8>,
    /// For the pass.
    pub functions: Vec<u8>,
}

impl Samples {
    /// Also returns the stand-in as a profile, and the offset at which any recipe starts in `file`.
    pub fn of(file: &[u8]) -> Result<(Self, IndexedProfile, usize)> {
        let (profile, names) = SampleMerge::default().read_bytes(file)?;
        ensure!(
            !profile.kind.probe_based,
            "it has pseudo-probes, and pgokit needs source lines; sample a build without \
             -fpseudo-probe-for-profiling"
        );
        let (functions, records) = profile.by_function(&names)?;
        ensure!(!records.is_empty(), "it has no samples; record the program while it is busy");
        let mut stand_in = Profile::new(Kind::ir());
        stand_in.records = records;
        let stand_in = stand_in.to_bytes(Format::Indexed(STAND_IN_VERSION))?;
        let end = match Encoding::of(file)? {
            Encoding::Extensible => SectionTable::parse(file)?.end(),
            _ => file.len(),
        };
        let indexed = IndexedProfile::from_bytes(stand_in.clone())?;
        Ok((Self { stand_in, functions }, indexed, end))
    }
}
