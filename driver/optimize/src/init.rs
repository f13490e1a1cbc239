//! Writes a `pgokit.toml` for the build system in the current folder.

use crate::config::FILE_NAME;
use anyhow::{Context, Result, ensure};
use pgokit_system::files;
use std::path::Path;

struct BuildSystem {
    name: &'static str,
    files: &'static [&'static str],
    build: &'static str,
    clean: Option<&'static str>,
}

/// CMake and Meson remember their compiler, which may be gcc. So they get a build folder that only pgokit configures.
const SYSTEMS: &[BuildSystem] = &[
    BuildSystem {
        name: "Cargo",
        files: &["Cargo.toml"],
        build: "cargo build --release",
        clean: None,
    },
    BuildSystem {
        name: "CMake",
        files: &["CMakeLists.txt"],
        build: "cmake -B build-pgo -DCMAKE_BUILD_TYPE=Release && cmake --build build-pgo -j $(nproc)",
        clean: Some("test ! -e build-pgo/CMakeCache.txt || cmake --build build-pgo --target clean"),
    },
    BuildSystem {
        name: "Meson",
        files: &["meson.build"],
        build: "(test -e build-pgo/build.ninja || meson setup --buildtype=release build-pgo) && meson compile -C build-pgo",
        clean: Some("test ! -e build-pgo/build.ninja || meson compile -C build-pgo --clean"),
    },
    BuildSystem {
        name: "autotools",
        files: &["configure", "configure.ac"],
        build: "(test -x configure || autoreconf -i) && ./configure && make -j $(nproc)",
        clean: Some("test ! -e Makefile || make clean"),
    },
    BuildSystem {
        name: "make",
        files: &["GNUmakefile", "Makefile", "makefile"],
        build: "make -j $(nproc)",
        clean: Some("make clean"),
    },
    BuildSystem {
        name: "Bazel",
        files: &["MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel"],
        build: "bazel build -c opt --disk_cache=~/.cache/bazel-disk //...",
        clean: None,
    },
];

const REST: &str = r#"
# Commands that run the program as it is really used.
train = [
    # "./program typical-input",
    # { command = "./program other-input", weight = 2, time-limit = 60 },
    # { server = "./server", ready = "./client ping", command = "./client load" },
]

# A command to time against a build without the profile. Give it other input than training.
# measure = "./program held-out-input"

# Fail unless the measurement shows these: any of "faster", "no-slower" and "same-output".
# require = ["no-slower", "same-output"]

# Fail if less than this percentage of the profile's counts is applied.
# min-applied = 90
"#;

/// Returns the name of the build system.
pub fn write() -> Result<&'static str> {
    let path = Path::new(FILE_NAME);
    ensure!(
        path.symlink_metadata().is_err(),
        "{FILE_NAME} exists already; edit it, or remove it first"
    );
    let system =
        SYSTEMS.iter().find(|system| system.files.iter().any(|file| Path::new(file).is_file()));
    let system = system.context("no Cargo, CMake, Meson, autotools, make or Bazel project is in this folder; go to its root, or pass --build to `pgokit optimize`")?;
    let has_clean_rule = |file: &&str| {
        std::fs::read(file).is_ok_and(|text| {
            String::from_utf8_lossy(&text).lines().any(|line| line.starts_with("clean"))
        })
    };
    let can_clean = system.name != "make" || system.files.iter().any(has_clean_rule);
    let clean = match system.clean {
        Some(command) if can_clean => format!("clean = \"{command}\"\n"),
        _ => String::new(),
    };
    let head = format!("# Settings for `pgokit optimize`.\n\nbuild = \"{}\"\n", system.build);
    files::write(path, (head + &clean + REST).as_bytes())?;
    Ok(system.name)
}
