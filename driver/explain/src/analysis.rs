//! Combines a function's explain data with its source and its entry in the block map.

use crate::function_report::FunctionReport;
use crate::ir::Ir;
use crate::line_match::LineTotals;
use crate::module::Module;
use crate::names::Name;
use crate::order;
use crate::source::{Catalog, Instance, SourceFiles, Written, describe};
use crate::subject::{Description, Function, Subject};
use crate::tally::Tally;
use rayon::prelude::*;
use std::collections::HashSet;
use std::sync::Arc;

/// Explains every function of the subject, in order. Only those whose index is in `asked` get
/// their source, or else all that ran.
pub fn explain_all(subject: &Subject, asked: Option<&[usize]>) -> Vec<FunctionReport> {
    let Subject { modules, catalog, functions, files, .. } = subject;
    let sources = Sources { modules, catalog, files };
    let descriptions =
        Vec::from_iter(functions.iter().map(|function| subject.description(function)));
    let line_totals = LineTotals::of(descriptions.iter().flatten().copied());
    let irs: Vec<Option<Ir>> = descriptions.par_iter().map(|it| it.and_then(Ir::of)).collect();
    let explain = |index: usize| {
        let is_shown = asked.is_none_or(|asked| asked.contains(&index));
        without_order(
            &functions[index],
            descriptions[index],
            irs[index].as_ref(),
            &sources,
            is_shown,
        )
    };
    let mut all: Vec<FunctionReport> = (0..functions.len()).into_par_iter().map(explain).collect();
    for (index, (function, report)) in functions.iter().zip(&mut all).enumerate() {
        // Reading debug lines takes most of the time, so it is skipped where they are not shown.
        let with_lines =
            subject.has_run(function) || asked.is_some_and(|asked| asked.contains(&index));
        let debug_info = if with_lines { subject.debug_info.as_ref() } else { None };
        report.order = match (&function.code, &irs[index]) {
            (Some(code), ir) => {
                let ir = ir.as_ref().map(|ir| (ir, &report.blocks[..]));
                order::from_machine_code(code, debug_info, ir, &line_totals)
            }
            (None, Some(ir)) if !subject.has_code => Some(order::from_ir(ir, &report.blocks)),
            (None, _) => None,
        };
    }
    let library = all.iter().filter(|function| function.is_library);
    let library = HashSet::<String>::from_iter(library.map(|function| function.symbol.clone()));
    for function in &mut all {
        let original = function.copy.as_ref().and_then(|copy| copy.original.as_ref());
        function.is_library |= original.is_some_and(|symbol| library.contains(symbol));
    }
    // LLVM subtracts inlined calls from a function's entry count only within one module, so the
    // machine counts of a function that was inlined elsewhere are only estimates.
    let inlined: HashSet<Arc<str>> = all.iter().flat_map(inlined_late).collect();
    for (function, Function { symbol, .. }) in all.iter_mut().zip(functions) {
        if catalog.leaking.contains(symbol)
            || inlined.contains(&*Name::parse(&function.name).short())
        {
            for block in function.order.iter_mut().flat_map(|order| &mut order.blocks) {
                // A count of zero stays exact: code that never ran did not run in this copy either.
                block.is_estimate |= block.count > 0;
                block.jumps.iter_mut().for_each(|jump| jump.is_estimate |= jump.count > 0);
                block.tail_call.iter_mut().for_each(|call| call.is_estimate |= call.count > 0);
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
        .flat_map(|origin| origin.inlined.iter().map(|inlined| inlined.function.clone()))
        .collect()
}

/// What a function's calls and source are made from. Unlike the subject, threads can share it.
struct Sources<'a> {
    modules: &'a [Module],
    catalog: &'a Catalog,
    files: &'a SourceFiles,
}

impl Sources<'_> {
    fn of_written(&self, written: &Written, report: &mut FunctionReport) {
        let instances = self.catalog.instances(self.modules, written);
        (report.calls, report.source) = describe(&instances, report.place.as_ref(), self.files);
        // The library's own code calls its functions too, and has no counters.
        if written.is_doubted || report.is_library {
            report.calls.is_approximate = true;
            report.source.mark_as_approximate();
        }
    }

    /// Nothing tells which calls of such a function were inlined before it was counted.
    fn of_counted(&self, ir: &Ir, report: &mut FunctionReport) {
        let (Description { module, function }, counts) = (ir.description, &ir.body_counts());
        let block_names = &Vec::from_iter(report.blocks.iter().map(|block| block.name.clone()));
        let instance = Instance {
            module,
            body: &function.body,
            counts,
            frame: None,
            is_optimized: true,
            block_names,
        };
        (_, report.source) = describe(&[instance], report.place.as_ref(), self.files);
        if report.is_estimate || !function.body.sites.is_empty() {
            report.source.mark_as_approximate();
        }
        report.calls = match report.entry_count {
            Some(count) if report.is_estimate => Tally::exact(count).approximate_if(true),
            count => Tally::at_least(count.unwrap_or(0)),
        };
    }
}

/// All of a report but the block order. `is_shown` tells whether it needs its source.
fn without_order(
    function: &Function,
    description: Option<Description>,
    ir: Option<&Ir>,
    sources: &Sources,
    is_shown: bool,
) -> FunctionReport {
    let (code, written) =
        (function.code.as_ref(), function.written.map(|it| &sources.catalog.functions[it]));
    let place = match written {
        Some(written) => sources.modules[written.module].declaration(written.subprogram),
        None => description.and_then(|it| it.module.declaration(it.function.body.subprogram?)),
    };
    let mut report = FunctionReport {
        name: function.name.clone(),
        symbol: String::from_utf8_lossy(&function.symbol).into_owned(),
        is_library: place.as_ref().is_some_and(|place| place.whole_line().is_in_library()),
        place,
        copy: function.copy.clone(),
        entry_count: match (ir, description) {
            (Some(ir), _) => ir.entry_count(),
            (None, Some(described)) => described.function.entry_count,
            (None, None) => Some(code.map_or(0, |code| code.entry_count)),
        },
        // Code without explain data was outlined or cloned from a function by the optimizer.
        is_estimate: ir.map_or(description.is_none() && code.is_some(), Ir::is_estimate)
            || sources.catalog.leaking.contains(&function.symbol),
        code_bytes: code.iter().flat_map(|code| &code.blocks).map(|block| block.size).sum(),
        blocks: ir.map(Ir::blocks).unwrap_or_default(),
        branches: ir.map(Ir::branches).unwrap_or_default(),
        ..FunctionReport::default()
    };
    let has_original = function.copy.as_ref().is_some_and(|copy| copy.original.is_some());
    match (written, ir) {
        (Some(written), _) => {
            report.work = written.work;
            if is_shown {
                sources.of_written(written, &mut report);
            }
        }
        (None, Some(ir)) if !has_original => {
            report.work = report.blocks.iter().fold(0.0, |sum, block| sum + block.count as f64);
            sources.of_counted(ir, &mut report);
        }
        (None, _) => {
            let entries = report.entry_count.map(Tally::exact);
            report.calls = entries.unwrap_or(Tally::UNKNOWN).approximate_if(report.is_estimate);
        }
    }
    report
}
