//! The entry point of the compiler plugin. It decides which of LLVM's passes ours replace, and
//! which they run before or after.
//!
//! The compiler still gets its usual PGO flags and builds its own pipeline, so everything else that
//! it does for PGO is unchanged.

mod cspgo;
mod explain_passes;
mod instrumentation;
mod source_name;

use cspgo::{ANCHOR_IN_RUSTC, add_cspgo};
use explain_passes::{RecordFirstPromotions, UseAndRecord};
use instrumentation::add_instrumentation;
use pgokit_explain_data::{Describe, ForgetSources, RememberSources};
use pgokit_llvm::{Analyses, Module, ModulePass, Preserved, Registry};
use pgokit_lto::{
    BindImports, DetectAssembly, EmbedBitcode, FinishBackend, ImportFunctions, MarkDeepBinding,
    PrepareBackend, inline_allocator,
};
use pgokit_profile_use::ProfileUse;
use pgokit_protocol::settings::{self, LtoPhase, ProfileUseSettings, Settings};
use pgokit_transforms::recipe::Recipe;
use pgokit_transforms::safeguards::{self, Safeguarded};
use pgokit_transforms::standard_library::{self, Calls};
use pgokit_transforms::{Phase, Transform};
use source_name::WithRelativeName;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

pgokit_llvm::plugin!(register);

/// This LLVM pass runs before any that changes code.
const AT_START: &str = "forceattrs";

fn register(plugin: &Path) -> Result<Registry, String> {
    let mut passes = Registry::default();
    match read_settings(plugin)? {
        Some(Settings::Instrument(settings)) => add_instrumentation(&mut passes, settings),
        Some(Settings::ProfileUse(settings)) => add_profile_use(&mut passes, settings),
        None => passes.instead_of("no-op-module", Describe),
    }
    Ok(passes)
}

fn add_profile_use(passes: &mut Registry, settings: ProfileUseSettings) {
    let recipe = Recipe::of(settings.transforms.iter().flat_map(|it| Transform::named(it)));
    let suitable = Vec::from_iter(recipe.suitable(settings.other_target.is_some()));
    let new_pass = || ProfileUse::new(settings.clone(), suitable.contains(&Transform::Specialize));
    let cspgo =
        || Safeguarded { pass: new_pass().context_sensitive_only(), recipe: recipe.clone() };
    if settings.trained_without_lto {
        passes.force_parameters("ipsccp<func-spec>");
    }
    match settings.lto_phase {
        LtoPhase::None => add_regular_use(passes, new_pass(), &settings, &recipe),
        LtoPhase::PreLink => {
            passes.before(AT_START, DetectAssembly);
            add_regular_use(passes, new_pass(), &settings, &recipe);
            passes.after_inlining(EmbedBitcode);
        }
        LtoPhase::Backend => add_backend(passes, cspgo()),
        LtoPhase::Linker => passes.instead_of("pgo-instr-use", cspgo()),
    }
    safeguards::register(passes, &recipe);
    for transform in &suitable {
        if settings.lto_phase != LtoPhase::Linker
            || transform.row().phase == (Phase::Ir { in_linker: true })
        {
            transform.register(passes);
        }
    }
    add_cspgo(passes, &settings, &recipe, cspgo());
    if settings.allocator.is_some() {
        inline_allocator(passes, ANCHOR_IN_RUSTC, settings.allocator);
    } else if settings.lto_phase == LtoPhase::Backend && recipe.has(Transform::Mimalloc) {
        inline_allocator(passes, "constmerge", None);
    }
}

/// The compiler runs this pass again for CSPGO, if the profile has context-sensitive counts.
fn add_regular_use(
    passes: &mut Registry,
    profile_use: ProfileUse,
    settings: &ProfileUseSettings,
    recipe: &Recipe,
) {
    let (project, recipe) = (settings.project.clone(), recipe.clone());
    profile_use.register_helpers(passes);
    if settings.other_target.is_none() {
        passes.before("pgo-instr-use", MarkDeepBinding);
    }
    if let Some(bitcode) = &settings.standard_library {
        standard_library::register(passes, "pgo-instr-use", bitcode, Calls::Hot);
    }
    if settings.explain {
        let pass = Safeguarded { pass: UseAndRecord { profile_use }, recipe };
        // By now the library's functions have their attributes, and no code has changed yet.
        passes.after("inferattrs", RememberSources);
        passes.instead_of("pgo-instr-use", WithRelativeName { project, pass });
        passes.after("pgo-instr-use", ForgetSources);
        passes.after("pgo-icall-prom", RecordFirstPromotions);
    } else {
        let pass = Safeguarded { pass: profile_use, recipe };
        passes.instead_of("pgo-instr-use", WithRelativeName { project, pass });
    }
}

/// A ThinLTO backend runs the ordinary pipeline on a module that already has the regular profile.
fn add_backend(passes: &mut Registry, cspgo: impl ModulePass) {
    passes.before(AT_START, PrepareBackend);
    passes.instead_of("pgo-instr-use", SkipFirstVisit::new(cspgo));
    // If the import ran earlier, the imported targets of indirect calls would be removed as unused.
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
    let mut settings: Settings = parsed.map_err(|cause| {
        format!("{}: {cause}; delete its folder and run pgokit again", path.display())
    })?;
    for file in settings.files_mut().into_iter().filter(|file| file.is_relative()) {
        file.0 = plugin.with_file_name(&file.0);
    }
    Ok(Some(settings))
}

/// Runs `pass` except for the first time that the pipeline reaches it. The flag is per process, so
/// the compiler must have only one module.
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
