//! Builds the plugin, its preload and the runtime, which the `pgokit` command embeds. They need
//! profiles of their own, and so a Cargo run of their own.

use std::env;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Everything that the embedded files are built from.
const SOURCES: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "common",
    "compiler",
    "instrument",
    "profdata",
    "profile-use",
    "runtime",
];

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    if env::var_os("CARGO_FEATURE_PGO").is_none() {
        return;
    }
    if env::var("TARGET").as_deref() != Ok(TARGET) {
        println!(
            "cargo::error=pgokit builds for {TARGET} only; \
             add --no-default-features to build just the portable profdata command"
        );
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder for all profiles lets `check`,
    // `clippy` and `test` share the work.
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let files = [
        ("PGOKIT_PASSES", build_library("pgokit-entry", &target_dir, &out)),
        ("PGOKIT_PRELOAD", build_library("pgokit-preload", &target_dir, &out)),
        ("PGOKIT_RUNTIME", build_runtime("executable", &target_dir, &out)),
        ("PGOKIT_LIBRARY_RUNTIME", build_runtime("standalone", &target_dir, &out)),
    ];
    for (variable, path) in files {
        let mut hasher = DefaultHasher::new();
        fs::read(&path).expect("the file was just made").hash(&mut hasher);
        println!("cargo::rustc-env={variable}={}", path.display());
        println!("cargo::rustc-env={variable}_DIGEST={:016x}", hasher.finish());
    }
}

fn build_library(package: &str, target_dir: &Path, out: &Path) -> PathBuf {
    let release = env::var("PROFILE").as_deref() == Ok("release");
    let profile = if release { "plugin" } else { "plugin-dev" };
    run(cargo("build", package, profile, target_dir));
    let built =
        target_dir.join(TARGET).join(profile).join(format!("lib{}.so", package.replace('-', "_")));
    keep(&built, out)
}

/// One object file, in which link-time optimization has left no Rust symbol visible.
fn build_runtime(feature: &str, target_dir: &Path, out: &Path) -> PathBuf {
    let built = target_dir.join(format!("{feature}_runtime.o"));
    let mut emit = std::ffi::OsString::from("--emit=obj=");
    emit.push(&built);
    let mut command = cargo("rustc", "pgokit-runtime", "runtime", target_dir);
    command.args(["--crate-type=staticlib", "--features", feature, "--"]);
    command.arg(emit);
    run(command);
    keep(&built, out)
}

fn cargo(verb: &str, package: &str, profile: &str, target_dir: &Path) -> Command {
    let mut command = Command::new(env::var_os("CARGO").expect("Cargo sets CARGO"));
    command.args([verb, "--locked", "--package", package, "--profile", profile]);
    command.args(["--target", TARGET, "--target-dir"]).arg(target_dir);
    // Flags meant for the command, such as coverage or a CPU, must not reach code that runs inside
    // other programs. An empty value also overrides flags from configuration files.
    command.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER");
    // A shared build folder is locked by the Cargo that runs this script.
    command.env("CARGO_BUILD_BUILD_DIR", target_dir);
    command
}

fn run(mut command: Command) {
    let status = command.status().expect("Cargo can be started");
    assert!(status.success(), "{command:?} failed");
}

fn keep(built: &Path, out: &Path) -> PathBuf {
    let copy = out.join(built.file_name().expect("a built file has a name"));
    fs::copy(built, &copy).expect("the build left its output");
    copy
}
