//! The plugin that compilers load: which of LLVM's passes ours stand in for, or run beside.
//!
//! The compiler gets its own PGO flags and builds its own pipeline, so all else that it does for a
//! profile stays as it is.

mod explaining;
mod source_name;

use explaining::{KeepFirstPromotions, UseAndKeep};
use pgokit_explain_data::Describe;
use pgokit_instrument::{Instrument, LowerMarkers, PromoteCounters};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved, Registry};
use pgokit_lto::{
    BindImports, EmbedBitcode, FinishBackend, ImportFunctions, NoteAssembly, PrepareBackend,
};
use pgokit_profile_use::ProfileUse;
use pgokit_protocol::settings::{self, InstrumentSettings, LtoPhase, ProfileUseSettings, Settings};
use pgokit_transforms::{Phase, Transform};
use source_name::WithRelativeName;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

pgokit_llvm::plugin!(register);

/// The pass that comes before any that changes code.
const AT_START: &str = "forceattrs";
/// rustc has no pass for context-sensitive PGO, so ours run before this one. It ends each pipeline
/// that goes on to machine code, under any kind of LTO, so block placement gets fitting counts.
const CSPGO_IN_RUSTC: &str = "cg-profile";

fn register(plugin: &Path) -> Result<Registry, String> {
    let mut passes = Registry::default();
    match read_settings(plugin)? {
        Some(Settings::Instrument(settings)) => add_instrumentation(&mut passes, settings),
        Some(Settings::ProfileUse(settings)) => add_profile_use(&mut passes, settings),
        None => passes.instead_of("no-op-module", Describe),
    }
    Ok(passes)
}

fn add_instrumentation(passes: &mut Registry, settings: InstrumentSettings) {
    let (project, pass) = (settings.project.clone(), Instrument(settings.clone()));
    passes.instead_of("pgo-instr-gen", WithRelativeName { project, pass });
    passes.instead_of("instrprof", LowerLater);
    // After inlining into the loop, and before unrolling and vectorization. That pass then turns a
    // count of the loop's own iterations into a formula, where a 64-bit sum would narrow its vectors.
    passes.before_loop_pass("indvars", PromoteCounters);
    // Only a pipeline that ends in machine code merges constants. Markers that last until then do
    // not keep functions from being inlined across modules.
    passes.before("constmerge", LowerMarkers(settings.clone()));
    // Full LTO merges constants before it counts. This pass would list a marker as a callee, which
    // leaves an undefined symbol.
    passes.before("cg-profile", LowerMarkers(settings.clone()));
    if !settings.links_itself {
        passes.at_end(LowerMarkers(settings));
    }
}

fn add_profile_use(passes: &mut Registry, settings: ProfileUseSettings) {
    let transforms = Vec::from_iter(settings.transforms.iter().flat_map(|it| Transform::named(it)));
    let keeps_all_sizes = transforms.contains(&Transform::Specialize);
    let new_pass = || ProfileUse::new(settings.clone(), keeps_all_sizes);
    let profile_use = new_pass();
    if settings.trained_without_lto {
        passes.always_as("ipsccp<func-spec>");
    }
    match settings.lto_phase {
        LtoPhase::None => add_regular_use(passes, profile_use, &settings),
        LtoPhase::PreLink => {
            passes.before(AT_START, NoteAssembly);
            add_regular_use(passes, profile_use, &settings);
            passes.after_inlining(EmbedBitcode);
        }
        LtoPhase::Backend => add_backend(passes, profile_use),
        LtoPhase::Linker => {
            passes.instead_of("pgo-instr-use", profile_use.context_sensitive_only())
        }
    }
    for transform in transforms {
        if settings.lto_phase != LtoPhase::Linker
            || transform.row().phase == (Phase::Ir { in_linker: true })
        {
            transform.register(passes);
        }
    }
    match (settings.cs_instrumentation.clone(), settings.adds_cspgo) {
        (Some(instrumentation), false) => add_instrumentation(passes, instrumentation),
        (Some(instrumentation), true) => {
            passes.before(CSPGO_IN_RUSTC, Instrument(instrumentation.clone()));
            passes.before(CSPGO_IN_RUSTC, LowerMarkers(instrumentation));
        }
        (None, true) => passes.before(CSPGO_IN_RUSTC, new_pass().context_sensitive_only()),
        (None, false) => {}
    }
}

/// The compiler runs this pass again for CSPGO, if the profile has context-sensitive counts.
fn add_regular_use(passes: &mut Registry, profile_use: ProfileUse, settings: &ProfileUseSettings) {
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
    passes.instead_of("pgo-instr-use", SkipFirstVisit::new(profile_use.context_sensitive_only()));
    // Any earlier, and the targets of indirect calls would be removed as unused.
    passes.before("pgo-icall-prom", ImportFunctions);
    passes.before("pgo-icall-prom", BindImports);
    passes.after_inlining(FinishBackend);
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
