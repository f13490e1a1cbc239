//! Checks, once for each compiler, whether our passes work in it.
//!
//! For a tested LLVM version it is enough that they load and run. With any other version, a sample
//! program is instrumented, trained and compiled with its profile. The optimized IR must equal what
//! LLVM's own pass produces from the same profile, which shows that names, hashes, counters and
//! branch weights all agree.

use crate::cache::Cache;
use crate::llvm::TESTED_VERSIONS;
use crate::profile::InputProfile;
use crate::resolver::Resolver;
use crate::stage::{self, InstrumentMode, Mode, ProfileUseMode};
use crate::{c_interface, compiler};
use anyhow::{Context, Result, anyhow, bail, ensure};
use pgokit_objfile::{Arch, Target, marks, names};
use pgokit_plan::{CacheFile, Compiler, Passes, Plan, RuntimeFile};
use pgokit_profdata::Merge;
use pgokit_protocol::log;
use pgokit_system::files;
use pgokit_system::process::{joined, run};
use pgokit_transforms::recipe::Recipe;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Fails, with the reason, unless our passes work in `compiler`. The result of an earlier trial is
/// reused.
pub fn check(cache: &Cache, compiler: &Compiler) -> Result<()> {
    match files::load_json::<Option<String>>(&result_file(cache, compiler)?) {
        Some(None) => Ok(()),
        Some(Some(fault)) => bail!("{fault}; `pgokit doctor` tries again"),
        None => check_uncached(cache, compiler),
    }
}

/// Like [`check`], but always runs the trial, and replaces the cached result.
pub fn check_uncached(cache: &Cache, compiler: &Compiler) -> Result<()> {
    let oldest = *TESTED_VERSIONS.start();
    ensure!(compiler.llvm >= oldest, "they need LLVM {oldest} or later, not {}", compiler.llvm);
    let scratch = files::temp_dir()?;
    let trial = Trial { cache, compiler, folder: scratch.path() };
    let outcome = match TESTED_VERSIONS.contains(&compiler.llvm) {
        true => trial.passes_run(),
        false => trial.passes_run().and_then(|()| trial.agrees_with_stock()),
    };
    let fault = outcome.err().map(|fault| format!("{fault:#}"));
    log::line(|| format!("trial of {}: {}", compiler.name(), fault.as_deref().unwrap_or("passed")));
    files::store_json(&result_file(cache, compiler)?, &fault)?;
    fault.map_or(Ok(()), |fault| Err(anyhow!(fault)))
}

fn result_file(cache: &Cache, compiler: &Compiler) -> Result<PathBuf> {
    let key = files::digest([cache.identity(), compiler::stamped_identity(compiler)]);
    Ok(cache.plugin_folder()?.join(format!("trial-{key}.json")))
}

struct Trial<'a> {
    cache: &'a Cache,
    compiler: &'a Compiler,
    folder: &'a Path,
}

impl Trial<'_> {
    fn is_rustc(&self) -> bool {
        self.compiler.is_rustc()
    }

    /// The command that compiles `source` to `output` in this mode, with our passes or the
    /// compiler's. `plan` has any further flags.
    fn call(
        &self,
        source: &str,
        output: &Path,
        mode: &Mode,
        passes: Passes,
        mut plan: Plan,
    ) -> Result<Command> {
        let (cache, compiler, target) = (self.cache, self.compiler, &Target::host());
        let file = self.folder.join(if self.is_rustc() { "sample.rs" } else { "sample.c" });
        files::write(&file, source.as_bytes())?;
        let stage = &stage::prepare(cache, mode, passes)?;
        let settings = stage.settings.clone().context("a trial has a mode")?;
        let needs_c_api = c_interface::library(cache, compiler).exists();
        match passes {
            Passes::Compiler => plan.add_stock_passes(compiler, &settings),
            _ => plan.add_own_passes(compiler, settings, needs_c_api),
        }
        let resolver = Resolver { cache, stage, compiler: Some(compiler), target, plan: &plan };
        let flags = resolver.arguments(&plan.arguments)?;
        let mut command = Command::new(&*compiler.path);
        command.envs(resolver.preload()?);
        let optimized: &[&str] =
            if self.is_rustc() { &["-Copt-level=2", "-Ccodegen-units=1"] } else { &["-O2"] };
        // The sample has to run on this machine, even if the compiler's default target is another.
        if Target::parse(&self.compiler.triple).runtime_arch() != Some(Arch::HOST) {
            command.arg(joined("--target=", Arch::HOST.triple()));
        }
        command.args(optimized).args(flags).arg(file).arg("-o").arg(output);
        Ok(command)
    }

    fn passes_run(&self) -> Result<()> {
        let object = self.folder.join("empty.o");
        match self.compile_empty_file(&object) {
            Err(fault) if !self.is_rustc() && c_interface::is_cause_of(&format!("{fault:#}")) => {
                c_interface::build_library(self.cache, self.compiler)
                    .context("it was linked without LLVM's C interface")?;
                self.compile_empty_file(&object)?;
            }
            outcome => outcome?,
        }
        let how = match self.is_rustc() {
            true => "it may have LLVM linked in statically",
            false => "it ignores plugins",
        };
        let has_counters = files::satisfies(&object, marks::has_our_counters);
        ensure!(has_counters, "they did not run in it; {how}");
        Ok(())
    }

    fn compile_empty_file(&self, object: &Path) -> Result<()> {
        let mut call = self.call("", object, &instrument_mode(), Passes::Own, Plan::default())?;
        let only_compile: &[&str] =
            if self.is_rustc() { &["--crate-type=lib", "--emit=obj"] } else { &["-c"] };
        run(call.args(only_compile)).map(drop).context("it does not load them")
    }

    fn agrees_with_stock(&self) -> Result<()> {
        let context = format!("LLVM {} is new to pgokit, and in a trial", self.compiler.llvm);
        let profile = self.train().with_context(|| format!("{context} training failed"))?;
        let [theirs, ours] =
            [Passes::Compiler, Passes::Own].map(|passes| self.optimized(&profile, passes));
        let failed = || format!("{context} applying the profile failed");
        let (theirs, ours) = (theirs.with_context(failed)?, ours.with_context(failed)?);
        let has_run = ours.contains(names::APPLIED);
        ensure!(has_run, "{context} our pass was never asked to apply the profile");
        if let Some(difference) = difference(&theirs, &ours) {
            bail!("{context} its optimized code differed from ours: {difference}");
        }
        Ok(())
    }

    fn sample(&self) -> &'static str {
        if self.is_rustc() { include_str!("sample.rs.in") } else { include_str!("sample.c") }
    }

    fn train(&self) -> Result<InputProfile> {
        let [program, raw, indexed] =
            ["sample", "raw", "profile"].map(|name| self.folder.join(name));
        let (mut plan, runtime) = (Plan::default(), CacheFile::Runtime(RuntimeFile::ForPrograms));
        if self.is_rustc() {
            plan.replace_rustcs_runtime();
            plan.add_file("-Clink-arg=", runtime);
        } else {
            plan.add(["-noprofilelib"]);
            plan.add_file("", runtime);
        }
        run(&mut self.call(self.sample(), &program, &instrument_mode(), Passes::Own, plan)?)?;
        run(Command::new(program).env("LLVM_PROFILE_FILE", raw.join("sample.profraw")))?;
        let merged = Merge::new().input(raw, 1).run()?;
        merged.profile.write(&indexed, merged.format)?;
        InputProfile::open(&indexed)
    }

    fn optimized(&self, profile: &InputProfile, passes: Passes) -> Result<String> {
        let output = self.folder.join("sample.ll");
        let mode = Mode::ProfileUse(ProfileUseMode {
            profile,
            exact: true,
            partial: false,
            explain: false,
            exports: false,
            recipe: &Recipe::default(),
            cs_instrumentation: None,
            relative_names: false,
            bolt: None,
        });
        let as_text: &[&str] =
            if self.is_rustc() { &["--emit=llvm-ir"] } else { &["-S", "-emit-llvm"] };
        run(self.call(self.sample(), &output, &mode, passes, Plan::default())?.args(as_text))?;
        Ok(String::from_utf8_lossy(&files::read(&output)?).into_owned())
    }
}

fn instrument_mode() -> Mode<'static> {
    Mode::Instrument(InstrumentMode::default())
}

/// Describes the first line that differs. Everything before the first function is skipped, since
/// our pass puts its report there.
fn difference(theirs: &str, ours: &str) -> Option<String> {
    let [theirs, ours] = [theirs, ours].map(|ir| {
        let lines = ir.lines().skip_while(|line| !line.starts_with("define "));
        Vec::from_iter(lines.map(str::trim).chain(["the end"]))
    });
    let (theirs, ours) = theirs.iter().zip(&ours).find(|(theirs, ours)| theirs != ours)?;
    Some(format!("it has `{theirs}` where we have `{ours}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_and_its_metadata_are_compared() {
        let code = "define void @f() {\n  ret void\n}\n!0 = !{i64 1}\n";
        assert_eq!(difference(code, &format!("module asm \"report\"\n{code}")), None);
        let shorter = difference(code, &code.replace("!0 = !{i64 1}\n", ""));
        assert_eq!(shorter.unwrap(), "it has `!0 = !{i64 1}` where we have `the end`");
    }
}
