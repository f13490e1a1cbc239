//! Finds the samples of each function of a module.

use super::frames::{FrameFinder, Frames, Names, symbol_of};
use super::inference::infer;
use super::lookup::{Lookup, Seen};
use crate::function_profile::FunctionProfile;
use crate::resolve::{Resolution, Resolved};
use foldhash::HashMap;
use pgokit_counter_plan::{Plan, edge_probabilities};
use pgokit_llvm::{Analyses, Module};
use pgokit_profdata::source::Source;
use pgokit_profdata::{Site, ValueCount, ValueKind, name_hash};
use pgokit_protocol::applied::RecordUse;
use pgokit_protocol::settings::ProfileUseSettings;
use pgokit_raw_format::values::PerKind;
use pgokit_sample_profile::functions::{Function, Symbol};
use std::collections::BTreeMap;
use std::path::Path;

/// The profile's functions and the module's, by name.
struct Index<'a> {
    sampled: HashMap<u64, &'a Function<'a>>,
    sampled_loosely: HashMap<u64, Vec<&'a Function<'a>>>,
    /// By loose hash, each symbol's hash and the hash by which a call target names it.
    own: HashMap<u64, Vec<(u64, u64)>>,
    /// Whether any function of the module has the very symbol that it was sampled with.
    has_same_symbols: bool,
}

impl<'a> Index<'a> {
    fn new(functions: &'a [Function<'a>], module: Module, plans: &[Plan]) -> Self {
        let sampled = HashMap::from_iter(functions.iter().map(|it| (it.symbol.hash, it)));
        let (mut sampled_loosely, mut own) =
            (HashMap::<_, Vec<_>>::default(), HashMap::<_, Vec<_>>::default());
        functions
            .iter()
            .for_each(|it| sampled_loosely.entry(it.symbol.loose_hash).or_default().push(it));
        let declared = module.functions().into_iter().filter(|it| it.is_declaration());
        let defined = plans.iter().map(|plan| (plan.function, plan.name.clone()));
        let mut has_same_symbols = false;
        for (function, name) in defined.chain(declared.map(|it| (it, it.name()))) {
            let Symbol { hash, loose_hash } = symbol_of(&function.name());
            own.entry(loose_hash).or_default().push((hash, name_hash(&name)));
            has_same_symbols |=
                hash != loose_hash && !function.is_declaration() && sampled.contains_key(&hash);
        }
        Self { sampled, sampled_loosely, own, has_same_symbols }
    }

    /// Each with the share of its counts that the function gets.
    fn functions_for(&self, names: Names, exact: bool) -> Vec<(&'a Function<'a>, f64)> {
        let Symbol { hash, loose_hash } = names.symbol;
        let mut found = Vec::from_iter(
            [hash, names.short].iter().filter_map(|it| Some((*self.sampled.get(it)?, 1.0))),
        );
        let similar = self.sampled_loosely.get(&loose_hash).map_or(&[][..], Vec::as_slice);
        let instances = self.own.get(&loose_hash).map_or(1, Vec::len);
        // While Rust's hashes are unchanged, an instance that is missing just had no samples.
        let has_new_hash = !self.has_same_symbols || (similar.len(), instances) == (1, 1);
        if !exact && has_new_hash && !self.sampled.contains_key(&hash) {
            found.extend(similar.iter().map(|&it| (it, 1.0 / instances as f64)));
        }
        found
    }

    /// The value by which indirect-call promotion finds a function.
    fn call_target(&self, callee: Symbol) -> u64 {
        match self.own.get(&callee.loose_hash).map_or(&[][..], Vec::as_slice) {
            [(_, only)] => *only,
            several => several.iter().find(|it| it.0 == callee.hash).map_or(callee.hash, |it| it.1),
        }
    }

    /// The targets of a call that ran `count` times.
    fn site(&self, seen: &[(Symbol, f64)], count: u64) -> Site {
        let mut sums: BTreeMap<u64, f64> = BTreeMap::new();
        seen.iter()
            .for_each(|&(callee, own)| *sums.entry(self.call_target(callee)).or_default() += own);
        let scale = count as f64 / sums.values().sum::<f64>().max(count as f64 / 2.0).max(1.0);
        let scaled =
            sums.into_iter().map(|(value, own)| ValueCount { value, count: (own * scale) as u64 });
        let mut site = Site::from_iter(scaled.filter(|it| it.count > 0));
        site.sort_by_key(|it| std::cmp::Reverse(it.count));
        // If the known targets had far fewer calls, the rest went elsewhere. Zero stands for that.
        let rest = count.saturating_sub(site.iter().map(|it| it.count).sum());
        site.extend(
            (!site.is_empty() && rest > count / 64).then_some(ValueCount { value: 0, count: rest }),
        );
        site
    }

    fn profile_of<'ir>(
        &self,
        plan: &Plan<'ir>,
        frames: &Frames<'ir>,
        seen: &[Seen],
        analyses: &Analyses<'ir>,
    ) -> Option<FunctionProfile> {
        let counts =
            infer(&plan.cfg, frames, seen, &edge_probabilities(&plan.cfg, &plan.blocks, analyses))?;
        let mut values = PerKind::from_fn(|_| Vec::new());
        values[ValueKind::CallTarget] =
            Vec::from_iter(plan.sites.values[ValueKind::CallTarget].iter().map(|site| {
                let place = frames.indirect_calls.get(&site.instruction);
                let calls =
                    place.and_then(|&(frame, at)| seen[frame].calls.get(&seen[frame].coarse(at)));
                self.site(calls.map_or(&[], Vec::as_slice), counts.blocks[site.block])
            }));
        let selects = vec![None; plan.sites.selects.len()];
        Some(FunctionProfile { counts, is_inferred: true, selects, values })
    }
}

/// `path` is the stage's file of sampled functions. A function without samples is unknown, and not cold.
pub fn resolve<'ir>(
    path: &Path,
    module: Module<'ir>,
    plans: &[Plan<'ir>],
    analyses: &Analyses<'ir>,
    settings: &ProfileUseSettings,
) -> Result<Resolved, String> {
    let exact = settings.exact;
    let damaged =
        |cause| format!("{}: {cause}; delete its folder and run pgokit again", path.display());
    let source = Source::open(path).map_err(|error| error.to_string())?;
    let functions = Function::read_all(source.bytes()).map_err(damaged)?;
    let (index, mut finder) = (Index::new(&functions, module, plans), FrameFinder::default());
    let mut resolved = Resolved::default();
    for plan in plans {
        resolved.resolutions.push(Resolution::Unknown);
        let Some(subprogram) = plan.function.subprogram() else { continue };
        let found = index.functions_for(finder.names_of(subprogram), exact);
        if found.is_empty() {
            continue;
        }
        let frames = finder.frames_of(plan, subprogram);
        let seen = vec![Seen::default(); frames.all.len()];
        let mut lookup = Lookup { frames: &frames, exact, seen, outcomes: Vec::new() };
        for (function, weight) in found {
            lookup.add(0, function.symbol, &function.body().map_err(damaged)?, weight);
        }
        for (symbol, outcome) in lookup.outcomes {
            let Some(&&Function { record: (name_hash, cfg_hash), .. }) =
                index.sampled.get(&symbol.hash)
            else {
                continue;
            };
            resolved.record_uses.push(RecordUse { name_hash, cfg_hash, outcome });
        }
        if let Some(mut profile) = index.profile_of(plan, &frames, &lookup.seen, analyses) {
            if settings.exports {
                profile.make_exportable(plan);
            }
            resolved.resolutions.pop();
            resolved.resolutions.push(Resolution::Ran(profile));
        }
    }
    resolved.record_uses.sort_by_key(|it| it.name_hash);
    resolved.record_uses.dedup();
    Ok(resolved)
}
