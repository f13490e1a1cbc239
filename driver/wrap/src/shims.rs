//! The folder of wrappers that goes first on a build's `PATH`.
//!
//! CMake and Meson remember these paths, so each wrapper is a script that needs neither pgokit nor
//! a wrapped build: without them it runs its compiler.

use crate::config::Environment;
use crate::running;
use anyhow::{Context, Result};
use pgokit_intercept::{ENTRY_ARGUMENT, PROGRAM_FILE};
use pgokit_system::files::{self, WRAPPER_FOLDER_MARK};
use pgokit_system::process::BUILD_VARIABLE;
use pgokit_system::text::shell_word_bytes;
use pgokit_toolchain::{Cache, CompilerVariable, Toolchain, compiler};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Makes the wrappers, and returns the variables that lead a build to them.
pub(crate) fn install(cache: &Cache, toolchain: &Toolchain) -> Result<Environment> {
    let mut targets = toolchain.programs.clone();
    let mut drivers = Vec::new();
    if let Some(clang) = &toolchain.clang {
        let named_cxx = CompilerVariable::read("CXX").filter(|named| named.compiler != "c++");
        let cxx = named_cxx
            .map_or_else(|| compiler::cxx_driver(clang), |named| files::which(named.compiler));
        for (variable, generic, driver) in
            [("CC", "cc", Some(clang.path.0.clone())), ("CXX", "c++", cxx)]
        {
            let Some(driver) = driver.map(unwrapped) else { continue };
            let name = files::file_name(&driver).to_owned();
            let on_path = name_on_path(&toolchain.programs, &driver);
            targets.insert(name.clone(), driver.clone());
            targets.insert(generic.to_owned(), driver);
            drivers.push((variable, name, on_path));
        }
    }
    let folder = write_folder(cache, &targets)?;
    let path = std::env::join_paths([folder.clone()].into_iter().chain(files::search_path()));
    let path = path.context(
        "the cache folder cannot go on PATH; set PGOKIT_CACHE_DIR to a path without ':'",
    )?;
    let mut environment = vec![("PATH".into(), path)];
    for (variable, name, on_path) in drivers {
        // Prefer a bare name, if it finds the same compiler without pgokit. Otherwise use the
        // wrapper's path, unless that has spaces, at which a build would split it.
        let whole = folder.join(&name).into_os_string().into_string().ok();
        let word = on_path.or(whole.filter(|path| !path.contains(' '))).unwrap_or(name);
        let value = match CompilerVariable::read(variable) {
            Some(named) => format!("{}{word}{}", named.before, named.after),
            None => word,
        };
        environment.push((variable.into(), value.into()));
    }
    Ok(environment)
}

/// A name under which `PATH` has this driver, such as `clang-22` for `/usr/lib/llvm-22/bin/clang`.
/// A build may record its `CC`, and the path of a wrapper would reveal the user's cache folder.
fn name_on_path(programs: &BTreeMap<String, PathBuf>, driver: &Path) -> Option<String> {
    let own_name = files::file_name(driver);
    if programs.get(own_name).is_some_and(|path| path == driver) {
        return Some(own_name.to_owned());
    }
    // The name without its version tells clang its language and its target, so that must match.
    let kind =
        |name: &str| name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '-').to_owned();
    let real = driver.canonicalize().ok()?;
    let is_same = |(name, path): &(&String, &PathBuf)| {
        kind(name) == kind(own_name) && path.canonicalize().is_ok_and(|path| path == real)
    };
    programs.iter().find(is_same).map(|(name, _)| name.clone())
}

/// The compiler behind `program`, if that is one of our wrappers.
pub(crate) fn unwrapped(program: PathBuf) -> PathBuf {
    let list = program.with_file_name(WRAPPER_FOLDER_MARK);
    let targets = files::load_json::<BTreeMap<String, files::AnyPath>>(&list);
    let target = targets.and_then(|mut targets| targets.remove(files::file_name(&program)));
    target.map_or(program, |target| target.0)
}

/// The folder in the cache that has a subfolder for each set of wrappers.
pub(crate) fn folder_in(cache: &Path) -> PathBuf {
    cache.join("wrappers")
}

fn write_folder(cache: &Cache, targets: &BTreeMap<String, PathBuf>) -> Result<PathBuf> {
    let scripts: Vec<_> = targets.iter().map(|(name, target)| (name, script(target))).collect();
    let key = files::digest(scripts.iter().flat_map(|(name, script)| [name.as_bytes(), script]));
    let folder = folder_in(&cache.folder).join(key);
    let mark = folder.join(WRAPPER_FOLDER_MARK);
    if !mark.exists() {
        let _lock = files::lock(&folder)?;
        for (name, script) in scripts.iter().filter(|(name, _)| !folder.join(name).exists()) {
            files::write_with_mode(&folder.join(name), script, 0o777)?;
        }
        let stored = targets.iter().map(|(name, target)| (name, files::AnyPath(target.clone())));
        files::store_json(&mark, &stored.collect::<BTreeMap<_, _>>())?;
    }
    Ok(folder)
}

fn script(target: &Path) -> Vec<u8> {
    let head = "#!/bin/sh\n# Runs this program, through pgokit while that wraps a build.\nset -- ";
    let lookup = running::lookup_script();
    let tail = format!(
        " \"$@\"\n{lookup}\
         if [ -n \"${BUILD_VARIABLE}\" ] && [ -x \"${BUILD_VARIABLE}/{PROGRAM_FILE}\" ]; then\n  \
           exec \"${BUILD_VARIABLE}/{PROGRAM_FILE}\" {ENTRY_ARGUMENT} \"$@\"\n\
         fi\n\
         exec \"$@\"\n"
    );
    [head.as_bytes(), &shell_word_bytes(target.as_os_str()), tail.as_bytes()].concat()
}
