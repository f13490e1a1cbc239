//! The plugin that compilers load: which of LLVM's passes ours stand in for, or run beside.
//!
//! The compiler gets its own PGO flags and builds its own pipeline, so all else that it does for a
//! profile stays as it is.

mod explaining;
mod source_name;

use explaining::{KeepFirstPromotions, UseAndKeep};
use pgokit_instrument::{Hoist, Lower, Probe};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved, Registry};
use pgokit_lto::{
    BindImports, EmbedBitcode, FinishBackend, ImportFunctions, NoteAssembly, PrepareBackend,
};
use pgokit_profile_use::{CloneForNewerCpus, ProfileUse, Specialize, SplitFastPaths};
use pgokit_protocol::settings::{self, InstrumentSettings, LtoPhase, ProfileUseSettings, Settings};
use pgokit_survey::Describe;
use source_name::WithRelativeName;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

pgokit_llvm::plugin!(register);

/// The pass that comes before any that changes code.
const AT_START: &str = "forceattrs";
/// The pass that follows inlining, and precedes vectorization and context-sensitive PGO.
const AFTER_INLINING: &str = "elim-avail-extern";

fn register(plugin: &Path) -> Result<Registry, String> {
    let mut passes = Registry::default();
    match read_settings(plugin)? {
        Some(Settings::Instrument(settings)) => add_counting(&mut passes, settings),
        Some(Settings::ProfileUse(settings)) => add_profile_use(&mut passes, settings),
        None => passes.instead_of("no-op-module", Describe),
    }
    Ok(passes)
}

fn add_counting(passes: &mut Registry, settings: InstrumentSettings) {
    let (project, pass) = (settings.project.clone(), Probe(settings.clone()));
    passes.instead_of("pgo-instr-gen", WithRelativeName { project, pass });
    passes.instead_of("instrprof", LowerLater);
    // After inlining into the loop, and before unrolling and vectorization. That pass then turns a
    // count of the loop's own turns into a formula, where a 64-bit sum would narrow its vectors.
    passes.before_loop_pass("indvars", Hoist);
    // Only a pipeline that ends in machine code merges constants. Markers that last until then do
    // not keep functions from being inlined across modules.
    passes.before("constmerge", Lower(settings.clone()));
    // Full LTO merges constants before it counts. This pass would list a marker as a callee, which
    // leaves an undefined symbol.
    passes.before("cg-profile", Lower(settings.clone()));
    if !settings.links_itself {
        passes.at_end(Lower(settings));
    }
}

fn add_profile_use(passes: &mut Registry, settings: ProfileUseSettings) {
    let profile_use = ProfileUse::new(settings.clone());
    if settings.trained_without_lto {
        passes.always_as("ipsccp<func-spec>");
    }
    match settings.lto_phase {
        LtoPhase::None => add_first_round(passes, profile_use, &settings),
        LtoPhase::PreLink => {
            passes.before(AT_START, NoteAssembly);
            add_first_round(passes, profile_use, &settings);
            passes.before(AFTER_INLINING, EmbedBitcode);
        }
        LtoPhase::Backend => add_backend(passes, profile_use),
        LtoPhase::Linker => passes.instead_of("pgo-instr-use", profile_use.second_round()),
    }
    if settings.fast_paths {
        // In a build with LTO of its own, only the linker comes to this place.
        passes.before(AFTER_INLINING, SplitFastPaths);
    }
    if settings.lto_phase != LtoPhase::Linker {
        add_transforms(passes, &settings);
    }
    if settings.adds_second_round {
        add_second_round_to_rustc(passes, settings);
    } else if let Some(counting) = settings.second_round {
        add_counting(passes, counting);
    }
}

/// The compiler comes to the same place again for the second round, if the profile has one.
fn add_first_round(passes: &mut Registry, profile_use: ProfileUse, settings: &ProfileUseSettings) {
    let (profile_id, project) = (settings.profile_id, settings.project.clone());
    if settings.explain {
        let pass = UseAndKeep { profile_use, profile_id };
        passes.instead_of("pgo-instr-use", WithRelativeName { project, pass });
        passes.after("pgo-icall-prom", KeepFirstPromotions { profile_id });
    } else {
        passes.instead_of("pgo-instr-use", WithRelativeName { project, pass: profile_use });
    }
}

/// A backend runs the ordinary pipeline on a module that has its profile already.
fn add_backend(passes: &mut Registry, profile_use: ProfileUse) {
    passes.before(AT_START, PrepareBackend);
    passes.instead_of("pgo-instr-use", SkipFirstVisit::new(profile_use.second_round()));
    // Any earlier, and the targets of indirect calls would be removed as unused.
    passes.before("pgo-icall-prom", ImportFunctions);
    passes.before("pgo-icall-prom", BindImports);
    passes.before(AFTER_INLINING, FinishBackend);
}

/// These work before any link, so that they need nothing of the linker.
fn add_transforms(passes: &mut Registry, settings: &ProfileUseSettings) {
    if settings.specialize {
        passes.at_end(Specialize);
    }
    if settings.cpu_clones {
        // After inlining and before vectorization, which under ThinLTO waits for the link.
        passes.before(AFTER_INLINING, CloneForNewerCpus);
        passes.at_end(CloneForNewerCpus);
    }
}

/// rustc schedules no pass for it. This one ends each pipeline that goes on to machine code, under
/// any kind of LTO, and the counts from there are those that block placement needs.
fn add_second_round_to_rustc(passes: &mut Registry, settings: ProfileUseSettings) {
    const PLACE: &str = "cg-profile";
    match settings.second_round {
        Some(counting) => {
            passes.before(PLACE, Probe(counting.clone()));
            passes.before(PLACE, Lower(counting));
        }
        None => passes.before(PLACE, ProfileUse::new(settings).second_round()),
    }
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

/// LLVM lowers its counters at once. Our markers stay until the optimizer is done.
struct LowerLater;

impl ModulePass for LowerLater {
    const NAME: &'static str = "pgokit-lower-later";

    fn run<'ir>(&self, _: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        Ok(Preserved::All)
    }
}

/// For a place that the pipeline comes to twice, in a compiler that has one module.
struct SkipFirstVisit<Pass> {
    pass: Pass,
    was_visited: AtomicBool,
}

impl<Pass> SkipFirstVisit<Pass> {
    fn new(pass: Pass) -> Self {
        Self { pass, was_visited: AtomicBool::new(false) }
    }
}

impl<Pass: ModulePass> ModulePass for SkipFirstVisit<Pass> {
    const NAME: &'static str = Pass::NAME;

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        match self.was_visited.swap(true, Ordering::Relaxed) {
            true => self.pass.run(module, analyses),
            false => Ok(Preserved::All),
        }
    }
}
