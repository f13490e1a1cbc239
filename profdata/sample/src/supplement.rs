//! Implements `--supplement-instr-with-sample`: raises the counts of functions that are cold in the
//! instrumentation profile but not in a sample profile from production. See `adjustInstrProfile` in
//! `llvm-profdata.cpp`.

use super::names::{Name, Names};
use super::profile::SampleProfile;
use super::samples::Samples;
use foldhash::HashMap;
use pgokit_profdata::summary::{COLD_CUTOFF, HOT_CUTOFF};
use pgokit_profdata::{MAX_COUNT, Profile, Record, Summary, ValueKind, name_hash};

/// Counts are raised to this many times the threshold that they should pass.
const MARGIN: u64 = 3;
const UNIQUE_SUFFIX: &[u8] = b".__uniq.";

pub struct Supplement {
    /// Functions with fewer counters are left alone, since they may have been inlined early.
    pub min_counters: usize,
    /// With a larger share of zero counters, the function is only marked as hot or warm.
    pub max_zero_share: f32,
    /// Functions whose counts exceed this are left alone. By default the summary decides.
    pub cold_threshold: Option<u64>,
}

/// What the samples say of one record.
#[derive(Clone, Copy, Default)]
struct Hotness {
    entries: u64,
    largest_line: u64,
}

impl Supplement {
    pub fn apply(&self, profile: &mut Profile, sampled: &SampleProfile, names: &Names) {
        let mut matcher = Matcher {
            names,
            records: records_by_sample_name(profile),
            hotnesses: vec![None; profile.records.len()],
        };
        for (context, samples) in &sampled.functions {
            matcher.add(context.function(), samples, sampled.entries(samples), None);
        }
        let (sampled, counted) = (sampled.summary(), Summary::of(&profile.records));
        let cold = self.cold_threshold.unwrap_or(counted.threshold(COLD_CUTOFF));
        for (record, hotness) in profile.records.iter_mut().zip(matcher.hotnesses) {
            let Some(hotness) = hotness.map(|hotness| hotness.entries.max(hotness.largest_line))
            else {
                continue;
            };
            if hotness >= sampled.threshold(COLD_CUTOFF)
                && record.largest_count() <= cold
                && record.counters.len() >= self.min_counters.max(1)
            {
                let is_hot = hotness >= sampled.threshold(HOT_CUTOFF);
                let threshold = if is_hot { counted.threshold(HOT_CUTOFF) } else { cold };
                self.raise(record, is_hot, threshold);
            }
        }
    }

    fn raise(&self, record: &mut Record, is_hot: bool, threshold: u64) {
        let (largest, wanted) = (record.largest_count(), threshold.saturating_mul(MARGIN));
        let zeros = record.counters.iter().filter(|&&count| count == 0).count();
        if largest == 0 || zeros as f32 / record.counters.len() as f32 > self.max_zero_share {
            record.counters[0] = if is_hot { u64::MAX } else { u64::MAX - 1 };
        } else if wanted > largest {
            let scale = |count: &mut u64| {
                *count = (count.saturating_mul(wanted) / largest).min(MAX_COUNT);
            };
            record.counters.iter_mut().for_each(scale);
            for &kind in ValueKind::ALL {
                record.sites_mut(kind).iter_mut().flatten().for_each(|seen| scale(&mut seen.count));
            }
        }
    }
}

/// Maps the hash of each name that a sample profile may use to the index of its record. An
/// ambiguous name maps to `None`.
fn records_by_sample_name(profile: &Profile) -> HashMap<u64, Option<usize>> {
    let (mut exact, mut aliases) = (HashMap::default(), HashMap::default());
    let note = |names: &mut HashMap<_, _>, hash: u64, place: usize| {
        names.entry(hash).and_modify(|known| *known = None).or_insert(Some(place));
    };
    for (place, record) in profile.records.iter().enumerate() {
        note(&mut exact, record.name_hash(), place);
        // Sample profiles name a static function without its file, and either build may have used
        // `-funique-internal-linkage-names`.
        let Some(separator) = memchr::memchr(b';', record.name()) else { continue };
        let (file, symbol) = (&record.name()[..separator], &record.name()[separator + 1..]);
        let other = match memchr::memmem::find(symbol, UNIQUE_SUFFIX) {
            Some(suffix) => symbol[..suffix].to_vec(),
            None => {
                let digest = u128::from_be_bytes(<md5::Md5 as md5::Digest>::digest(file).into());
                [symbol, UNIQUE_SUFFIX, digest.to_string().as_bytes()].concat()
            }
        };
        note(&mut aliases, name_hash(symbol), place);
        note(&mut aliases, name_hash(&other), place);
    }
    aliases.extend(exact);
    aliases
}

struct Matcher<'a> {
    names: &'a Names,
    records: HashMap<u64, Option<usize>>,
    hotnesses: Vec<Option<Hotness>>,
}

impl Matcher<'_> {
    /// A function without a record was inlined before instrumentation, so its lines count for the
    /// nearest `caller` that has one.
    fn add(&mut self, name: Name, samples: &Samples, entries: u64, caller: Option<usize>) {
        let own = self.records.get(&self.names.hash(name)).copied().flatten();
        if let Some(place) = own.or(caller) {
            let hotness = self.hotnesses[place].get_or_insert_default();
            if own.is_some() {
                hotness.entries = hotness.entries.saturating_add(entries);
            }
            let lines = samples.lines.iter().map(|&(_, count)| count);
            hotness.largest_line = lines.fold(hotness.largest_line, u64::max);
        }
        for (call, callee) in &samples.inlined {
            self.add(call.target, callee, callee.entry_estimate(), own.or(caller));
        }
    }
}
