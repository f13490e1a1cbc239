//! Recognizes compilers and build tools by their file names.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "std", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "std", serde(rename_all = "kebab-case"))]
pub enum Role {
    Clang,
    Rustc,
    /// GCC's driver for any language.
    Gcc,
    /// `cc` or `c++`, which may be anything, or the driver of another language that may link C.
    SystemCompiler,
    Cargo,
    Bazel,
    /// ccache, sccache or distcc, with the compiler as its first argument.
    Launcher,
}

impl Role {
    /// Ignores a target triple before the file name and a version after it.
    pub fn named(name: &str) -> Option<Self> {
        match split_target(name).1 {
            // These end in digits that are no version.
            _ if name == "cc1" => None,
            _ if name == "f77" || name == "f95" => Some(Self::Gcc),
            "clang" | "clang++" => Some(Self::Clang),
            "gcc" | "g++" | "gfortran" | "gdc" | "gccgo" => Some(Self::Gcc),
            "cc" | "c++" | "flang" | "flang-new" => Some(Self::SystemCompiler),
            "rustc" => Some(Self::Rustc),
            "cargo" => Some(Self::Cargo),
            "bazel" | "bazelisk" => Some(Self::Bazel),
            "ccache" | "sccache" | "distcc" => Some(Self::Launcher),
            _ => None,
        }
    }

    #[cfg(feature = "std")]
    pub fn of(program: &(impl AsRef<std::ffi::OsStr> + ?Sized)) -> Option<Self> {
        Self::named(std::path::Path::new(program).file_name()?.to_str()?)
    }
}

/// The triple that a cross tool's file name starts with.
pub fn triple_in_name(name: &str) -> Option<&str> {
    split_target(name).0
}

/// The triple, and the rest of the name without its version.
fn split_target(name: &str) -> (Option<&str>, &str) {
    let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || ".-".contains(last));
    match name.rsplit_once('-') {
        Some((triple, tool)) if triple.contains("-linux") => (Some(triple), tool),
        // For any other system, only clang can take part in a build.
        Some((triple, tool @ ("clang" | "clang++"))) if triple.contains('-') => {
            (Some(triple), tool)
        }
        _ => (None, name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_through_versions_and_targets() {
        for name in ["clang", "clang++-22", "clang-19.1", "x86_64-pc-linux-gnu-clang-20"] {
            assert_eq!(Role::named(name), Some(Role::Clang), "{name}");
        }
        assert_eq!(Role::named("x86_64-linux-gnu-g++-12"), Some(Role::Gcc));
        assert_eq!(Role::named("x86_64-w64-mingw32-clang++"), Some(Role::Clang));
        assert_eq!(Role::named("f95"), Some(Role::Gcc));
        assert_eq!(triple_in_name("aarch64-linux-musl-gcc-12"), Some("aarch64-linux-musl"));
        for name in [
            "clang-format-22",
            "clang-cl",
            "afl-clang",
            "gcc-ar-12",
            "aarch64-linux-gnu-gcc-ar",
            "arm-none-eabi-gcc",
            "make",
            "cc1",
            "f1",
        ] {
            assert_eq!(Role::named(name), None, "{name}");
        }
    }
}
