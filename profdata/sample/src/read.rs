//! Reads a sample profile of any format.

use super::encoding::Encoding;
use super::names::Names;
use super::profile::SampleProfile;
use super::samples::{Losses, Samples};
use super::{binary, text};
use pgokit_profdata::impossible::{self, CountRange};
use pgokit_profdata::{Error, Result};

impl SampleProfile {
    /// Also returns warnings.
    pub(crate) fn from_bytes(file: &[u8], names: &mut Names) -> Result<(Self, Vec<Error>)> {
        let mut losses = Losses::default();
        let mut profile = match Encoding::of(file)? {
            Encoding::Text => text::read(file, names, &mut losses)?,
            Encoding::Plain => binary::read_plain(file, names, &mut losses)?,
            Encoding::Extensible => binary::read_extensible(file, names, &mut losses)?,
        };
        let mut warnings = losses.warnings("a function that the file lists twice");
        warnings.extend(profile.drop_impossible(names));
        Ok((profile, warnings))
    }

    fn drop_impossible(&mut self, names: &Names) -> Vec<Error> {
        let mut all = CountRange::of([]);
        self.functions.values().for_each(|samples| add_counts(&mut all, samples));
        let limit = all.limit_for_sum(false);
        if all.largest <= limit {
            return Vec::new();
        }
        let mut warnings = Vec::new();
        self.functions.retain(|context, samples| {
            let mut own = CountRange::of([]);
            add_counts(&mut own, samples);
            let largest = own.largest;
            if largest > limit {
                warnings.push(impossible::warning(&context.text(names), largest));
            }
            largest <= limit
        });
        self.stored_summary = None;
        impossible::truncated(warnings)
    }
}

/// Totals are left alone: they are sums over instructions, and no summary looks at them.
fn add_counts(count_range: &mut CountRange, samples: &Samples) {
    count_range.add(samples.head);
    samples.for_each(&mut |samples| {
        samples.lines.iter().for_each(|&(_, count)| count_range.add(count));
        samples.calls.iter().chain(&samples.vtables).for_each(|&(_, count)| count_range.add(count));
    });
}
