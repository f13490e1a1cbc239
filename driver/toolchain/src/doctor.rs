//! `pgokit doctor`: reports the compilers and linkers on this machine, and how to install what is
//! missing.

use crate::cache::Cache;
use crate::compiler;
use crate::llvm::{self, TESTED_VERSIONS};
use crate::{toolchain, trial};
use pgokit_plan::{Compiler, OLDEST_LLVM};
use pgokit_system::files;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;

#[derive(Serialize)]
pub struct Report {
    /// Whether some compiler can run pgokit's passes, and there is a linker.
    pub ready: bool,
    pub compilers: Vec<Found>,
    pub linkers: Vec<String>,
    pub cache: String,
    /// The command that installs what is missing.
    #[serde(rename = "mend")]
    pub fix: Option<String>,
    /// Tools that are not installed, and could make programs faster.
    pub optional: Vec<Optional>,
}

#[derive(Serialize)]
pub struct Optional {
    pub purpose: &'static str,
    pub command: String,
}

#[derive(Serialize)]
pub struct Found {
    pub name: String,
    pub path: String,
    pub version: String,
    pub llvm: u32,
    /// Whether builds that name no compiler get this one.
    pub default: bool,
    /// Always null, since no LLVM headers are needed. The key stays for scripts that read it.
    pub headers: (),
    /// `own`, `compiler` or `none`.
    pub passes: &'static str,
    /// How our passes get into it: `plugin` or `preload`.
    #[serde(rename = "way_in")]
    pub plugin_loading: Option<&'static str>,
    /// Why it cannot run our passes.
    pub problem: Option<String>,
}

pub fn examine(cache: &Cache) -> Report {
    let programs = compiler::on_path();
    let clangs: Vec<Compiler> = compiler::clangs(&programs)
        .filter_map(|path| compiler::identify(path.as_os_str()).ok())
        .collect();
    let rustc =
        compiler::identify(&std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into())).ok();
    let named = toolchain::CompilerVariable::read("CC")
        .and_then(|named| compiler::identify(named.compiler.as_ref()).ok());
    let best = named.or_else(|| toolchain::best_clang(clangs.iter().cloned(), None));
    let unlisted = best.iter().filter(|best| !clangs.contains(best));
    let mut missing = BTreeSet::new();
    let compilers: Vec<Found> = (clangs.iter().chain(unlisted).chain(&rustc))
        .map(|compiler| {
            let problem =
                trial::check_uncached(cache, compiler).err().map(|cause| format!("{cause:#}"));
            let loading = if compiler.is_rustc() { "preload" } else { "plugin" };
            let default = compiler.is_rustc() || best.as_ref() == Some(compiler);
            Found {
                name: compiler.name().to_owned(),
                path: compiler.path.display().to_string(),
                version: compiler.version.clone(),
                llvm: compiler.llvm,
                default,
                headers: (),
                plugin_loading: problem.is_none().then_some(loading),
                passes: match problem {
                    None => "own",
                    Some(_) if compiler.llvm >= OLDEST_LLVM => "compiler",
                    Some(_) => "none",
                },
                problem,
            }
        })
        .collect();
    if best.is_none_or(|clang| clang.llvm < *TESTED_VERSIONS.start()) {
        missing.extend(toolchain::suggested_packages());
    }
    let versioned = TESTED_VERSIONS.map(|major| format!("ld.lld-{major}"));
    let names = ["ld.bfd", "ld.gold", "ld.lld"].map(String::from).into_iter().chain(versioned);
    let linkers = Vec::from_iter(names.filter(|name| files::which(name).is_some()));
    missing.extend(linkers.is_empty().then(|| "binutils".to_owned()));
    let bolt = llvm::bolt().is_err().then(|| Optional {
        purpose: "BOLT, for layout after the link",
        command: llvm::install_command(&llvm::bolt_packages()),
    });
    Report {
        ready: !linkers.is_empty() && compilers.iter().any(|found| found.problem.is_none()),
        compilers,
        linkers,
        cache: cache.folder.display().to_string(),
        fix: (!missing.is_empty()).then(|| llvm::install_command(&Vec::from_iter(missing))),
        optional: Vec::from_iter(bolt),
    }
}

impl Found {
    fn how(&self) -> String {
        let method = match self.plugin_loading {
            Some("preload") => "through a preloaded library, since stable rustc takes no plugin",
            _ => "as a plugin, which every clang takes",
        };
        match TESTED_VERSIONS.contains(&self.llvm) {
            true => method.to_owned(),
            false => format!(
                "{method}; this version is new to pgokit, and a trial against its own passes succeeded"
            ),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let none =
            if self.compilers.is_empty() { " no clang or rustc was found on PATH" } else { "" };
        writeln!(f, "compilers:{none}")?;
        for found in &self.compilers {
            let default = if found.default { " (default)" } else { "" };
            writeln!(f, "  {}{default}: {}, LLVM {}", found.name, found.version, found.llvm)?;
            match (&found.problem, found.passes) {
                (None, _) => writeln!(f, "    runs pgokit's passes {}", found.how())?,
                (Some(problem), "compiler") => {
                    writeln!(f, "    uses its own passes, since it cannot run pgokit's: {problem}")?
                }
                (Some(_), _) => {
                    writeln!(f, "    is too old: pgokit needs LLVM {OLDEST_LLVM} or later")?
                }
            }
        }
        let linkers = if self.linkers.is_empty() { "none".into() } else { self.linkers.join(", ") };
        writeln!(f, "linkers: {linkers}")?;
        writeln!(f, "cache: {}", self.cache)?;
        for Optional { purpose, command } in &self.optional {
            writeln!(f, "optional: {purpose}: {command}")?;
        }
        match &self.fix {
            Some(command) => write!(f, "to install what is missing, run: {command}"),
            None => write!(f, "nothing is missing"),
        }
    }
}
