//! Writes a sample profile in any encoding, and trims it to a size limit.

use super::binary::{self, BinaryOptions};
use super::encoding::Encoding;
use super::names::Names;
use super::profile::SampleProfile;
use super::text;
use std::io::{self, Write};

pub struct SampleWriter<'a> {
    /// Sorted.
    pub names: &'a Names,
    pub encoding: Encoding,
    pub options: BinaryOptions,
}

impl SampleWriter<'_> {
    pub fn write(&self, profile: &SampleProfile, out: &mut dyn Write) -> io::Result<()> {
        match self.encoding {
            Encoding::Text => text::write(profile, self.names, self.options.split, out),
            Encoding::Plain => binary::write_plain(profile, self.names, out),
            Encoding::Extensible => {
                binary::write_extensible(profile, self.names, self.options, out)
            }
        }
    }

    /// Drops the coldest functions until the file has at most `limit` bytes, or no function. The
    /// steps are LLVM's, so that the same functions stay.
    pub fn trim(&self, profile: &mut SampleProfile, limit: u64) -> io::Result<()> {
        let functions = &mut profile.functions;
        functions.sort_unstable_by(|a, of_a, b, of_b| of_b.total.cmp(&of_a.total).then(a.cmp(b)));
        while !profile.functions.is_empty() {
            let mut file = Vec::new();
            self.write(profile, &mut file)?;
            if file.len() as u64 <= limit {
                break;
            }
            // Hot functions are the large ones, so most cold ones have to go to save a little.
            let (count, share) = (profile.functions.len(), limit as f64 / file.len() as f64);
            let kept = (count as f64 * share * share).round() as usize;
            profile.functions.truncate(kept.min(count - 1));
        }
        Ok(())
    }
}
