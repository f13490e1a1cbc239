//! Takes back those annotations of the profile-use pass that can make code slower.

use super::selects;
use crate::recipe::Recipe;
use pgokit_llvm::{Analyses, Function, Metadata, Module, ModulePass, Preserved};
use pgokit_profile_use::set_entry_count;
use std::collections::HashSet;

/// Wraps the pass that applies the profile. Only a comparison with the IR before that pass tells the
/// profile's annotations from the source's own `cold` and `__builtin_expect`, which must stay.
pub struct Safeguarded<Pass> {
    pub pass: Pass,
    pub recipe: Recipe,
}

impl<Pass: ModulePass> ModulePass for Safeguarded<Pass> {
    const NAME: &'static str = Pass::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        if !self.recipe.has_safeguards() {
            return self.pass.run(module, analyses);
        }
        let functions = module.definitions();
        let earlier =
            Vec::from_iter(functions.iter().map(|it| (it.entry_count(), it.has_attribute("cold"))));
        let expected = HashSet::from_iter(functions.iter().flat_map(|&it| selects::biased_in(it)));
        self.pass.run(module, analyses)?;
        for (function, (entry_count, was_cold)) in functions.into_iter().zip(earlier) {
            selects::limit_bias(function, &expected, analyses);
            if self.recipe.keeps_cold_code_fast() {
                keep_fast(function, entry_count, was_cold);
                keep_out_of_line(function, analyses);
            }
        }
        Ok(Preserved::Nothing)
    }
}

/// Has a function that never ran compiled as without this profile. It is still placed with the cold
/// ones, away from the hot code.
fn keep_fast(function: Function, earlier_entry_count: Option<u64>, was_cold: bool) {
    if function.has_attribute("cold") && !was_cold {
        function.remove_attribute("cold");
        let prefix = Metadata::tagged("function_section_prefix", [Metadata::text("unlikely")]);
        function.set_metadata("section_prefix", &prefix);
    }
    match (function.entry_count(), earlier_entry_count) {
        // In context-sensitive PGO, the regular profile's count remains.
        (Some(0), Some(count)) => set_entry_count(function, count),
        (Some(0), None) => function.remove_metadata("prof"),
        _ => {}
    }
}

/// The safeguards' options raise the inliner's threshold for all cold functions. One that the source
/// marks `cold` keeps the usual threshold, unless training found it hot.
fn keep_out_of_line(function: Function, analyses: &Analyses) {
    let is_hot = function.entry_count().is_some_and(|count| analyses.is_hot_count(count));
    if function.has_attribute("cold") && !is_hot {
        function.set_string_attribute("function-inline-threshold", b"45");
    }
}
