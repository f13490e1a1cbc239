//! Gives a profile's records the names that their functions have in another build.
//!
//! There is no compiler here to match blocks, so a record fits only a function with the same CFG hash
//! and the same number of counters. A function that none fits gets no record, and so is not cold.

use foldhash::{HashMap, HashSet};
use pgokit_names::{NameIndex, symbols};
use pgokit_profdata::{MAX_COUNT, Profile, Record, ValueKind};
use pgokit_shapes::{is_same_crate, module_key};

/// Instances of one generic function share the sum of their counters, if the sum overlaps with each
/// of them by this much on average.
const MIN_OVERLAP: f64 = 0.9;

/// Returns the profile for the build that wrote `new`, and the percentage of `old`'s counts in it.
pub fn to_fit(mut old: Profile, new: &Profile) -> (Profile, f64) {
    // Context-sensitive counts fit only the very build that they are from.
    let is_regular = |record: &Record| !(new.kind.ir && record.is_context_sensitive());
    old.records.retain(is_regular);
    old.records.sort_by(|a, b| (a.name(), a.hash).cmp(&(b.name(), b.hash)));
    let finder = Finder::new(&old.records, new);
    let mut profile = Profile::new(old.kind);
    (profile.kind.context_sensitive, profile.kind.temporal) = (false, false);
    // For each old record that was used, the name hashes of the functions that got it.
    let mut heirs: HashMap<(u64, u64), Vec<u64>> = HashMap::default();
    for function in new.records.iter().filter(|record| is_regular(record)) {
        let sources = choose(finder.candidates(function), function);
        let Some(mut record) = sum(&sources) else { continue };
        record.rename(function.name());
        profile.records.push(record);
        for source in sources {
            heirs.entry((source.name_hash(), source.hash)).or_default().push(function.name_hash());
        }
    }
    let renamed = heirs.iter().filter(|(_, heirs)| heirs.len() == 1);
    let mut renamed = Vec::from_iter(renamed.map(|(&(old, _), heirs)| (old, heirs[0])));
    renamed.sort_unstable();
    let renamed = HashMap::from_iter(renamed);
    for record in &mut profile.records {
        for target in record.sites_mut(ValueKind::CallTarget).iter_mut().flatten() {
            target.value = renamed.get(&target.value).copied().unwrap_or(target.value);
        }
    }
    let counts = |record: &Record| record.total_count() as f64;
    let used = old.records.iter().filter(|it| heirs.contains_key(&(it.name_hash(), it.hash)));
    let share =
        used.map(counts).sum::<f64>() / old.records.iter().map(counts).sum::<f64>().max(1.0);
    profile.vtable_names = old.vtable_names;
    (profile, 100.0 * share)
}

struct Finder<'a> {
    index: NameIndex,
    by_name_hash: HashMap<u64, Vec<&'a Record>>,
    /// The records of these names are taken by the functions that still have them.
    new_names: HashSet<u64>,
}

impl<'a> Finder<'a> {
    fn new(old: &'a [Record], new: &Profile) -> Self {
        let mut by_name_hash: HashMap<u64, Vec<&Record>> = HashMap::default();
        old.iter().for_each(|it| by_name_hash.entry(it.name_hash()).or_default().push(it));
        let names = old.chunk_by(|a, b| a.name() == b.name()).map(|same| &same[0]);
        Self {
            index: NameIndex::of(names.map(|record| (record.name(), record.name_hash()))),
            by_name_hash,
            new_names: new.records.iter().map(Record::name_hash).collect(),
        }
    }

    /// The records that fit the function, from the source path that is most like its own.
    fn candidates(&self, function: &Record) -> Vec<&'a Record> {
        let (path, symbol) = symbols::split(function.name());
        let mut names = vec![function.name_hash()];
        if !self.by_name_hash.contains_key(&function.name_hash()) {
            let mut entries = self.index.with_same_symbol(symbol);
            if entries.is_empty() && symbols::is_cxx(symbol) {
                let found = self.index.cxx_counterparts(symbol);
                if found.is_same_declaration {
                    entries.extend(
                        found.symbols.iter().flat_map(|it| self.index.with_same_symbol(it)),
                    );
                }
            }
            names = entries.iter().map(|entry| entry.name_hash).collect();
            names.retain(|name| !self.new_names.contains(name));
        }
        let mut records =
            Vec::from_iter(names.iter().flat_map(|name| &self.by_name_hash[name]).copied());
        records
            .retain(|it| (it.hash, it.counters.len()) == (function.hash, function.counters.len()));
        let is_rust = symbols::is_rust(function.name());
        let closeness = |record: &Record| match (symbols::split(record.name()).0, path) {
            (Some(old), Some(new)) if is_rust => {
                let (old, new) = (module_key(old), module_key(new));
                2 * usize::from(is_same_crate(old, new)) + usize::from(old == new)
            }
            (Some(old), Some(new)) => symbols::common_suffix(old, new),
            (old, new) => usize::from(old == new),
        };
        let best = records.iter().map(|record| closeness(record)).max();
        // A static C function in a file of another name is another function.
        records.retain(|record| Some(closeness(record)) == best && (is_rust || best > Some(0)));
        records
    }
}

/// The records whose sum the function is to get. Several candidates are instances of one generic
/// function. Where those behave differently, the function's own few counts tell which it is.
fn choose<'a>(mut candidates: Vec<&'a Record>, function: &Record) -> Vec<&'a Record> {
    if candidates.iter().any(|record| record.ran()) {
        candidates.retain(|record| record.ran());
    }
    let Some(all) = sum(&candidates).filter(|all| all.total_count() > 0) else { return candidates };
    let shared = candidates.iter().map(|it| it.total_count() as f64 * overlap(it, &all));
    if shared.sum::<f64>() >= MIN_OVERLAP * all.total_count() as f64 {
        return candidates;
    }
    let scored = candidates.into_iter().map(|record| (overlap(record, function), record));
    let closest = scored.filter(|&(score, _)| score > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
    Vec::from_iter(closest.map(|(_, record)| record))
}

/// From 0 to 1, how alike two records spread their counts over their counters.
fn overlap(a: &Record, b: &Record) -> f64 {
    let [a_total, b_total] = [a, b].map(|record| record.total_count().max(1) as f64);
    let pairs = a.counters.iter().zip(&b.counters);
    pairs.map(|(&a, &b)| f64::min(a as f64 / a_total, b as f64 / b_total)).sum()
}

/// The sum has the values of the hottest record.
fn sum(records: &[&Record]) -> Option<Record> {
    let mut sum = (*records.iter().max_by_key(|record| record.total_count())?).clone();
    if records.len() > 1 && !records.iter().any(|record| record.is_pseudo()) {
        for (index, counter) in sum.counters.iter_mut().enumerate() {
            let parts = records.iter().map(|record| record.counters[index]);
            *counter = parts.fold(0, u64::saturating_add).min(MAX_COUNT);
        }
    }
    Some(sum)
}
