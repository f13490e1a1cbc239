//! Joins what the survey and the block map say of a function.

use crate::evidence::Ceilings;
use crate::explained::Explained;
use crate::ir::Ir;
use crate::names::Name;
use crate::order;
use crate::subject::{Function, Subject};
use std::collections::HashSet;
use std::sync::Arc;

/// One for each of the subject's functions. Of those that never ran, only the `asked` have lines.
pub fn explain_all(subject: &Subject, asked: &[usize]) -> Vec<Explained> {
    let described = subject.functions.iter().filter_map(|function| subject.description(function));
    let analysis = Analysis { subject, ceilings: Ceilings::of(described) };
    let explain = |(index, function)| {
        analysis.explain(function, subject.has_run(function) || asked.contains(&index))
    };
    let mut all: Vec<Explained> = subject.functions.iter().enumerate().map(explain).collect();
    // LLVM takes inlined calls off a function's entry count only within one module.
    let inlined: HashSet<Arc<str>> = all.iter().flat_map(inlined_late).collect();
    for function in &mut all {
        if inlined.contains(&*Name::parse(&function.name).short()) {
            for block in function.order.iter_mut().flat_map(|order| &mut order.blocks) {
                // What never ran anywhere did not run in this copy either.
                block.is_estimate |= block.count > 0;
                block.jumps.iter_mut().for_each(|jump| jump.is_estimate |= jump.count > 0);
            }
        }
    }
    all
}

/// The short names of the functions that were inlined into code that ran, after they were counted.
fn inlined_late(function: &Explained) -> HashSet<Arc<str>> {
    let early = function.blocks.iter().flat_map(|block| &block.origins);
    let early: HashSet<_> = early.map(|origin| (origin.own.number, origin.innermost())).collect();
    let blocks =
        function.order.iter().flat_map(|order| &order.blocks).filter(|block| block.count > 0);
    blocks
        .flat_map(|block| &block.origins)
        .filter(|origin| !early.contains(&(origin.own.number, origin.innermost())))
        .flat_map(|origin| origin.inlined.iter().filter_map(|inlined| inlined.function.clone()))
        .collect()
}

struct Analysis<'a> {
    subject: &'a Subject,
    ceilings: Ceilings,
}

impl Analysis<'_> {
    fn explain(&self, function: &Function, with_lines: bool) -> Explained {
        let (description, code) = (self.subject.description(function), function.code.as_ref());
        let ir = description.and_then(Ir::of);
        let mut explained = Explained {
            name: function.name.clone(),
            symbol: String::from_utf8_lossy(&function.symbol).into_owned(),
            place: description.and_then(|described| described.place(described.function.location)),
            entry_count: match (&ir, description) {
                (Some(ir), _) => ir.entry_count(),
                (None, Some(described)) => described.function.entry_count,
                (None, None) => code.map(|code| code.entry_count),
            },
            // Code without a description was made by the optimizer, from part of another function.
            is_estimate: ir.as_ref().map_or(description.is_none(), Ir::is_estimate),
            code_bytes: code.iter().flat_map(|code| &code.blocks).map(|block| block.size).sum(),
            blocks: ir.as_ref().map(Ir::blocks).unwrap_or_default(),
            branches: ir.as_ref().map(Ir::branches).unwrap_or_default(),
            order: None,
        };
        // Reading debug lines is most of the work.
        let debug_info = self.subject.debug_info.as_ref().filter(|_| with_lines);
        explained.order = match (code, &ir) {
            (Some(code), _) => {
                let ir = ir.as_ref().map(|ir| (ir, &explained.blocks[..]));
                order::real(code, debug_info, ir, &self.ceilings)
            }
            (None, Some(ir)) if !self.subject.has_code => {
                Some(order::simple(ir, &explained.blocks))
            }
            (None, _) => None,
        };
        explained
    }
}
