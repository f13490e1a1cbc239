//! Builds the plugin, its preload and the runtime, which the `pgokit` command embeds. They need
//! profiles of their own, and so a Cargo run of their own.

mod retarget;

use std::env;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

const X86_64: &str = "x86_64-unknown-linux-gnu";
const AARCH64: &str = "aarch64-unknown-linux-gnu";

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
    let target = env::var("TARGET").expect("Cargo sets TARGET");
    if ![X86_64, AARCH64].contains(&&*target) {
        println!(
            "cargo::error=pgokit builds for {X86_64} and {AARCH64} only; \
             add --no-default-features to build just the portable profdata command"
        );
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. One folder for all profiles lets `check`,
    // `clippy` and `test` share the work.
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("embedded");
    let builder = Builder { target, target_dir, out };
    let [runtime, library_runtime] =
        ["executable", "standalone"].map(|feature| builder.x86_64_runtime(feature));
    let files = [
        ("PGOKIT_PASSES", builder.library("pgokit-entry")),
        ("PGOKIT_PRELOAD", builder.library("pgokit-preload")),
        ("PGOKIT_X86_64_RUNTIME", runtime),
        ("PGOKIT_X86_64_LIBRARY_RUNTIME", library_runtime),
        ("PGOKIT_AARCH64_RUNTIME", builder.aarch64_runtime()),
    ];
    for (variable, path) in files {
        let mut hasher = DefaultHasher::new();
        fs::read(&path).expect("the file was just made").hash(&mut hasher);
        println!("cargo::rustc-env={variable}={}", path.display());
        println!("cargo::rustc-env={variable}_DIGEST={:016x}", hasher.finish());
    }
}

struct Builder {
    target: String,
    target_dir: PathBuf,
    out: PathBuf,
}

impl Builder {
    fn library(&self, package: &str) -> PathBuf {
        let release = env::var("PROFILE").as_deref() == Ok("release");
        let profile = if release { "plugin" } else { "plugin-dev" };
        run(self.cargo("build", package, profile));
        let name = format!("lib{}.so", package.replace('-', "_"));
        self.keep(&self.target_dir.join(&self.target).join(profile).join(name))
    }

    fn x86_64_runtime(&self, feature: &str) -> PathBuf {
        if self.target == X86_64 { self.runtime(feature, "obj") } else { self.no_runtime() }
    }

    fn aarch64_runtime(&self) -> PathBuf {
        if self.target == AARCH64 {
            return self.runtime("aarch64", "obj");
        }
        let object = self.out.join("aarch64_runtime.o");
        match retarget::compile(&self.runtime("aarch64", "llvm-ir"), &object) {
            Ok(()) => object,
            Err(cause) => {
                println!(
                    "cargo::warning=builds for AArch64 will get the compiler's own passes, since this rustc cannot make our runtime for it: {cause}"
                );
                self.no_runtime()
            }
        }
    }

    /// An empty file stands for a runtime that this build lacks.
    fn no_runtime(&self) -> PathBuf {
        let path = self.out.join("no_runtime");
        fs::write(&path, "").expect("OUT_DIR can be written");
        path
    }

    /// One module of this `kind`, in which link-time optimization has left no Rust symbol visible.
    fn runtime(&self, feature: &str, kind: &str) -> PathBuf {
        let built = self.target_dir.join(format!("{feature}_runtime.{kind}"));
        let mut emit = std::ffi::OsString::from(format!("--emit={kind}="));
        emit.push(&built);
        let mut command = self.cargo("rustc", "pgokit-runtime", "runtime");
        command.args(["--crate-type=staticlib", "--features", feature, "--"]).arg(emit);
        if self.target == AARCH64 {
            // Its atomics would otherwise be calls into a library that not every link has.
            command.arg("-Ctarget-feature=-outline-atomics");
        }
        run(command);
        self.keep(&built)
    }

    fn cargo(&self, verb: &str, package: &str, profile: &str) -> Command {
        let mut command = Command::new(env::var_os("CARGO").expect("Cargo sets CARGO"));
        command.args([verb, "--locked", "--package", package, "--profile", profile]);
        command.args(["--target", &self.target, "--target-dir"]).arg(&self.target_dir);
        // Flags meant for the command, such as coverage or a CPU, must not reach code that runs inside
        // other programs. An empty value also overrides flags from configuration files.
        command.env("CARGO_ENCODED_RUSTFLAGS", "").env_remove("RUSTC_WORKSPACE_WRAPPER");
        // A shared build folder is locked by the Cargo that runs this script.
        command.env("CARGO_BUILD_BUILD_DIR", &self.target_dir);
        command
    }

    fn keep(&self, built: &Path) -> PathBuf {
        let copy = self.out.join(built.file_name().expect("a built file has a name"));
        fs::copy(built, &copy).expect("the build left its output");
        copy
    }
}

fn run(mut command: Command) {
    let status = command.status().expect("Cargo can be started");
    assert!(status.success(), "{command:?} failed");
}
