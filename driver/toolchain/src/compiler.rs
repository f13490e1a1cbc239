//! Finds compilers, and queries their version, target and installed files.

use crate::cache::Cache;
use crate::llvm::version_after;
use anyhow::{Context, Result, anyhow};
use pgokit_cmdline::{ClangCall, Role, starts_with_any, triple_by_name};
use pgokit_objfile::Target;
use pgokit_plan::Compiler;
use pgokit_system::files::{self, AnyPath, Stamp};
use pgokit_system::process::{self, joined};
use pgokit_system::response;
use serde::{Serialize, de::DeserializeOwned};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Runs `program` to learn its kind, version and default target.
pub fn identify(program: &OsStr) -> Result<Compiler> {
    let shown = program.display();
    let path = files::which(program).ok_or_else(|| not_found(program))?;
    let (role, flag, label) = match Role::of(program) {
        Some(Role::Rustc) => (Role::Rustc, "-vV", "LLVM version:"),
        _ => (Role::Clang, "--version", "clang version"),
    };
    let output = process::run(Command::new(&path).arg(flag))?;
    let banner = String::from_utf8_lossy(&output.stdout);
    let version = banner.lines().next().unwrap_or_default().to_owned();
    let llvm = version_after(&banner, label).with_context(|| {
        format!("{shown} is not clang or rustc (it says \"{version}\"); use clang in its place")
    })?;
    let triple_in =
        |line| str::strip_prefix(line, "Target: ").or(str::strip_prefix(line, "host: "));
    let named = banner.lines().find_map(triple_in);
    let triple = named.unwrap_or(triple_by_name(&path)).trim().to_owned();
    let configuration = configuration_in(&banner);
    Ok(Compiler { path: AnyPath(path), role, version, llvm, triple, configuration })
}

fn configuration_in(banner: &str) -> Vec<AnyPath> {
    let names = banner.lines().filter_map(|line| line.strip_prefix("Configuration file: "));
    names.map(|name| AnyPath(name.into())).collect()
}

/// The options that clang reads from configuration files for this call. Its answer is kept in
/// `scratch`.
pub fn configured_options(
    clang: &Compiler,
    call: &ClangCall,
    scratch: &Path,
) -> Result<Vec<OsString>> {
    const CHOOSING: [&str; 6] =
        ["--config", "--no-default-config", "--driver-mode", "--target", "-target", "-m32"];
    let chooses = |option: &&Vec<OsString>| starts_with_any(&option[0], &CHOOSING);
    let flags = Vec::from_iter(call.options.iter().filter(chooses).flatten());
    let ask = || {
        let output = process::run(Command::new(&*clang.path).args(&flags).arg("--version"));
        let banner = output.map(|output| output.stdout).unwrap_or_default();
        Ok(configuration_in(&String::from_utf8_lossy(&banner)))
    };
    let key = format!("{:?}", (&clang.path, &flags, std::env::current_dir().ok()));
    let paths = match flags.is_empty() {
        true => clang.configuration.clone(),
        false => cached(&scratch.join("configurations").join(files::digest([key])), ask)?,
    };
    Ok(paths.iter().flat_map(|path| response::read_configuration(path)).collect())
}

/// Like [`identify`], but caches the answer. That of a real clang executable is valid until the
/// file changes, and is kept in the cache. Scripts and proxies such as rustup's may answer
/// differently in the next build, so their answers are kept only in `scratch`.
pub fn identify_cached(program: &OsStr, cache: &Cache, scratch: &Path) -> Result<Compiler> {
    let path = files::which(program).ok_or_else(|| not_found(program))?;
    let file = path.canonicalize().unwrap_or_else(|_| path.clone());
    let stamp = Stamp::of(&file);
    let is_real =
        Role::of(&file) == Some(Role::Clang) && stamp.is_some_and(|stamp| stamp.bytes > 20_000);
    let toolchain =
        if is_real { None } else { std::env::var_os("RUSTUP_TOOLCHAIN") }.unwrap_or_default();
    let key = [path.as_os_str(), file.as_os_str(), &toolchain].map(OsStr::as_bytes);
    let name = files::digest(key.into_iter().chain([format!("{stamp:?}").as_bytes()]));
    let answer_file = if is_real { &cache.folder } else { scratch }.join("compilers").join(name);
    cached(&answer_file, || identify(path.as_os_str()))
}

/// Returns the value that is stored in `file`, or computes and stores it.
fn cached<T: Serialize + DeserializeOwned>(
    file: &Path,
    compute: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if let Some(known) = files::load_json(file) {
        return Ok(known);
    }
    let value = compute()?;
    files::store_json(file, &value).map(|()| value)
}

/// Unlike `Compiler::identity`, this changes when the file is replaced by one of the same version.
pub fn stamped_identity(compiler: &Compiler) -> String {
    files::digest([compiler.identity(), format!("{:?}", Stamp::of(&compiler.path))])
}

/// A file among the libraries that are installed with this clang.
pub(crate) fn library_file(compiler: &Compiler, name: &str) -> Option<PathBuf> {
    let real = compiler.path.canonicalize().ok()?;
    let places = ["../lib", "../lib64"].map(|lib| real.with_file_name(lib).join(name));
    places.into_iter().find(|file| file.exists())
}

/// The C++ driver that belongs to this clang.
pub fn cxx_driver(compiler: &Compiler) -> Option<PathBuf> {
    let beside = compiler.path.with_file_name(compiler.name().replacen("clang", "clang++", 1));
    let installed = || Some(compiler.path.canonicalize().ok()?.with_file_name("clang++"));
    [Some(beside), installed()].into_iter().flatten().find(|path| files::is_executable(path))
}

/// The commands that clang's driver would run for these arguments. There are none if it refuses
/// them.
pub fn driver_commands(clang: &Path, arguments: &[OsString]) -> Vec<Vec<OsString>> {
    let output = process::run(Command::new(clang).arg("-###").args(arguments));
    let printed = output.map(|output| output.stderr).unwrap_or_default();
    let lines = printed.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" \""));
    lines.map(response::split).collect()
}

/// Whether the compiler has a profile runtime of its own for `target`. The answer is kept in
/// `scratch`.
pub fn has_profile_runtime(compiler: &Compiler, target: &Target, scratch: &Path) -> Result<bool> {
    let answer_file = scratch.join(files::digest([&compiler.identity(), &target.triple]));
    cached(&answer_file, || Ok(finds_profile_runtime(compiler, target)))
}

fn finds_profile_runtime(compiler: &Compiler, target: &Target) -> bool {
    let for_target = joined("--target=", &target.triple);
    if compiler.is_rustc() {
        let mut query = Command::new(&*compiler.path);
        let printed = process::run(query.arg(for_target).arg("--print=target-libdir"));
        let folder = printed.map(|output| output.stdout).unwrap_or_default();
        files::entries(OsStr::from_bytes(folder.trim_ascii_end()).as_ref())
            .any(|library| files::file_name(&library).starts_with("libprofiler_builtins"))
    } else {
        let link = [for_target, "-fprofile-generate".into(), "-xc".into(), "/dev/null".into()];
        let is_runtime = |word: &OsString| {
            files::file_name(word).contains("clang_rt.profile") && Path::new(word).exists()
        };
        driver_commands(&compiler.path, &link).iter().flatten().any(is_runtime)
    }
}

pub fn not_found(program: &OsStr) -> anyhow::Error {
    let name = files::file_name(program).replace("++", "");
    let fix = match Role::of(program) {
        Some(Role::Rustc | Role::Cargo) => "install Rust with rustup".to_owned(),
        Some(Role::Clang | Role::Launcher) => crate::llvm::install(&[name]),
        _ => "check its name and PATH".to_owned(),
    };
    anyhow!("{} was not found; {fix}", program.display())
}

/// Every program on `PATH` that has a [`Role`], by name.
pub(crate) fn on_path() -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    for folder in files::search_path().into_iter().filter(|folder| folder.is_absolute()) {
        for path in files::entries(&folder) {
            if Role::of(&path).is_some() && files::is_executable(&path) {
                found.entry(files::file_name(&path).to_owned()).or_insert(path);
            }
        }
    }
    found
}

/// The C drivers among `programs`.
pub(crate) fn clangs(programs: &BTreeMap<String, PathBuf>) -> impl Iterator<Item = &PathBuf> {
    let is_c_driver = |name: &str| name.starts_with("clang") && !name.contains("++");
    programs.iter().filter(move |(name, _)| is_c_driver(name)).map(|(_, path)| path)
}
