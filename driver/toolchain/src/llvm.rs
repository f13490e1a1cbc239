//! Finds the tools of a given LLVM version, and says how to install those that are missing.

use anyhow::{Result, anyhow};
use pgokit_bolt::Bolt;
use pgokit_system::files;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The major versions that our passes are tested with. Older ones cannot run them, and newer ones
/// must pass a trial.
pub const TESTED_VERSIONS: RangeInclusive<u32> = 16..=23;
/// The version that we suggest installing: the newest that Debian packages.
pub(crate) const SUGGESTED_VERSION: u32 = 22;

/// A list of LLVM installation prefixes, in the syntax of `PATH`. When it is set, tools without a
/// version in their name are searched for only there and on `PATH`.
pub const PREFIXES_VARIABLE: &str = "PGOKIT_LLVM_DIRS";

/// Folders with a `bin` that may hold LLVM `major`, best guess first.
fn prefixes(major: u32) -> Vec<PathBuf> {
    if let Some(list) = std::env::var_os(PREFIXES_VARIABLE) {
        return std::env::split_paths(&list).filter(|dir| dir.is_absolute()).collect();
    }
    let packaged =
        ["/usr/lib/llvm-", "/usr/lib64/llvm", "/usr/lib/llvm", "/usr/lib/llvm/", "/opt/llvm-"];
    let versioned = [format!("llvm-config-{major}"), format!("clang-{major}")];
    let names = versioned.into_iter().chain(["llvm-config", "clang"].map(String::from));
    let programs = names.chain(std::env::var("CC").ok());
    let installed = programs.filter_map(|name| {
        Some(files::which(name)?.canonicalize().ok()?.parent()?.parent()?.to_owned())
    });
    packaged.iter().map(|stem| PathBuf::from(format!("{stem}{major}"))).chain(installed).collect()
}

/// The major version in a banner such as "Debian clang version 19.1.7" or "LLVM version: 22.1.2".
pub(crate) fn version_after(banner: &str, label: &str) -> Option<u32> {
    let (_, rest) = banner.split_once(label)?;
    rest.trim_start().split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

fn reports_version(program: &Path, major: u32) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|output| {
        let banner = String::from_utf8_lossy(&output.stdout);
        ["version ", "LLD "].iter().any(|label| version_after(&banner, label) == Some(major))
    })
}

/// A tool such as `opt` or `llc`, of exactly this major version.
pub fn tool(name: &str, major: u32) -> Result<PathBuf> {
    let unversioned = || {
        let installed = prefixes(major).into_iter().map(|prefix| prefix.join("bin").join(name));
        installed.chain(files::which(name)).find(|program| reports_version(program, major))
    };
    files::which(format!("{name}-{major}")).or_else(unversioned).ok_or_else(|| {
        let package = if matches!(name, "clang" | "clang++") { "clang" } else { "llvm" };
        anyhow!("{name} {major} was not found; {}", install(&[format!("{package}-{major}")]))
    })
}

/// The newest installed version of a tool, with its major version.
pub(crate) fn newest_tool(name: &str) -> Result<(PathBuf, u32)> {
    let found = |major| tool(name, major).map(|path| (path, major));
    let newest = TESTED_VERSIONS.rev().find_map(|major| found(major).ok());
    newest.map_or_else(|| found(SUGGESTED_VERSION), Ok)
}

/// BOLT works on machine code, so its version need not match the compiler's.
pub fn bolt() -> Result<Bolt> {
    Bolt::find().ok_or_else(|| anyhow!("BOLT was not found; {}", install(&bolt_packages())))
}

pub(crate) fn bolt_packages() -> [String; 1] {
    [format!("bolt-{SUGGESTED_VERSION}")]
}

/// The advice that ends an error about missing Debian packages.
pub(crate) fn install(packages: &[String]) -> String {
    format!("run: {}", install_command(packages))
}

pub(crate) fn install_command(packages: &[String]) -> String {
    format!("sudo apt-get install {}", packages.join(" "))
}
