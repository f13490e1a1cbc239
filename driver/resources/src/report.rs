//! The report of `pgokit resources`, as text and as JSON.

use crate::flags::Flags;
use crate::graph::Unit;
use crate::observed::Training;
use crate::totals::{Stacks, propagate};
use pgokit_io::printable;
use pgokit_objfile::demangle;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

const LISTED: usize = 10;
const CHAIN_LISTED: usize = 30;

#[derive(Serialize)]
pub struct Report {
    /// Sorted by total stack use, largest first.
    pub functions: Vec<Usage>,
    /// The functions with no direct caller that use the most stack.
    entry_points: Vec<EntryPoint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against: Option<Growth>,
}

#[derive(Serialize)]
pub struct Usage {
    /// The symbol.
    pub name: String,
    pub own_stack: u64,
    pub total_stack: u64,
    pub exact: bool,
    has_recursion: bool,
    has_indirect_call: bool,
    has_dynamic_stack: bool,
    has_unknown_callee: bool,
    /// Why the total is only a lower bound.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub why_not_exact: Vec<String>,
    /// The stack use over only the calls that were made in training. It is not an upper bound.
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_stack: Option<u64>,
    #[serde(flatten)]
    gpu: Option<GpuUsage>,
}

#[derive(Clone, Copy, Serialize)]
struct GpuUsage {
    vgprs: u32,
    agprs: u32,
    sgprs: u32,
    uses_vcc: bool,
    uses_flat_scratch: bool,
}

#[derive(Serialize)]
struct EntryPoint {
    name: String,
    /// The call chain from this function that uses the most stack.
    chain: Vec<ChainEntry>,
    /// An index into `Report::functions`.
    #[serde(skip)]
    usage: usize,
}

#[derive(Serialize)]
struct ChainEntry {
    name: String,
    own_stack: u64,
}

fn reasons(flags: Flags, unknown: Option<&str>) -> Vec<String> {
    let missing = unknown.map_or("callees that are not in the input".into(), |name| {
        format!("callees that are not in the input, such as {}", demangle(name.as_bytes()))
    });
    let all = [
        (flags.recursion, "recursion"),
        (flags.indirect_call, "indirect calls"),
        (flags.dynamic_stack, "dynamically sized stack"),
        (flags.unknown_callee, &missing),
    ];
    all.into_iter().filter(|&(holds, _)| holds).map(|(_, reason)| reason.to_owned()).collect()
}

impl Report {
    pub fn new(unit: &Unit, training: Option<&Training>) -> Self {
        let functions = &unit.functions;
        let (stacks, totals) = (Stacks::of(functions), propagate(unit));
        let observed = training.map(|training| Stacks::of(&training.restrict(functions)));
        let mut order: Vec<usize> = (0..functions.len()).collect();
        order.sort_by_key(|&index| (Reverse(stacks.total(index)), &functions[index].symbol));
        let usage = |&index: &usize| {
            let (flags, [vgprs, agprs, sgprs], unknown) = totals[index];
            let why_not_exact = reasons(flags, unknown);
            Usage {
                name: functions[index].symbol.clone(),
                own_stack: functions[index].stack,
                total_stack: stacks.total(index),
                exact: why_not_exact.is_empty(),
                has_recursion: flags.recursion,
                has_indirect_call: flags.indirect_call,
                has_dynamic_stack: flags.dynamic_stack,
                has_unknown_callee: flags.unknown_callee,
                why_not_exact,
                observed_stack: observed.as_ref().map(|observed| observed.total(index)),
                gpu: unit.gpu.map(|gpu| GpuUsage {
                    vgprs,
                    agprs,
                    sgprs: sgprs.saturating_add(gpu.reserved_sgprs(flags)),
                    uses_vcc: flags.vcc,
                    uses_flat_scratch: flags.flat_scratch,
                }),
            }
        };
        let mut is_called = vec![false; functions.len()];
        for (caller, function) in functions.iter().enumerate() {
            function.direct_callees().for_each(|callee| is_called[callee] |= callee != caller);
        }
        // The function that uses the most stack may be on a cycle that has no outside caller. It is
        // then listed too.
        let is_entry = |&(rank, &index): &(usize, &usize)| {
            let is_called_or_smaller =
                |&other: &usize| is_called[other] || stacks.total(other) < stacks.total(index);
            !is_called[index] || rank == 0 && order.iter().all(is_called_or_smaller)
        };
        let link = |index: usize| ChainEntry {
            name: functions[index].symbol.clone(),
            own_stack: functions[index].stack,
        };
        let entry_point = |(usage, &index): (usize, &usize)| EntryPoint {
            name: functions[index].symbol.clone(),
            chain: stacks.chain(index).map(link).collect(),
            usage,
        };
        let entries = order.iter().enumerate().filter(is_entry).take(LISTED);
        Self {
            entry_points: entries.map(entry_point).collect(),
            functions: order.iter().map(usage).collect(),
            against: None,
        }
    }

    pub fn growth_over(&self, other: &Self) -> Growth {
        let before: HashMap<String, &Usage> =
            other.functions.iter().rev().map(|usage| (display_name(&usage.name), usage)).collect();
        let grown = self.functions.iter().filter_map(|usage| {
            let old = before.get(&display_name(&usage.name))?;
            let registers = old.gpu.zip(usage.gpu).map(|(old, new)| Registers {
                vgprs: [old.vgprs, new.vgprs],
                agprs: [old.agprs, new.agprs],
                sgprs: [old.sgprs, new.sgprs],
            });
            let (own_stack, total_stack) =
                ([old.own_stack, usage.own_stack], [old.total_stack, usage.total_stack]);
            let mut counts = registers.iter().flat_map(|all| [all.vgprs, all.agprs, all.sgprs]);
            let has_more_registers = counts.any(|[old, new]| new > old);
            (own_stack[1] > own_stack[0] || total_stack[1] > total_stack[0] || has_more_registers)
                .then(|| Grown { name: usage.name.clone(), own_stack, total_stack, registers })
        });
        let mut grown: Vec<Grown> = grown.collect();
        grown.sort_by_key(|grown| {
            [grown.own_stack, grown.total_stack].map(|[old, new]| Reverse(new.saturating_sub(old)))
        });
        let deepest = [other, self].map(|report| report.functions.first());
        Growth {
            deepest_stack: deepest.map(|usage| usage.map_or(0, |usage| usage.total_stack)),
            exact: deepest.iter().flatten().all(|usage| usage.exact),
            grown,
        }
    }
}

/// The increase in resource use over another build. Each pair is `[other build, this build]`.
#[derive(Clone, Serialize)]
pub struct Growth {
    deepest_stack: [u64; 2],
    exact: bool,
    /// Those whose own frame grew most come first.
    grown: Vec<Grown>,
}

#[derive(Clone, Serialize)]
struct Grown {
    name: String,
    own_stack: [u64; 2],
    total_stack: [u64; 2],
    #[serde(flatten)]
    registers: Option<Registers>,
}

#[derive(Clone, Serialize)]
struct Registers {
    vgprs: [u32; 2],
    agprs: [u32; 2],
    sgprs: [u32; 2],
}

fn display_name(symbol: &str) -> String {
    printable(demangle(pgokit_objfile::names::unpromoted(symbol.as_bytes())).as_bytes())
}

impl Growth {
    /// A one-line summary.
    pub fn headline(&self) -> String {
        let ([before, after], bound) =
            (self.deepest_stack, if self.exact { "exact" } else { "lower bounds" });
        let frame = self.grown.first().filter(|grown| grown.own_stack[1] > grown.own_stack[0]);
        let frame = frame.map(|Grown { name, own_stack: [old, new], .. }| {
            format!("; the frame of {} grew most, {old} -> {new}", display_name(name))
        });
        format!("deepest {before} -> {after} bytes ({bound}){}", frame.unwrap_or_default())
    }
}

impl Display for Growth {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "stack: {}\n{} functions grew", self.headline(), self.grown.len())?;
        for Grown { name, own_stack, total_stack, registers } in self.grown.iter().take(2 * LISTED)
        {
            write!(f, "  {}: own {} -> {}", display_name(name), own_stack[0], own_stack[1])?;
            write!(f, ", total {} -> {}", total_stack[0], total_stack[1])?;
            if let Some(Registers { vgprs, agprs, sgprs }) = registers {
                for (kind, [old, new]) in [("VGPRs", vgprs), ("AGPRs", agprs), ("SGPRs", sgprs)] {
                    write!(f, ", {kind} {old} -> {new}")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(growth) = &self.against {
            return growth.fmt(f);
        }
        for EntryPoint { name, chain, usage } in &self.entry_points {
            let usage = &self.functions[*usage];
            let bound = if usage.exact {
                "exact".to_owned()
            } else {
                format!("a lower bound, because of {}", usage.why_not_exact.join("; "))
            };
            writeln!(f, "{}: {} bytes of stack, {bound}", display_name(name), usage.total_stack)?;
            if let Some(bytes) = usage.observed_stack {
                writeln!(f, "  observed in training, which is no bound: {bytes} bytes")?;
            }
            if let Some(GpuUsage { vgprs, agprs, sgprs, uses_vcc, uses_flat_scratch }) = usage.gpu {
                let vcc = if uses_vcc { ", VCC" } else { "" };
                let scratch = if uses_flat_scratch { ", flat scratch" } else { "" };
                writeln!(f, "  {vgprs} VGPRs, {agprs} AGPRs, {sgprs} SGPRs{vcc}{scratch}")?;
            }
            for link in chain.iter().take(CHAIN_LISTED) {
                writeln!(f, "  {:>8}  {}", link.own_stack, display_name(&link.name))?;
            }
            if chain.len() > CHAIN_LISTED {
                writeln!(f, "            and {} more, in --json", chain.len() - CHAIN_LISTED)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
