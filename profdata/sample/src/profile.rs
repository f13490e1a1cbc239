//! A whole sample profile in memory.

use super::names::{Name, Names};
use super::samples::{COPIED_INTO_BASE, Location, Losses, Samples};
use indexmap::IndexMap;
use indexmap::map::Entry;
use pgokit_profdata::Summary;
use pgokit_profdata::summary::DEFAULT_CUTOFFS;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// A function in a chain of calls, and where it calls the next one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub name: Name,
    pub location: Location,
}

/// The calls that led to a function, which comes last. Only a context-sensitive profile has more
/// than that one frame, and no context is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Context(pub Box<[Frame]>);

impl Context {
    pub(crate) fn of(name: Name) -> Self {
        Self([Frame { name, location: Location::default() }].into())
    }

    pub fn function(&self) -> Name {
        self.0[self.0.len() - 1].name
    }

    /// As in `main:3 @ parse:1.2 @ next`.
    pub fn text(&self, names: &Names) -> Vec<u8> {
        let mut text = Vec::new();
        for caller in &self.0[..self.0.len() - 1] {
            text.extend_from_slice(names.text(caller.name));
            text.extend_from_slice(format!(":{} @ ", caller.location).as_bytes());
        }
        text.extend_from_slice(names.text(self.function()));
        text
    }
}

/// How a profile was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SampleKind {
    pub context_sensitive: bool,
    /// Locations are the numbers of pseudo-probes, and functions have checksums.
    pub probe_based: bool,
    /// The profile generator has decided what to inline, and recorded that in the attributes.
    pub preinlined: bool,
    /// Discriminators have bits that the back end added.
    pub flow_sensitive: bool,
    /// A function without samples is not known to be cold.
    pub partial: bool,
}

impl SampleKind {
    /// If the locations or contexts of the two kinds mean different things, returns a description
    /// of each.
    pub fn difference(self, other: Self) -> Option<[&'static str; 2]> {
        let differs = |has: fn(Self) -> bool, yes, no| {
            (has(self) != has(other)).then(|| if has(self) { [yes, no] } else { [no, yes] })
        };
        let contexts = "a context-sensitive profile";
        let flow = "a profile with flow-sensitive discriminators";
        differs(|kind| kind.probe_based, "a probe-based profile", "a line-based profile")
            .or(differs(|kind| kind.context_sensitive, contexts, "a profile without contexts"))
            .or(differs(|kind| kind.flow_sensitive, flow, "a profile with plain discriminators"))
    }
}

/// In the order in which they were added.
pub type Functions = IndexMap<Context, Samples, foldhash::fast::RandomState>;

/// Adds samples to those of their context, and returns that context's index.
pub(super) fn add(
    functions: &mut Functions,
    context: Context,
    samples: Samples,
    losses: &mut Losses,
) -> usize {
    let entry = functions.entry(context);
    let place = entry.index();
    match entry {
        Entry::Occupied(mut known) => known.get_mut().add(samples, losses),
        Entry::Vacant(new) => _ = new.insert(samples),
    }
    place
}

/// A sample profile. Its names are in a separate [`Names`] table, which several profiles can share.
#[derive(Clone, Default)]
pub struct SampleProfile {
    pub kind: SampleKind,
    pub functions: Functions,
    /// All functions of the profiled program, by which a compiler tells cold ones from new ones.
    pub symbol_list: BTreeSet<Vec<u8>>,
    /// The summary in the file, if it had one.
    pub stored_summary: Option<Summary>,
}

impl SampleProfile {
    /// The order in which LLVM writes functions. The names must be sorted.
    pub fn hottest_first(&self) -> Vec<(&Context, &Samples)> {
        let keyed = self.functions.iter().map(|(context, it)| (Reverse(it.total), context, it));
        let mut functions: Vec<_> = keyed.collect();
        functions.sort_unstable_by_key(|&(total, context, _)| (total, context));
        functions.into_iter().map(|(_, context, samples)| (context, samples)).collect()
    }

    /// Applies the renumbering from [`Names::sort`], and masks the discriminators of a
    /// flow-sensitive profile.
    pub(super) fn renumber(&mut self, numbers: &[Name], mask: u32, losses: &mut Losses) {
        let mask = if self.kind.flow_sensitive { mask } else { u32::MAX };
        let old = std::mem::take(&mut self.functions);
        self.functions.reserve(old.len());
        for (mut context, mut samples) in old {
            context.0.iter_mut().for_each(|frame| frame.name = numbers[frame.name.index()]);
            samples.renumber(numbers, mask, losses);
            add(&mut self.functions, context, samples, losses);
        }
    }

    /// The names that the functions refer to, in rising order.
    pub(crate) fn names_in_use(&self, names: &Names) -> Vec<Name> {
        let mut is_used = vec![false; names.len()];
        for (context, samples) in &self.functions {
            context.0.iter().for_each(|frame| is_used[frame.name.index()] = true);
            samples.for_each(&mut |samples| {
                let called = samples.calls.iter().chain(&samples.vtables).map(|(call, _)| call);
                let inlined = samples.inlined.iter().map(|(call, _)| call);
                called.chain(inlined).for_each(|call| is_used[call.target.index()] = true);
            });
        }
        names.all().filter(|name| is_used[name.index()]).collect()
    }

    /// Calls `visit` with the samples of each function, and again wherever that was inlined.
    pub(crate) fn for_each_instance(&self, visit: &mut impl FnMut(Name, &Samples)) {
        for (context, samples) in &self.functions {
            visit(context.function(), samples);
            samples.for_each(&mut |caller| {
                caller.inlined.iter().for_each(|(call, callee)| visit(call.target, callee));
            });
        }
    }

    /// The entry count of a top-level function. Head samples are reliable only in context-sensitive
    /// profiles.
    pub fn entries(&self, samples: &Samples) -> u64 {
        if self.kind.context_sensitive && samples.head > 0 {
            samples.head
        } else {
            samples.entry_estimate()
        }
    }

    pub fn has_vtables(&self) -> bool {
        let mut found = false;
        for samples in self.functions.values() {
            samples.for_each(&mut |samples| found |= !samples.vtables.is_empty());
        }
        found
    }

    pub fn drop_vtables(&mut self) {
        fn drop_from(samples: &mut Samples) {
            samples.vtables.clear();
            samples.inlined.iter_mut().for_each(|(_, callee)| drop_from(callee));
        }
        self.functions.values_mut().for_each(drop_from);
    }

    /// The samples of each function, added up over its contexts.
    pub(super) fn without_contexts(&self, losses: &mut Losses) -> Functions {
        let mut functions = Functions::default();
        for (context, samples) in &self.functions {
            let samples = Samples { attributes: 0, ..samples.clone() };
            add(&mut functions, Context::of(context.function()), samples, losses);
        }
        functions
    }

    pub fn summary(&self) -> Summary {
        if let Some(stored) = &self.stored_summary {
            return stored.clone();
        }
        // Contexts split a line's count into many small ones, which would lower every threshold.
        let joined =
            self.kind.context_sensitive.then(|| self.without_contexts(&mut Losses::default()));
        let functions = joined.as_ref().unwrap_or(&self.functions);
        let mut counts = Vec::new();
        functions.values().for_each(|samples| collect_counts(samples, &mut counts));
        let mut summary = Summary::default();
        summary.num_functions = functions.len() as u64;
        summary.num_counts = counts.len() as u64;
        summary.max_function_count =
            functions.values().map(|samples| samples.head).max().unwrap_or(0);
        summary.max_count = counts.iter().copied().max().unwrap_or(0);
        summary.set_cutoffs(counts, DEFAULT_CUTOFFS);
        summary
    }
}

fn collect_counts(samples: &Samples, counts: &mut Vec<u64>) {
    counts.extend(samples.lines.iter().map(|&(_, count)| count));
    for (_, callee) in &samples.inlined {
        // A callee that was copied into its base profile is counted there.
        if callee.attributes & COPIED_INTO_BASE == 0 {
            collect_counts(callee, counts);
        }
    }
}
