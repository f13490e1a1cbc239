//! The part of an instrumentation profile that `show` looks at.

use super::options::Options;
use pgokit_profdata::summary::DEFAULT_CUTOFFS;
use pgokit_profdata::text::Symbols;
use pgokit_profdata::{Format, Profile, Record, Summary};

pub(super) struct View<'a> {
    pub options: &'a Options,
    pub profile: &'a Profile,
    pub records: Vec<&'a Record>,
    pub symbols: Symbols<'a>,
}

impl<'a> View<'a> {
    pub fn new(options: &'a Options, profile: &'a Profile) -> Self {
        let in_view =
            |record: &&Record| !profile.kind.ir || record.is_context_sensitive() == options.showcs;
        let records = profile.records.iter().filter(in_view).collect();
        Self { options, profile, records, symbols: Symbols::of(profile) }
    }

    pub fn summary(&self) -> Summary {
        let mut cutoffs = self.options.detailed_summary_cutoffs.clone();
        cutoffs.sort_unstable();
        let cutoffs = if cutoffs.is_empty() { DEFAULT_CUTOFFS } else { &cutoffs };
        Summary::with_cutoffs(self.records.iter().copied(), cutoffs)
    }

    /// Zero for text.
    pub fn version(&self) -> u32 {
        match self.profile.format {
            Some(Format::Raw(version) | Format::Indexed(version)) => version,
            _ => 0,
        }
    }
}
