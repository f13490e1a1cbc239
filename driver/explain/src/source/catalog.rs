//! Gathers the counts of each function of the source from all modules of a program.

use super::view::{Frame, Instance};
use crate::counting::{BodyCounts, Counted, Share, leaks};
use crate::module::{Identity, Module, inline_stack};

use pgokit_protocol::explain_data::{Body, Counts, Site, SourceFunction};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// A function of the source that has run, or may have.
pub struct Written {
    pub identity: Identity,
    /// A module that has it, and its subprogram there.
    pub module: usize,
    pub subprogram: u32,
    /// Its share of the counted blocks, with those of the library code that was inlined into it.
    pub work: f64,
    /// Whether some of its calls may be missing from its counts.
    pub is_doubted: bool,
    /// Indices into [`Catalog::totals`], each with the frame if rustc inlined it there.
    instances: Vec<(usize, Option<Frame>)>,
}

/// The counts of a body, added up over all the places where LLVM has put it.
struct Total {
    module: usize,
    source: u32,
    counts: BodyCounts,
}

#[derive(Default)]
pub struct Catalog {
    pub functions: Vec<Written>,
    /// The profile names of the functions whose recorded counts may be off, as a call did not
    /// return.
    pub leaking: HashSet<Vec<u8>>,
    indices: HashMap<Identity, usize>,
    totals: Vec<Total>,
}

/// The functions that have counts, with the indices of their modules. Each module that uses an
/// inline function describes it with the same record, which must count only once.
fn counted_once(modules: &[Module]) -> Vec<(usize, Counted<'_>)> {
    let mut all = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        for function in &module.data.functions {
            all.extend(
                function
                    .counts
                    .as_ref()
                    .map(|counts| (index, Counted { module, function, counts })),
            );
        }
    }
    // A record that fits one copy exactly may also have been matched to another copy as stale.
    all.sort_by_key(|(_, counted)| counted.counts.are_inferred);
    let mut seen: HashMap<&[u8], Vec<&Counts>> = HashMap::new();
    all.retain(|(_, Counted { function, counts, .. })| {
        let known = seen.entry(&function.name).or_default();
        let is_new = known.is_empty() || !counts.are_inferred && !known.contains(counts);
        known.extend(is_new.then_some(*counts));
        is_new
    });
    all
}

fn has_same_shape(a: &Body, b: &Body) -> bool {
    let shape = |body: &'_ Body| {
        Vec::from_iter(body.blocks.iter().map(|it| (it.steps.len(), it.successors.clone())))
    };
    a.sites.len() == b.sites.len() && shape(a) == shape(b)
}

/// The functions that rustc has inlined into a body, where they may have run.
fn frames_that_ran(source: &SourceFunction, counts: &BodyCounts) -> BTreeSet<Frame> {
    let (body, mut frames, mut lines) = (&source.body, BTreeMap::new(), HashMap::new());
    let line_of = |site: &Site| (site.inlined_at, site.location.file, site.location.line);
    for (step, count) in body.blocks.iter().flat_map(|block| &block.steps).zip(&counts.steps) {
        for (_, site) in step.sites.iter().flat_map(|&site| inline_stack(body, site)) {
            *lines.entry(line_of(site)).or_default() |= count.may_have_run();
            *frames.entry(Frame::of(site)).or_default() |= count.may_have_run();
        }
    }
    // One that left only a variable has not run if the rest of its caller's line has not.
    for (id, site) in source.variable_sites.iter().flat_map(|&site| inline_stack(body, site)) {
        let mut calls = inline_stack(body, id).skip(1);
        frames.entry(Frame::of(site)).or_insert_with(|| {
            calls.find_map(|(_, call)| lines.get(&line_of(call)).copied()).unwrap_or(true)
        });
    }
    frames.into_iter().filter(|&(_, ran)| ran).filter_map(|(frame, _)| frame).collect()
}

impl Catalog {
    pub fn of(modules: &[Module]) -> Self {
        let (indices, counted): (Vec<usize>, Vec<Counted>) =
            counted_once(modules).into_iter().unzip();
        let leaks = leaks(&counted);
        let leaking = counted
            .iter()
            .zip(&leaks)
            .filter(|(_, leaks)| **leaks)
            .map(|(it, _)| it.function.name.clone())
            .collect();
        let replay = |((&index, &counted), leaks)| Some((index, Share::of(counted, leaks)?));
        let mut shares: Vec<(usize, Share)> =
            indices.par_iter().zip(&counted).zip(leaks).filter_map(replay).collect();
        for (index, module) in modules.iter().enumerate() {
            let evaluated = (0..).zip(&module.data.sources).filter(|(_, it)| it.is_evaluated);
            shares.extend(
                evaluated
                    .filter_map(|(source, _)| Some((index, Share::of_evaluated(module, source)?))),
            );
        }
        let (mut catalog, mut doubted) =
            (Self { leaking, ..Self::default() }, uncounted_callees(&counted));
        for (module, share) in shares {
            doubted.extend(share.doubted);
            for (source, counts) in share.sources {
                catalog.add_body(modules, Total { module, source, counts });
            }
        }
        (0..catalog.totals.len()).for_each(|total| catalog.add_frames(modules, total));
        counted.iter().for_each(|&counted| catalog.add_work(counted));
        // A file that was built without debug information does not say what it has inlined.
        let has_gaps = counted.iter().any(|it| it.module.data.sources.is_empty());
        for written in &mut catalog.functions {
            let is_in_header = modules[written.module].is_in_header(written.subprogram);
            written.is_doubted = doubted.contains(&written.identity) || has_gaps && is_in_header;
        }
        catalog
    }

    pub fn find(&self, identity: &Identity) -> Option<usize> {
        self.indices.get(identity).copied()
    }

    pub fn instances<'a>(&'a self, modules: &'a [Module], function: &Written) -> Vec<Instance<'a>> {
        let instance = |&(total, frame): &(usize, Option<Frame>)| {
            let Total { module, source, ref counts } = self.totals[total];
            let module = &modules[module];
            Instance {
                module,
                body: &module.source(source).body,
                counts,
                frame,
                is_optimized: false,
                block_names: &[],
            }
        };
        function.instances.iter().map(instance).collect()
    }

    fn entry(&mut self, identity: Identity, module: usize, subprogram: u32) -> usize {
        *self.indices.entry(identity).or_insert_with_key(|identity| {
            let (identity, instances) = (identity.clone(), Vec::new());
            self.functions.push(Written {
                identity,
                module,
                subprogram,
                work: 0.0,
                is_doubted: false,
                instances,
            });
            self.functions.len() - 1
        })
    }

    fn add_body(&mut self, modules: &[Module], total: Total) {
        let body = |it: &Total| &modules[it.module].source(it.source).body;
        let Some(subprogram) = body(&total).subprogram else { return };
        let identity = modules[total.module].identity_of_source(total.source);
        let function = self.entry(identity, total.module, subprogram);
        let instances = &mut self.functions[function].instances;
        let is_same = |known: &Total| {
            (known.module, known.source) == (total.module, total.source)
                || has_same_shape(body(known), body(&total))
        };
        match instances.iter().find(|&&(known, _)| is_same(&self.totals[known])) {
            Some(&(known, _)) => self.totals[known].counts.add(&total.counts),
            None => {
                instances.push((self.totals.len(), None));
                self.totals.push(total);
            }
        }
    }

    /// Adds the user's functions that rustc has inlined into a body.
    fn add_frames(&mut self, modules: &[Module], total: usize) {
        let Total { module: index, source, ref counts } = self.totals[total];
        let (module, source) = (&modules[index], modules[index].source(source));
        for frame in frames_that_ran(source, counts)
            .into_iter()
            .filter(|it| !module.is_library(it.subprogram))
        {
            let function = self.entry(
                module.identity_of_subprogram(frame.subprogram),
                index,
                frame.subprogram,
            );
            self.functions[function].instances.push((total, Some(frame)));
        }
    }

    /// Shares the count of each block among the innermost of the user's functions at its sites.
    fn add_work(&mut self, Counted { module, function, counts }: Counted) {
        let (body, mut work) = (&function.body, BTreeMap::<Option<u32>, f64>::new());
        let owner = |&site| {
            let mut inlined =
                inline_stack(body, site).filter(|(_, site)| site.inlined_at.is_some());
            inlined
                .find(|(_, site)| !module.is_library(site.subprogram))
                .map(|(_, site)| site.subprogram)
        };
        for (block, &count) in
            body.blocks.iter().zip(&counts.blocks).filter(|(_, count)| **count > 0)
        {
            let sites = block.steps.iter().flat_map(|step| &step.sites);
            let mut owners = BTreeSet::from_iter(sites.map(owner));
            owners.extend(owners.is_empty().then(|| block.site.as_ref().and_then(owner)));
            owners.iter().for_each(|&owner| {
                *work.entry(owner).or_default() += count as f64 / owners.len() as f64
            });
        }
        let own = self.find(&module.identity_of(function));
        for (owner, work) in work {
            let inlined = owner.and_then(|owner| self.find(&module.identity_of_subprogram(owner)));
            if let Some(index) = inlined.or(own) {
                self.functions[index].work += work;
            }
        }
    }
}

/// The functions that were called although they have no counts of their own. Such calls went to a
/// library's copy, or to one that the profile does not fit.
fn uncounted_callees(counted: &[Counted]) -> HashSet<Identity> {
    let known =
        HashSet::<Identity>::from_iter(counted.iter().map(|it| it.module.identity_of(it.function)));
    let mut uncounted = HashSet::new();
    for Counted { module, function, counts } in counted {
        let ran = function.body.blocks.iter().zip(&counts.blocks).filter(|(_, count)| **count > 0);
        let callees =
            ran.flat_map(|(block, _)| &block.steps).filter_map(|step| step.call.as_ref()?.callee);
        let identities = BTreeSet::from_iter(callees)
            .into_iter()
            .map(|callee| module.identity_of_symbol(module.text(callee)));
        uncounted.extend(identities.filter(|identity| !known.contains(identity)));
    }
    uncounted
}
