//! The report of `pgokit explain`.

use crate::against::{self, Difference};
use crate::analysis::explain_all;
use crate::demangle::demangle;
use crate::function_report::FunctionReport;
use crate::lookup;
use crate::names::plain_symbol;
use crate::place::Place;
use crate::source::SourceFiles;
use crate::subject::Subject;
use anyhow::Result;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

/// The hottest blocks that together have this share of all block executions are the hot code.
const HOT_SHARE: f64 = 0.99;
const JUMPS_LISTED: usize = 50;

#[derive(Serialize)]
pub struct Report {
    pub subject: String,
    /// The share of the profile's counts that the build applied.
    pub applied_percent: Option<f64>,
    pub code: Option<CodeSize>,
    /// The functions that were asked for, or else all that ran, hottest first.
    pub functions: Vec<FunctionReport>,
    /// The hottest branches that do not fall through.
    pub taken_branches: Vec<TakenBranch>,
    pub promoted_calls: Vec<PromotedCall>,
    /// The other build, and how this one differs from it.
    pub against: Option<String>,
    pub differences: Vec<Difference>,
    #[serde(skip)]
    pub(crate) is_overview: bool,
    #[serde(skip)]
    pub(crate) files: Arc<SourceFiles>,
}

#[derive(Default, Serialize)]
pub struct CodeSize {
    pub hot_bytes: u64,
    pub warm_bytes: u64,
    /// Never reached in training, or without a profile.
    pub cold_bytes: u64,
}

#[derive(Serialize)]
pub struct TakenBranch {
    pub function: String,
    pub from: u64,
    /// `None` for a conditional tail call.
    pub to: Option<u64>,
    pub count: u64,
    pub is_estimate: bool,
    pub is_shared_dispatch: bool,
    pub place: Option<Place>,
}

#[derive(Serialize)]
pub struct PromotedCall {
    pub caller: String,
    pub target: String,
    /// The weights of this target and of all others.
    pub weight: u32,
    pub other_weight: u32,
    pub place: Option<Place>,
}

impl CodeSize {
    fn of(functions: &[FunctionReport]) -> Self {
        let orders = functions.iter().filter_map(|function| function.order.as_ref());
        let mut blocks: Vec<(f64, u64)> = orders
            .flat_map(|order| order.blocks.iter().map(|block| (block.count as f64, block.bytes)))
            .collect();
        blocks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut size, mut hot_left) =
            (CodeSize::default(), HOT_SHARE * blocks.iter().map(|&(count, _)| count).sum::<f64>());
        for (count, bytes) in blocks {
            *match (count < 0.5, hot_left > 0.0) {
                (true, _) => &mut size.cold_bytes,
                (false, true) => &mut size.hot_bytes,
                (false, false) => &mut size.warm_bytes,
            } += bytes;
            hot_left -= count;
        }
        size
    }
}

impl Subject {
    /// Explains the functions with this name, or else all that ran, hottest first. Also returns the
    /// code size of the whole executable.
    fn explain(&self, name: Option<&str>) -> Result<(Vec<FunctionReport>, CodeSize)> {
        let asked = name.map(|name| lookup::named(self, name)).transpose()?;
        let all = explain_all(self, asked.as_deref());
        let size = CodeSize::of(&all);
        let is_chosen = |&(index, _): &(usize, _)| match &asked {
            Some(asked) => asked.contains(&index),
            None => self.has_run(&self.functions[index]),
        };
        let mut chosen: Vec<FunctionReport> =
            all.into_iter().enumerate().filter(is_chosen).map(|(_, function)| function).collect();
        chosen.sort_by_cached_key(|function| Reverse(function.work.to_bits()));
        Ok((chosen, size))
    }

    fn promoted_calls(&self) -> Vec<PromotedCall> {
        let promotions = self.modules.iter().flat_map(|module| {
            module.data.promotions.iter().map(move |promotion| (module, promotion))
        });
        let names: HashMap<&[u8], &String> =
            self.functions.iter().map(|it| (plain_symbol(&it.symbol), &it.name)).collect();
        let name = |symbol: &[u8]| {
            names.get(plain_symbol(symbol)).map_or_else(|| demangle(symbol), |&name| name.clone())
        };
        let mut calls: Vec<PromotedCall> = promotions
            .map(|(module, call)| PromotedCall {
                caller: name(&call.caller),
                target: name(&call.target),
                weight: call.weights[0],
                other_weight: call.weights[1],
                place: call.location.and_then(|location| module.place(location)),
            })
            .collect();
        let key = |call: &PromotedCall| {
            (Reverse(call.weight), call.caller.clone(), call.target.clone(), call.place.clone())
        };
        calls.sort_by_cached_key(key);
        calls.dedup_by_key(|call| key(call));
        calls
    }
}

fn taken_branches(functions: &[FunctionReport]) -> Vec<TakenBranch> {
    let mut jumps = Vec::new();
    for function in functions {
        let taken = function.order.iter().flat_map(|order| order.taken_jumps());
        jumps.extend(taken.map(|jump| (function, jump)));
    }
    jumps.sort_by_key(|(.., jump)| Reverse(jump.count));
    let taken = jumps.into_iter().take(JUMPS_LISTED).map(|(function, jump)| TakenBranch {
        function: function.name.clone(),
        from: jump.from.id,
        to: jump.to,
        count: jump.count,
        is_estimate: jump.is_estimate,
        is_shared_dispatch: jump.from.is_shared_dispatch,
        place: jump.from.end_place.clone(),
    });
    taken.collect()
}

impl Report {
    pub fn new(
        subject: &Subject,
        function: Option<&str>,
        other: Option<&Subject>,
        applied_percent: Option<f64>,
    ) -> Result<Self> {
        let (functions, code_size) = subject.explain(function)?;
        let mut promoted_calls = subject.promoted_calls();
        promoted_calls.retain(|call| {
            function.is_none() || functions.iter().any(|chosen| chosen.name == call.caller)
        });
        let (others, _) =
            other.map(|other| other.explain(function)).transpose()?.unwrap_or_default();
        // Fall back to the demangled name, because the symbol of a local function contains its
        // path, and the builds may come from different directories.
        let by_name: HashMap<&str, &FunctionReport> =
            others.iter().flat_map(|it| [(&*it.name, it), (&*it.symbol, it)]).collect();
        let compare = |function: &FunctionReport| {
            let counterpart = by_name.get(&*function.symbol).or(by_name.get(&*function.name))?;
            against::compare(function, counterpart)
        };
        Ok(Self {
            subject: subject.path.display().to_string(),
            applied_percent,
            code: subject.has_code.then_some(code_size),
            taken_branches: taken_branches(&functions),
            promoted_calls,
            against: other.map(|other| other.path.display().to_string()),
            differences: functions.iter().filter_map(compare).collect(),
            functions,
            is_overview: function.is_none(),
            files: subject.files.clone(),
        })
    }
}
