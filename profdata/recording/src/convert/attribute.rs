//! Gives the counts of machine blocks to the source lines of their instructions.

use super::calls::Calls;
use super::sampled::{SampledFunction, SampledProgram};
use crate::program::{Flow, Row};
use crate::recording::Place;
use foldhash::HashMap;
use pgokit_cfg::BlockId;
use pgokit_sample_profile::{Instance, Point, ProfileBuilder, unpack_discriminator};
use std::collections::BTreeMap;

pub(super) struct Attribution<'a> {
    pub builder: &'a mut ProfileBuilder,
    pub programs: &'a [SampledProgram],
    /// The index of the program whose functions are added.
    pub index: usize,
    pub calls: &'a Calls,
    /// The count that one unit of flow stands for.
    pub unit: f64,
}

/// A scope as the profile has it, and its first line.
type Owner = (Instance, u32);

fn point_of(row: Row, (_, first_line): Owner) -> Point {
    Point::new(first_line, row.line, row.column, row.discriminator)
}

impl<'a> Attribution<'a> {
    fn program(&self) -> &'a SampledProgram {
        &self.programs[self.index]
    }

    fn count(&self, flow: f64) -> u64 {
        (flow * self.unit) as u64
    }

    pub fn add(&mut self, function: &SampledFunction) {
        let (program, mut owners) = (self.program(), HashMap::default());
        // The blocks that have each point of each scope, with the factor by which each was unrolled.
        let mut points: BTreeMap<(Option<usize>, Point), BTreeMap<BlockId, u16>> = BTreeMap::new();
        // The blocks that have code of each inlined scope, each with whether it ends in such code.
        let mut regions: BTreeMap<usize, BTreeMap<BlockId, bool>> = BTreeMap::new();
        for block in function.code.cfg.blocks() {
            for index in function.code.blocks[block].clone() {
                let (instruction, found) = (
                    function.code.instructions[index],
                    &program.lines.found[function.first_index + index],
                );
                // Padding has the line of whatever came before it.
                if found.row.line == 0 || found.is_precompiled || instruction.flow == Flow::Padding
                {
                    continue;
                }
                let owner = self.owner(function, found.scope, found.file, &mut owners);
                let at = point_of(found.row, owner);
                let is_last = index + 1 == function.code.blocks[block].end;
                let mut scope = found.scope;
                while let Some((own, (caller, _))) =
                    scope.and_then(|it| Some((it, program.lines.scopes[it].inlined_at?)))
                {
                    regions.entry(own).or_default().insert(block, is_last);
                    scope = Some(caller);
                }
                let factor = unpack_discriminator(found.row.discriminator).1;
                let known = points.entry((found.scope, at)).or_default().entry(block).or_default();
                *known = factor.max(*known);
                for (callee, count) in
                    self.callees(instruction.address, instruction.flow, function, block)
                {
                    self.builder.add_call(owner.0, at, callee, self.count(count));
                }
            }
        }
        for ((scope, at), blocks) in points {
            self.builder.add_count(owners[&scope].0, at, self.count(count_of(function, &blocks)));
        }
        for (scope, blocks) in regions {
            let Some((caller, row)) = program.lines.scopes[scope].inlined_at else { continue };
            let (caller, callee) = (owners[&Some(caller)], owners[&Some(scope)].0);
            let count = self.count(entries_of(function, &blocks));
            self.builder.add_inlined_call(caller.0, point_of(row, caller), callee, count);
        }
    }

    /// The instance for a scope, which is added with its callers if need be. `file` is where its code is.
    fn owner(
        &mut self,
        function: &SampledFunction,
        scope: Option<usize>,
        file: usize,
        owners: &mut HashMap<Option<usize>, Owner>,
    ) -> Owner {
        let (lines, symbol) =
            (&self.program().lines, &self.program().symbols[function.symbol].name);
        let (mut missing, mut next) = (Vec::new(), Some((scope, file)));
        while let Some((scope, file)) = next.filter(|(scope, _)| !owners.contains_key(scope)) {
            missing.push((scope, file));
            next = scope
                .and_then(|it| Some((Some(lines.scopes[it].inlined_at?.0), lines.call_files[it])));
        }
        for (index, file) in missing.into_iter().rev() {
            let scope = index.map(|index| &lines.scopes[index]);
            let call = scope.and_then(|it| it.inlined_at).map(|(caller, row)| {
                let caller = owners[&Some(caller)];
                (caller.0, point_of(row, caller))
            });
            let name = match scope {
                Some(it) if it.has_linkage_name || it.first_line > 0 => it.name.clone(),
                // Line tables alone have only names such as `size`, which the file makes more exact.
                Some(it) if call.is_some() => [&lines.file_names[file][..], &it.name].join(&b';'),
                _ => symbol.clone(),
            };
            let instance = self.builder.instance(&name, call);
            if call.is_none() {
                self.builder.add_entries(instance, self.count(function.counts.entry));
            }
            owners.insert(index, (instance, scope.map_or(0, |it| it.first_line)));
        }
        owners[&scope]
    }

    fn callees(
        &self,
        address: u64,
        flow: Flow,
        function: &SampledFunction,
        block: BlockId,
    ) -> Vec<(&'a [u8], f64)> {
        let count = function.counts.blocks[block];
        match flow {
            Flow::Call(Some(target)) | Flow::Jump(Some(target)) => {
                let callee =
                    self.program().symbol_at(target).filter(|it| it.addresses.start == target);
                Vec::from_iter(callee.map(|it| (&it.name[..], count)))
            }
            Flow::Call(None) => {
                let call = Place { program: self.index, address };
                // The call's own count is the better estimate of the sum.
                let scale = count / self.calls.targets(call).map(|(_, flow)| flow).sum::<f64>();
                let named = |(target, flow): (Place, f64)| {
                    let symbol = self.programs.get(target.program)?.symbol_at(target.address)?;
                    Some((&symbol.name[..], flow * scale))
                };
                self.calls.targets(call).filter_map(named).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Copies of a source construct add up. But one construct may also span several blocks, so the flow that
/// goes straight from one of its blocks to another is counted only once.
fn count_of(function: &SampledFunction, blocks: &BTreeMap<BlockId, u16>) -> f64 {
    let (cfg, counts) = (&function.code.cfg, &function.counts);
    let (mut sum, mut hottest) = (0.0, 0.0_f64);
    for (&block, &factor) in blocks {
        let is_inner = |edge| cfg.source(edge) < block && blocks.contains_key(&cfg.source(edge));
        let inner = cfg.incoming(block).iter().filter(|&&edge| is_inner(edge));
        let arrivals = counts.blocks[block] - inner.map(|&edge| counts.edges[edge]).sum::<f64>();
        sum += arrivals * f64::from(factor);
        hottest = hottest.max(counts.blocks[block] * f64::from(factor));
    }
    hottest.max(sum)
}

/// The flow into the blocks of an inlined body. A back edge among them is from a loop of that body if the
/// branch is the body's own, and otherwise from a loop around the call.
fn entries_of(function: &SampledFunction, blocks: &BTreeMap<BlockId, bool>) -> f64 {
    let (cfg, counts) = (&function.code.cfg, &function.counts);
    let arrivals = |&block: &BlockId| {
        let is_inner = |source| {
            blocks.get(&source).is_some_and(|&ends_in_body| ends_in_body || source < block)
        };
        let inner = cfg.incoming(block).iter().filter(|&&edge| is_inner(cfg.source(edge)));
        counts.blocks[block] - inner.map(|&edge| counts.edges[edge]).sum::<f64>()
    };
    blocks.keys().map(arrivals).sum()
}
