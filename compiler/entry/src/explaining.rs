//! Joins profile-use to the data, for builds that keep what `pgokit explain` needs.

use pgokit_counter_plan::PgoVariant;
use pgokit_explain_data::{KeepPromotions, Recorded, keep_weights};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_profile_use::ProfileUse;
use std::cell::Cell;

thread_local! {
    /// A module goes through a pipeline on one thread.
    static PROFILE_IS_FRESH: Cell<bool> = const { Cell::new(false) };
}

/// Applies the profile with this id, and keeps its counts. The IR cannot carry them to a later
/// pass: its weights are scaled, and its entry counts are fitted.
pub struct UseAndKeep {
    pub profile_use: ProfileUse,
    pub profile_id: u64,
}

impl ModulePass for UseAndKeep {
    const NAME: &'static str = ProfileUse::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut recorded = Recorded::default();
        let variant = self.profile_use.apply(module, analyses, |plan, counts, are_inferred| {
            recorded.add(plan, counts, are_inferred);
        })?;
        if variant == Some(PgoVariant::Regular) {
            keep_weights(module, analyses, self.profile_id, &recorded);
            PROFILE_IS_FRESH.set(true);
        }
        Ok(Preserved::Nothing)
    }
}

/// Calls are promoted again after a link, when the first promotions would be found a second time.
pub struct KeepFirstPromotions {
    pub profile_id: u64,
}

impl ModulePass for KeepFirstPromotions {
    const NAME: &'static str = KeepPromotions::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        match PROFILE_IS_FRESH.take() {
            true => KeepPromotions { profile_id: self.profile_id }.run(module, analyses),
            false => Ok(Preserved::All),
        }
    }
}
