//! Wraps the profile-use pass so that it also records the data for `pgokit explain`.

use pgokit_counter_plan::PgoVariant;
use pgokit_explain_data::{RecordPromotions, RecordedCounts, record_weights};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved};
use pgokit_profile_use::ProfileUse;
use std::cell::Cell;

thread_local! {
    /// Set between applying the profile and the next indirect-call promotion. A thread-local is
    /// enough, since a module goes through its pipeline on one thread.
    static PROFILE_IS_FRESH: Cell<bool> = const { Cell::new(false) };
}

/// Applies the profile, and records its counts in the object file. A later pass could not read them
/// back from the IR, since branch weights and entry counts are both scaled.
pub struct UseAndRecord {
    pub profile_use: ProfileUse,
}

impl ModulePass for UseAndRecord {
    const NAME: &'static str = ProfileUse::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut recorded = RecordedCounts::default();
        let variant = self.profile_use.apply(module, analyses, |plan, counts, are_inferred| {
            recorded.add(plan, counts, are_inferred);
        })?;
        if variant == Some(PgoVariant::Regular) {
            record_weights(module, analyses, &recorded);
            PROFILE_IS_FRESH.set(true);
        }
        Ok(Preserved::Nothing)
    }
}

/// Records promoted calls only right after the profile was applied. Promotion runs again after a
/// link, where the same calls would be recorded a second time.
pub struct RecordFirstPromotions;

impl ModulePass for RecordFirstPromotions {
    const NAME: &'static str = RecordPromotions::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        match PROFILE_IS_FRESH.take() {
            true => RecordPromotions.run(module, analyses),
            false => Ok(Preserved::All),
        }
    }
}
