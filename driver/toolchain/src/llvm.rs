//! Finds the headers and tools of an LLVM version.

use crate::files;
use anyhow::{Result, anyhow};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The major versions that can load the plugin.
pub const PLUGIN_VERSIONS: RangeInclusive<u32> = 19..=22;

/// Lists LLVM installations, like `PATH`. When it is set, headers are looked for nowhere else.
pub const PREFIXES_VARIABLE: &str = "PGOKIT_LLVM_DIRS";

/// Folders with `bin` and `include` that may hold LLVM `major`, best guess first.
fn prefixes(major: u32) -> Vec<PathBuf> {
    if let Some(list) = std::env::var_os(PREFIXES_VARIABLE) {
        return std::env::split_paths(&list).filter(|dir| dir.is_absolute()).collect();
    }
    let packaged =
        ["/usr/lib/llvm-", "/usr/lib64/llvm", "/usr/lib/llvm", "/usr/lib/llvm/", "/opt/llvm-"];
    let names = [
        format!("llvm-config-{major}"),
        format!("clang-{major}"),
        "llvm-config".to_owned(),
        "clang".to_owned(),
    ];
    let programs = names.into_iter().chain(std::env::var("CC").ok());
    let installed = programs.filter_map(|name| {
        Some(files::which(name)?.canonicalize().ok()?.parent()?.parent()?.to_owned())
    });
    packaged.iter().map(|stem| PathBuf::from(format!("{stem}{major}"))).chain(installed).collect()
}

fn header_version(include: &Path) -> Option<u32> {
    let config = std::fs::read_to_string(include.join("llvm/Config/llvm-config.h")).ok()?;
    let value = config.lines().find_map(|line| line.strip_prefix("#define LLVM_VERSION_MAJOR"))?;
    value.trim().parse().ok()
}

/// The folder to put on the include path for LLVM `major`.
pub fn headers(major: u32) -> Option<PathBuf> {
    let mut folders = prefixes(major).into_iter().map(|prefix| prefix.join("include"));
    folders.find(|include| header_version(include) == Some(major))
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

/// A tool such as `opt`, `llc` or `ld.lld`, of exactly this major version.
pub fn tool(name: &str, major: u32) -> Result<PathBuf> {
    let unversioned = || {
        let installed = prefixes(major).into_iter().map(|prefix| prefix.join("bin").join(name));
        installed.chain(files::which(name)).find(|program| reports_version(program, major))
    };
    files::which(format!("{name}-{major}")).or_else(unversioned).ok_or_else(|| {
        let package = match name {
            "ld.lld" => "lld",
            "clang" | "clang++" => "clang",
            _ => "llvm",
        };
        anyhow!("{name} {major} was not found; {}", install(&[format!("{package}-{major}")]))
    })
}

/// The mend for missing Debian packages.
pub(crate) fn install(packages: &[String]) -> String {
    format!("run: {}", install_command(packages))
}

pub(crate) fn install_command(packages: &[String]) -> String {
    format!("sudo apt-get install {}", packages.join(" "))
}
