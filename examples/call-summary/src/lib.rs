//! Prints which functions can reach recursion, an indirect call or a dynamic alloca.

use pgokit_llvm::{Analyses, Analysis, Function, Module, ModulePass, Preserved, Registry};
use std::collections::{BTreeMap, BTreeSet};

/// For each function, what it or any of its callees does.
struct CallSummary(BTreeMap<Vec<u8>, BTreeSet<&'static str>>);

impl Analysis for CallSummary {
    fn run<'ir>(module: Module<'ir>, _: &Analyses<'ir>) -> Self {
        let mut summary = Self(BTreeMap::new());
        for component in module.call_components() {
            let facts = summary.facts_of(&component);
            summary.0.extend(component.iter().map(|function| (function.name(), facts.clone())));
        }
        summary
    }
}

impl CallSummary {
    /// The members of a component reach each other, so they share their facts.
    fn facts_of(&self, component: &[Function]) -> BTreeSet<&'static str> {
        let mut facts = BTreeSet::new();
        let blocks = component.iter().flat_map(|function| function.blocks());
        for instruction in blocks.flat_map(|block| block.instructions()) {
            facts.extend(instruction.is_dynamic_alloca().then_some("dynamic alloca"));
            facts.extend(instruction.indirect_callee().map(|_| "indirect call"));
            match instruction.called_function() {
                Some(callee) if component.contains(&callee) => facts.extend(["recursion"]),
                // Callees come first, so their facts are known.
                Some(callee) => facts.extend(self.0.get(&callee.name()).into_iter().flatten()),
                None => {}
            }
        }
        facts
    }
}

struct PrintCallSummary;

impl ModulePass for PrintCallSummary {
    const NAME: &'static str = "print-call-summary";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        for (name, facts) in &analyses.get::<CallSummary>(module).0 {
            let facts = Vec::from_iter(facts.iter().copied()).join(", ");
            eprintln!(
                "{}: {}",
                name.escape_ascii(),
                if facts.is_empty() { "none" } else { &facts }
            );
        }
        Ok(Preserved::All)
    }
}

pgokit_llvm::plugin!(|_| {
    let mut passes = Registry::default();
    passes.at_end(PrintCallSummary);
    Ok(passes)
});
