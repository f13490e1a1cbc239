//! Tells compilers apart, by name and by what they say about themselves.

use crate::llvm::version_after;
use anyhow::{Context, Result, anyhow};
use pgokit_protocol::target::Processor;
use pgokit_system::files::{self, AnyPath, Stamp};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The oldest LLVM whose own passes pgokit drives.
pub const OLDEST_LLVM: u32 = 13;

/// What a program is, going by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Clang,
    Rustc,
    Gcc,
    /// `cc` or `c++`, which may be anything.
    SystemCompiler,
    Cargo,
    /// ccache or sccache, with the compiler as its first argument.
    Launcher,
}

impl Role {
    /// Sees through a target before the name and a version after it.
    pub fn of(program: &(impl AsRef<OsStr> + ?Sized)) -> Option<Self> {
        match split_target(name_without_version(program)).1 {
            "clang" | "clang++" => Some(Self::Clang),
            "gcc" | "g++" => Some(Self::Gcc),
            "cc" | "c++" => Some(Self::SystemCompiler),
            "rustc" => Some(Self::Rustc),
            "cargo" => Some(Self::Cargo),
            "ccache" | "sccache" => Some(Self::Launcher),
            _ => None,
        }
    }
}

/// The Linux triple that a cross tool's name starts with, and the rest of the name.
fn split_target(name: &str) -> (Option<&str>, &str) {
    match name.rsplit_once('-') {
        Some((triple, tool)) if triple.contains("-linux") => (Some(triple), tool),
        _ => (None, name),
    }
}

fn name_without_version(program: &(impl AsRef<OsStr> + ?Sized)) -> &str {
    files::file_name(program)
        .trim_end_matches(|last: char| last.is_ascii_digit() || ".-".contains(last))
}

/// The target of a compiler that is not asked for it, going by its name.
pub(crate) fn triple_by_name(program: &Path) -> &str {
    split_target(name_without_version(program)).0.unwrap_or(Processor::HOST.triple())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiler {
    pub path: AnyPath,
    /// [`Role::Clang`] or [`Role::Rustc`].
    pub role: Role,
    /// The first line of its version.
    pub version: String,
    pub llvm: u32,
    /// What it compiles for, unless it is told otherwise.
    pub triple: String,
}

impl Compiler {
    /// Asks `program` what it is.
    pub fn identify(program: &OsStr) -> Result<Self> {
        let shown = program.display();
        let path = files::which(program).ok_or_else(|| not_found(program))?;
        let (role, flag, label) = match Role::of(program) {
            Some(Role::Rustc) => (Role::Rustc, "-vV", "LLVM version:"),
            _ => (Role::Clang, "--version", "clang version"),
        };
        let output = pgokit_system::process::run(Command::new(&path).arg(flag))?;
        let banner = String::from_utf8_lossy(&output.stdout);
        let version = banner.lines().next().unwrap_or_default().to_owned();
        let llvm = version_after(&banner, label).with_context(|| {
            format!("{shown} is not clang or rustc (it says \"{version}\"); use clang in its place")
        })?;
        let named = banner
            .lines()
            .find_map(|line| line.strip_prefix("Target: ").or(line.strip_prefix("host: ")));
        let triple = named.unwrap_or(triple_by_name(&path)).trim().to_owned();
        Ok(Self { path: AnyPath(path), role, version, llvm, triple })
    }

    /// Like [`Self::identify`], but starts the compiler only once. The answer of a real clang
    /// holds until its file changes, and goes to `lasting`. Scripts and proxies such as rustup's
    /// can answer differently next time, so theirs goes to `passing`.
    pub(crate) fn recall(program: &OsStr, lasting: &Path, passing: &Path) -> Result<Self> {
        let path = files::which(program).ok_or_else(|| not_found(program))?;
        let file = path.canonicalize().unwrap_or_else(|_| path.clone());
        let stamp = Stamp::of(&file);
        let is_real =
            Role::of(&file) == Some(Role::Clang) && stamp.is_some_and(|stamp| stamp.bytes > 20_000);
        let chosen = std::env::var_os("RUSTUP_TOOLCHAIN").filter(|_| !is_real).unwrap_or_default();
        let key = [path.as_os_str(), file.as_os_str(), &chosen].map(OsStr::as_bytes);
        let name = files::digest(key.into_iter().chain([format!("{stamp:?}").as_bytes()]));
        let note = if is_real { lasting } else { passing }.join("compilers").join(name);
        if let Some(known) = files::recall(&note) {
            return Ok(known);
        }
        let compiler = Self::identify(path.as_os_str())?;
        files::store(&note, &compiler)?;
        Ok(compiler)
    }

    pub fn name(&self) -> &str {
        files::file_name(&*self.path)
    }

    /// Changes when the compiler does.
    pub fn identity(&self) -> String {
        files::digest([self.path.as_os_str().as_bytes(), self.version.as_bytes()])
    }

    /// Also changes when its file is replaced by one of the same version.
    pub(crate) fn stamped_identity(&self) -> String {
        files::digest([self.identity(), format!("{:?}", Stamp::of(&self.path))])
    }

    /// A file among the libraries that are installed with this clang.
    pub(crate) fn library_file(&self, name: &str) -> Option<PathBuf> {
        let real = self.path.canonicalize().ok()?;
        let places = ["../lib", "../lib64"].map(|lib| real.with_file_name(lib).join(name));
        places.into_iter().find(|file| file.exists())
    }

    /// The C++ driver that belongs to this clang.
    pub(crate) fn cxx_driver(&self) -> Option<PathBuf> {
        let beside = self.path.with_file_name(self.name().replacen("clang", "clang++", 1));
        let installed = || Some(self.path.canonicalize().ok()?.with_file_name("clang++"));
        [Some(beside), installed()].into_iter().flatten().find(|path| files::is_executable(path))
    }
}

pub(crate) fn not_found(program: &OsStr) -> anyhow::Error {
    let name = files::file_name(program).replace("++", "");
    let mend = match Role::of(program) {
        Some(Role::Rustc | Role::Cargo) => "install Rust with rustup".to_owned(),
        Some(Role::Clang | Role::Launcher) => crate::llvm::install(&[name]),
        _ => "check its name and PATH".to_owned(),
    };
    anyhow!("{} was not found; {mend}", program.display())
}

/// Every program on `PATH` that has a [`Role`], by name.
pub(crate) fn on_path() -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    for folder in files::search_path().into_iter().filter(|folder| folder.is_absolute()) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if Role::of(&name).is_some() && files::is_executable(&entry.path()) {
                found.entry(name).or_insert_with(|| entry.path());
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_through_versions_and_targets() {
        for name in ["clang", "/usr/bin/clang++-22", "clang-19.1", "x86_64-pc-linux-gnu-clang-20"] {
            assert_eq!(Role::of(name), Some(Role::Clang), "{name}");
        }
        assert_eq!(Role::of("x86_64-linux-gnu-g++-12"), Some(Role::Gcc));
        assert_eq!(
            triple_by_name(Path::new("/bin/aarch64-linux-musl-gcc-12")),
            "aarch64-linux-musl"
        );
        for name in [
            "clang-format-22",
            "clang-cl",
            "gcc-ar-12",
            "aarch64-linux-gnu-gcc-ar",
            "arm-none-eabi-gcc",
            "make",
        ] {
            assert_eq!(Role::of(name), None, "{name}");
        }
    }
}
