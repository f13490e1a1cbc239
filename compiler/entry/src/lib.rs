//! The pass plugin that compilers load: which passes there are, and where they run.

use pgokit_instrument::{Hoist, Instrument, Lower, Probe};
use pgokit_llvm::{Analyses, Levels, Module, ModulePass, Point, Preserved, Registry};
use pgokit_profile_use::ProfileUse;
use pgokit_protocol::settings::{self, Settings};
use pgokit_survey::{Describe, KeepPromotions, Recorded, keep_weights};
use std::io::ErrorKind;
use std::path::Path;

pgokit_llvm::plugin!(register);

/// Without settings, passes run only by name.
fn register(plugin: &Path) -> Registry {
    let mut passes = Registry::default();
    match &read_settings(plugin) {
        Ok(Some(Settings::Instrument(settings))) => {
            passes.module(Instrument(settings.clone()));
            passes.module(Probe(settings.clone())).at(Point::Profiling, Levels::ALL);
            passes.each_loop(Hoist).at(Point::LateLoops, Levels::OPTIMIZED);
            passes.module(Lower(settings.clone())).at(Point::Last, Levels::ALL);
            // Markers that last until then do not keep functions from being inlined across modules.
            passes.named(Lower::NAME).at(
                Point::BeforeThinLink,
                if settings.links_itself { Levels::UNOPTIMIZED } else { Levels::ALL },
            );
        }
        Ok(Some(Settings::ProfileUse(settings))) => {
            let (profile_id, profile_use) =
                (settings.profile_id, || ProfileUse::new(settings.clone()));
            let (bare, kept) = if settings.explain {
                (Levels::NONE, Levels::ALL)
            } else {
                (Levels::ALL, Levels::NONE)
            };
            passes.module(profile_use()).at(Point::Profiling, bare);
            passes.module(UseAndKeep(profile_use(), profile_id)).at(Point::Profiling, kept);
            passes.named("pgo-icall-prom").at(Point::Profiling, Levels::OPTIMIZED);
            passes.module(KeepPromotions { profile_id }).at(Point::Profiling, kept);
            passes.applies_profile = true;
            passes.named("pgo-memop-opt").at(Point::AfterLibraryCalls, Levels::FOR_SPEED);
        }
        Ok(None) => {
            passes.module(Instrument(Default::default()));
            passes.module(Describe);
        }
        Err(cause) => passes.module(Refuse(cause.clone())).at(Point::Profiling, Levels::ALL),
    }
    passes
}

fn read_settings(plugin: &Path) -> Result<Option<Settings>, String> {
    let path = plugin.with_file_name(settings::FILE_NAME);
    let parsed = match std::fs::read(&path) {
        Ok(json) => serde_json::from_slice(&json).map_err(|error| error.to_string()),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => Err(error.to_string()),
    };
    parsed.map(Some).map_err(|cause| {
        format!("{}: {cause}; delete its folder and run pgokit again", path.display())
    })
}

/// Applies the profile with this id, and keeps its counts for `pgokit explain`. The IR cannot carry
/// them to a later pass: its weights are scaled, and its entry counts are fitted.
struct UseAndKeep(ProfileUse, u64);

impl ModulePass for UseAndKeep {
    const NAME: &'static str = "pgokit-use-and-keep";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let mut recorded = Recorded::default();
        let preserved = self.0.apply(module, analyses, |plan, counts, are_inferred| {
            recorded.add(plan, counts, are_inferred);
        })?;
        keep_weights(module, analyses, self.1, &recorded);
        Ok(preserved)
    }
}

/// Fails the compilation, which must not go on as if no pass had been asked for.
struct Refuse(String);

impl ModulePass for Refuse {
    const NAME: &'static str = "pgokit-refuse";

    fn run<'ir>(&self, _: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        Err(self.0.clone())
    }
}
