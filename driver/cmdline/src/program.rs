//! Recognizes compilers and build tools by their file names.

use pgokit_objfile::Arch;
use pgokit_system::files;
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::path::Path;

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
    /// Ignores a target triple before the name and a version after it.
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

/// The target of a compiler that cannot be asked for it, such as gcc.
pub fn triple_by_name(program: &Path) -> &str {
    split_target(name_without_version(program)).0.unwrap_or(Arch::HOST.triple())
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
