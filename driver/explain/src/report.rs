//! What `pgokit explain` answers.

use crate::against::{self, Difference};
use crate::function::Explained;
use crate::program::{Place, Subject};
use anyhow::Result;
use pgokit_profdata::cli::demangle;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::HashMap;

/// Hot code is the blocks that make up this share of all that ran.
const HOT_SHARE: f64 = 0.99;
const JUMPS_LISTED: usize = 50;

#[derive(Serialize)]
pub struct Report {
    pub subject: String,
    /// The share of the profile's counts that the build applied.
    pub applied_percent: Option<f64>,
    pub code: Option<CodeSize>,
    /// Those that were asked for, or else all that ran, hottest first.
    pub functions: Vec<Explained>,
    /// The hottest branches that do not fall through.
    pub taken_branches: Vec<TakenBranch>,
    pub promoted_calls: Vec<PromotedCall>,
    /// The other build, and how this one differs from it.
    pub against: Option<String>,
    pub differences: Vec<Difference>,
    #[serde(skip)]
    pub(crate) is_overview: bool,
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
    pub to: u64,
    pub count: u64,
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

impl Subject {
    fn chosen(&self, function: Option<&str>) -> Result<Vec<Explained>> {
        let ran = |function: &&crate::program::Function| {
            self.description(function).is_some_and(|described| !described.blocks.is_empty())
                || function.code.as_ref().is_some_and(|code| code.entry_count > 0)
        };
        let chosen = function.map_or_else(
            || Ok(self.functions.iter().filter(ran).collect()),
            |name| self.named(name),
        )?;
        let mut functions: Vec<Explained> =
            chosen.into_iter().map(|function| self.explain(function)).collect();
        functions.sort_by_cached_key(|function| Reverse(function.heat().to_bits()));
        Ok(functions)
    }

    fn code_size(&self) -> CodeSize {
        let code = self.functions.iter().filter_map(|function| function.code.as_ref());
        let mut blocks: Vec<(f64, u64)> = code
            .flat_map(|code| code.blocks.iter().map(|block| (code.count(block), block.size)))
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

    fn promoted_calls(&self) -> Vec<PromotedCall> {
        let promotions = self.surveys.iter().enumerate().flat_map(|(module, survey)| {
            survey.promotions.iter().map(move |promotion| (module, promotion))
        });
        let mut calls: Vec<PromotedCall> = promotions
            .map(|(module, call)| PromotedCall {
                caller: demangle(&call.caller),
                target: demangle(&call.target),
                weight: call.weights[0],
                other_weight: call.weights[1],
                place: self.place(module, call.location),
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

fn taken_branches(functions: &[Explained]) -> Vec<TakenBranch> {
    let blocks = functions.iter().flat_map(|function| {
        function.order.iter().flat_map(|order| &order.blocks).map(move |block| (function, block))
    });
    let mut jumps: Vec<_> = blocks
        .flat_map(|(function, block)| block.jumps.iter().map(move |jump| (function, block, jump)))
        .collect();
    jumps.retain(|(.., jump)| !jump.falls_through && jump.count > 0);
    jumps.sort_by_key(|(.., jump)| Reverse(jump.count));
    let listed = jumps.into_iter().take(JUMPS_LISTED);
    listed
        .map(|(function, block, jump)| TakenBranch {
            function: function.name.clone(),
            from: block.id,
            to: jump.to,
            count: jump.count,
            place: block.end_place.clone(),
        })
        .collect()
}

impl Report {
    pub fn new(
        subject: &Subject,
        function: Option<&str>,
        other: Option<&Subject>,
        applied_percent: Option<f64>,
    ) -> Result<Self> {
        let functions = subject.chosen(function)?;
        let mut promoted_calls = subject.promoted_calls();
        promoted_calls.retain(|call| {
            function.is_none() || functions.iter().any(|chosen| chosen.name == call.caller)
        });
        let twins = other.map(|other| other.chosen(function)).transpose()?.unwrap_or_default();
        // The builds may come from different folders.
        let by_name: HashMap<&str, &Explained> =
            twins.iter().flat_map(|twin| [(&*twin.name, twin), (&*twin.symbol, twin)]).collect();
        let twin_of = |function: &Explained| {
            by_name.get(&*function.symbol).or(by_name.get(&*function.name)).copied()
        };
        Ok(Self {
            subject: subject.path.display().to_string(),
            applied_percent,
            code: subject.has_code.then(|| subject.code_size()),
            taken_branches: taken_branches(&functions),
            promoted_calls,
            against: other.map(|other| other.path.display().to_string()),
            differences: functions
                .iter()
                .filter_map(|function| against::compare(function, twin_of(function)?))
                .collect(),
            functions,
            is_overview: function.is_none(),
        })
    }
}
