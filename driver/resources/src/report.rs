//! What `pgokit resources` answers, as text and as JSON.

use crate::flags::Flags;
use crate::graph::{Callee, Unit};
use crate::observed::Training;
use crate::totals::{Stacks, spread};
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
    /// Deepest first.
    pub functions: Vec<Usage>,
    /// The deepest of the functions that nothing calls directly.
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
    /// Over the calls that training made. This is no bound.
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
    /// The worst call chain, from this function on.
    chain: Vec<Link>,
    #[serde(skip)]
    usage: usize,
}

#[derive(Serialize)]
struct Link {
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
        let (stacks, totals) = (Stacks::of(functions), spread(unit));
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
        for (caller, call) in functions
            .iter()
            .enumerate()
            .flat_map(|(caller, function)| function.calls.iter().map(move |call| (caller, call)))
        {
            if let Callee::Function(callee) = call.callee {
                is_called[callee] |= callee != caller;
            }
        }
        // The deepest of all may lie on a cycle that nothing else enters.
        let is_entry = |&(place, &index): &(usize, &usize)| {
            !is_called[index]
                || place == 0
                    && order
                        .iter()
                        .all(|&other| is_called[other] || stacks.total(other) < stacks.total(index))
        };
        let link = |index: usize| Link {
            name: functions[index].symbol.clone(),
            own_stack: functions[index].stack,
        };
        let entry_point = |(usage, &index): (usize, &usize)| EntryPoint {
            name: functions[index].symbol.clone(),
            chain: stacks.chain(index).map(link).collect(),
            usage,
        };
        Self {
            entry_points: order
                .iter()
                .enumerate()
                .filter(is_entry)
                .take(LISTED)
                .map(entry_point)
                .collect(),
            functions: order.iter().map(usage).collect(),
            against: None,
        }
    }

    pub fn growth_over(&self, other: &Self) -> Growth {
        let before: HashMap<String, &Usage> =
            other.functions.iter().rev().map(|usage| (shown(&usage.name), usage)).collect();
        let grown = self.functions.iter().filter_map(|usage| {
            let old = before.get(&shown(&usage.name))?;
            let registers = old.gpu.zip(usage.gpu).map(|(old, new)| Registers {
                vgprs: [old.vgprs, new.vgprs],
                agprs: [old.agprs, new.agprs],
                sgprs: [old.sgprs, new.sgprs],
            });
            let has_more_registers = registers
                .iter()
                .flat_map(|all| [all.vgprs, all.agprs, all.sgprs])
                .any(|[old, new]| new > old);
            let (own_stack, total_stack) =
                ([old.own_stack, usage.own_stack], [old.total_stack, usage.total_stack]);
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

/// Each pair has the other build's figure, then this one's.
#[derive(Serialize)]
pub struct Growth {
    deepest_stack: [u64; 2],
    exact: bool,
    /// Those whose own frame grew most come first.
    grown: Vec<Grown>,
}

#[derive(Serialize)]
struct Grown {
    name: String,
    own_stack: [u64; 2],
    total_stack: [u64; 2],
    #[serde(flatten)]
    registers: Option<Registers>,
}

#[derive(Serialize)]
struct Registers {
    vgprs: [u32; 2],
    agprs: [u32; 2],
    sgprs: [u32; 2],
}

fn shown(symbol: &str) -> String {
    printable(demangle(pgokit_objfile::names::unpromoted(symbol.as_bytes())).as_bytes())
}

impl Growth {
    /// One line.
    pub fn headline(&self) -> String {
        let ([before, after], bound) =
            (self.deepest_stack, if self.exact { "exact" } else { "lower bounds" });
        let frame = self.grown.first().filter(|grown| grown.own_stack[1] > grown.own_stack[0]);
        let frame = frame.map(|Grown { name, own_stack: [old, new], .. }| {
            format!("; the frame of {} grew most, {old} -> {new}", shown(name))
        });
        format!("deepest {before} -> {after} bytes ({bound}){}", frame.unwrap_or_default())
    }
}

impl Display for Growth {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "stack: {}\n{} functions grew", self.headline(), self.grown.len())?;
        for Grown { name, own_stack: own, total_stack: total, registers } in
            self.grown.iter().take(2 * LISTED)
        {
            write!(
                f,
                "  {}: own {} -> {}, total {} -> {}",
                shown(name),
                own[0],
                own[1],
                total[0],
                total[1]
            )?;
            for (kind, [old, new]) in registers
                .iter()
                .flat_map(|all| [("VGPRs", all.vgprs), ("AGPRs", all.agprs), ("SGPRs", all.sgprs)])
            {
                write!(f, ", {kind} {old} -> {new}")?;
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
            writeln!(f, "{}: {} bytes of stack, {bound}", shown(name), usage.total_stack)?;
            usage.observed_stack.iter().try_for_each(|bytes| {
                writeln!(f, "  observed in training, which is no bound: {bytes} bytes")
            })?;
            if let Some(GpuUsage { vgprs, agprs, sgprs, uses_vcc, uses_flat_scratch }) = usage.gpu {
                writeln!(
                    f,
                    "  {vgprs} VGPRs, {agprs} AGPRs, {sgprs} SGPRs{}{}",
                    if uses_vcc { ", VCC" } else { "" },
                    if uses_flat_scratch { ", flat scratch" } else { "" }
                )?;
            }
            chain.iter().take(CHAIN_LISTED).try_for_each(|link| {
                writeln!(f, "  {:>8}  {}", link.own_stack, shown(&link.name))
            })?;
            if chain.len() > CHAIN_LISTED {
                writeln!(f, "            and {} more, in --json", chain.len() - CHAIN_LISTED)?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
