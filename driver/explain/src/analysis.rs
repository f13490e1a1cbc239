//! Combines a function's explain data with its entry in the block map.

use crate::function_report::FunctionReport;
use crate::ir::Ir;
use crate::line_match::LineTotals;
use crate::names::Name;
use crate::order;
use crate::subject::{Function, Subject};
use std::collections::HashSet;
use std::sync::Arc;

/// Explains every function of the subject, in order. Debug lines are read only for functions that
/// ran or whose index is in `asked`.
pub fn explain_all(subject: &Subject, asked: &[usize]) -> Vec<FunctionReport> {
    let described = subject.functions.iter().filter_map(|function| subject.description(function));
    let analysis = Analysis { subject, line_totals: LineTotals::of(described) };
    let explain = |(index, function)| {
        analysis.explain(function, subject.has_run(function) || asked.contains(&index))
    };
    let mut all: Vec<FunctionReport> = subject.functions.iter().enumerate().map(explain).collect();
    // LLVM subtracts inlined calls from a function's entry count only within one module, so the
    // machine counts of a function that was inlined elsewhere are only estimates.
    let inlined: HashSet<Arc<str>> = all.iter().flat_map(inlined_late).collect();
    for function in &mut all {
        if inlined.contains(&*Name::parse(&function.name).short()) {
            for block in function.order.iter_mut().flat_map(|order| &mut order.blocks) {
                // A count of zero stays exact: code that never ran did not run in this copy either.
                block.is_estimate |= block.count > 0;
                block.jumps.iter_mut().for_each(|jump| jump.is_estimate |= jump.count > 0);
            }
        }
    }
    all
}

/// The short names of the functions that were inlined into executed code of `function` after the
/// profile was applied.
fn inlined_late(function: &FunctionReport) -> HashSet<Arc<str>> {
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
    line_totals: LineTotals,
}

impl Analysis<'_> {
    fn explain(&self, function: &Function, with_lines: bool) -> FunctionReport {
        let (description, code) = (self.subject.description(function), function.code.as_ref());
        let ir = description.and_then(Ir::of);
        let mut report = FunctionReport {
            name: function.name.clone(),
            symbol: String::from_utf8_lossy(&function.symbol).into_owned(),
            place: description.and_then(|described| described.place(described.function.location)),
            entry_count: match (&ir, description) {
                (Some(ir), _) => ir.entry_count(),
                (None, Some(described)) => described.function.entry_count,
                (None, None) => code.map(|code| code.entry_count),
            },
            // A function without explain data was outlined or cloned from another by the optimizer.
            is_estimate: ir.as_ref().map_or(description.is_none(), Ir::is_estimate),
            code_bytes: code.iter().flat_map(|code| &code.blocks).map(|block| block.size).sum(),
            blocks: ir.as_ref().map(Ir::blocks).unwrap_or_default(),
            branches: ir.as_ref().map(Ir::branches).unwrap_or_default(),
            order: None,
        };
        // Reading debug lines takes most of the time, so it is skipped where they are not shown.
        let debug_info = if with_lines { self.subject.debug_info.as_ref() } else { None };
        report.order = match (code, &ir) {
            (Some(code), _) => {
                let ir = ir.as_ref().map(|ir| (ir, &report.blocks[..]));
                order::from_machine_code(code, debug_info, ir, &self.line_totals)
            }
            (None, Some(ir)) if !self.subject.has_code => Some(order::from_ir(ir, &report.blocks)),
            (None, _) => None,
        };
        report
    }
}
