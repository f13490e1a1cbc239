//! Chooses the compilers and passes for a build, before it starts.

use crate::cache::Cache;
use crate::compiler;
use crate::llvm::{self, SUGGESTED_VERSION, TESTED_VERSIONS};
use crate::trial;
use anyhow::{Context, Result, bail, ensure};
use pgokit_cmdline::Role;
use pgokit_plan::{Compiler, OLDEST_LLVM, Passes, choose_passes};
use pgokit_system::files;
use pgokit_transforms::Transform;
use pgokit_transforms::recipe::Recipe;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Receives a line of progress or a warning, since only `src/` prints.
pub type Notify<'a> = &'a dyn Fn(&str);

/// What a build is expected to compile. Other compilers are still wrapped when they turn up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Languages {
    C,
    Rust,
    /// A script or a Makefile, which may call clang or rustc.
    Unknown,
}

impl Languages {
    /// A guess from the words of the build command and the files in the current folder.
    pub fn of_command<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let named = words.into_iter().find_map(|word| match (Role::of(word), word) {
            (Some(Role::Cargo | Role::Rustc), _) => Some(Self::Rust),
            (Some(Role::Clang | Role::Bazel), _) | (_, "cmake" | "meson" | "./configure") => {
                Some(Self::C)
            }
            _ => None,
        });
        named.unwrap_or(if Path::new("Cargo.toml").exists() { Self::Rust } else { Self::Unknown })
    }
}

/// `CC` or `CXX`: a compiler, perhaps with a launcher before it and flags after it.
pub struct CompilerVariable {
    pub before: String,
    pub compiler: String,
    pub after: String,
}

impl CompilerVariable {
    pub fn read(name: &str) -> Option<Self> {
        let value = std::env::var(name).ok()?;
        let words: Vec<&str> = match files::which(&value) {
            Some(_) => vec![&value],
            None => value.split_whitespace().collect(),
        };
        let index = words.iter().position(|word| Role::of(word) != Some(Role::Launcher))?;
        Some(Self {
            before: words[..index].iter().map(|word| format!("{word} ")).collect(),
            compiler: words[index].to_owned(),
            after: words[index + 1..].iter().map(|word| format!(" {word}")).collect(),
        })
    }
}

pub struct Toolchain {
    /// What `cc`, and a build that names no compiler, will run.
    pub clang: Option<Compiler>,
    pub rustc: Option<Compiler>,
    /// [`Passes::Auto`] only if the main compiler runs our passes.
    pub passes: Passes,
    /// Every compiler and build tool on `PATH`, by name. It is empty for a single call.
    pub programs: BTreeMap<String, PathBuf>,
}

impl Toolchain {
    /// Finds the compilers for a whole build.
    pub fn for_build(
        cache: &Cache,
        languages: Languages,
        passes: Passes,
        notify: Notify,
    ) -> Result<Self> {
        let programs = compiler::on_path();
        let scratch = files::temp_dir()?;
        let identify = |program: &OsStr| compiler::identify_cached(program, cache, scratch.path());
        let rustc_name = std::env::var_os("RUSTC").unwrap_or_else(|| OsString::from("rustc"));
        let mut rustc =
            (languages == Languages::Rust).then(|| identify(&rustc_name)).transpose()?;
        let installed =
            compiler::clangs(&programs).filter_map(|path| identify(path.as_os_str()).ok());
        let preferred = best_clang(installed, rustc.as_ref());
        let clang = match CompilerVariable::read("CC").filter(|named| named.compiler != "cc") {
            None => preferred,
            // Rust code gains even when the C in its dependencies cannot.
            Some(named) if rustc.is_some() => identify(named.compiler.as_ref()).ok(),
            Some(named) => Some(identify(named.compiler.as_ref()).with_context(|| {
                let better = preferred.as_ref().map_or("clang", Compiler::name);
                format!("CC must name a clang, as in CC={better}, or be unset")
            })?),
        };
        if clang.is_none() && languages == Languages::Unknown {
            rustc = identify(&rustc_name).ok();
        }
        let Some(main) = rustc.as_ref().or(clang.as_ref()) else {
            bail!("no clang was found on PATH; {}", llvm::install(&suggested_packages()));
        };
        let passes = passes_for_build(cache, main, passes, notify)?;
        Ok(Self { clang, rustc, passes, programs })
    }

    /// For a command that is itself one call of `program`.
    pub fn for_call(
        cache: &Cache,
        program: &OsStr,
        passes: Passes,
        notify: Notify,
    ) -> Result<Self> {
        let scratch = files::temp_dir()?;
        let compiler = compiler::identify_cached(program, cache, scratch.path())?;
        let passes = passes_for_build(cache, &compiler, passes, notify)?;
        let (rustc, clang) = match compiler.role {
            Role::Rustc => (Some(compiler), None),
            _ => (None, Some(compiler)),
        };
        Ok(Self { clang, rustc, passes, programs: BTreeMap::new() })
    }

    /// Fails before any build, if the recipe needs something that is not installed.
    pub fn check_recipe(&self, recipe: &Recipe) -> Result<()> {
        if recipe.has(Transform::Bolt) {
            llvm::bolt()?;
        }
        Ok(())
    }

    pub fn compilers(&self) -> impl Iterator<Item = &Compiler> {
        self.rustc.iter().chain(&self.clang)
    }
}

pub(crate) fn suggested_packages() -> [String; 1] {
    [format!("clang-{SUGGESTED_VERSION}")]
}

/// Prefers, in this order: a clang that can run our passes, one on rustc's LLVM version, the
/// unversioned `clang`, one whose lld is installed (in case the project asks for that linker), and
/// the newest.
pub(crate) fn best_clang(
    installed: impl Iterator<Item = Compiler>,
    rustc: Option<&Compiler>,
) -> Option<Compiler> {
    installed.filter(|clang| clang.llvm >= OLDEST_LLVM).max_by_key(|clang| {
        let is_recent = clang.llvm >= *TESTED_VERSIONS.start();
        let like_rustc = rustc.is_some_and(|rustc| rustc.llvm == clang.llvm);
        let has_lld = files::which(format!("ld.lld-{}", clang.llvm)).is_some();
        (is_recent, like_rustc, clang.name() == "clang", has_lld, clang.llvm)
    })
}

/// Decides whose passes the build uses. LLVM's instrumentation and ours need different runtimes, so
/// if the main compiler cannot run our passes, the whole build uses LLVM's.
fn passes_for_build(
    cache: &Cache,
    main: &Compiler,
    passes: Passes,
    notify: Notify,
) -> Result<Passes> {
    ensure!(
        main.llvm >= OLDEST_LLVM,
        "{} is built on LLVM {}, and pgokit needs {OLDEST_LLVM} or later; {}",
        main.name(),
        main.llvm,
        llvm::install(&suggested_packages())
    );
    cache.check_can_execute()?;
    let failure = (passes != Passes::Compiler).then(|| trial::check(cache, main).err()).flatten();
    let (takes_own, warning) =
        choose_passes(main, passes, failure.map(|it| format!("{it:#}")).as_deref())?;
    warning.iter().for_each(|warning| notify(warning));
    Ok(if takes_own { passes } else { Passes::Compiler })
}
