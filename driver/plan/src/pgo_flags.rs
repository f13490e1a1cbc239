//! The flags that make a compiler do PGO, with our passes or with its own.
//!
//! Either way the compiler gets its own PGO flag, so that it builds its PGO pipeline. For our
//! passes the plugin is loaded too: into clang by `-fpass-plugin`, and into rustc by `LD_PRELOAD`.
//! The path of the stage's folder is always among the arguments, where compiler caches see it.

use crate::compiler::Compiler;
use crate::plan::{CacheFile, Plan, RuntimeFile};
use pgokit_protocol::settings::{Counters, Settings};
use pgokit_system::process::joined;

/// Has LLVM record the final blocks with their frequencies and probabilities, for `pgokit explain`.
pub(crate) const ANALYSIS_MAP: &str = "-pgo-analysis-map=func-entry-count,bb-freq,br-prob";

impl Plan {
    /// For a call that compiles with our passes.
    pub fn add_own_passes(&mut self, compiler: &Compiler, settings: Settings, needs_c_api: bool) {
        match (&settings, compiler.is_rustc()) {
            // Our pass ignores this folder. It is there only to put the stage in the arguments.
            (Settings::Instrument(_), true) => {
                self.add_file("-Cprofile-generate=", CacheFile::PluginFolder)
            }
            (Settings::Instrument(_), false) => self.add(["-fprofile-generate"]),
            (Settings::ProfileUse(_), _) => self.add_profile(compiler),
        }
        if !compiler.is_rustc() {
            self.add_file("-fpass-plugin=", CacheFile::Plugin);
        }
        if needs_c_api {
            self.add_file("-fplugin=", CacheFile::CInterface);
        }
        self.settings = Some(settings);
    }

    /// For a call that compiles with LLVM's passes. The instrumentation flags also make it link
    /// LLVM's runtime.
    pub fn add_stock_passes(&mut self, compiler: &Compiler, settings: &Settings) {
        let Settings::Instrument(settings) = settings else {
            self.add_profile(compiler);
            if !compiler.is_rustc() {
                self.add(["-Wno-error=backend-plugin", "-Wno-profile-instr-unprofiled"]);
            }
            return;
        };
        let (generate, atomic) = match compiler.is_rustc() {
            true => ("-Cprofile-generate", "-Cllvm-args=-instrprof-atomic-counter-update-all"),
            false => ("-fprofile-generate", "-fprofile-update=atomic"),
        };
        let in_folder = settings.raw_dir.as_ref().map(|it| joined(&format!("{generate}="), &**it));
        self.add([in_folder.unwrap_or(generate.into())]);
        self.add((settings.counters == Counters::Atomic).then_some(atomic));
    }

    pub(crate) fn add_profile(&mut self, compiler: &Compiler) {
        let flag = if compiler.is_rustc() { "-Cprofile-use=" } else { "-fprofile-use=" };
        self.add_file(flag, CacheFile::Profile);
    }

    /// Keeps compiler-rt's runtime out of what rustc links or archives.
    pub fn replace_rustcs_runtime(&mut self) {
        self.add_file("-Lnative=", CacheFile::Runtime(RuntimeFile::Placeholders));
        self.add(["-lstatic=pgokit_placeholders"]);
    }
}
