//! Builds the plugin, its preload, the hook and the runtime, which the `pgokit` command embeds. They need
//! profiles of their own, and so a Cargo run of their own.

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
    "transforms",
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
    let no_runtime = builder.out.join("no_runtime");
    fs::write(&no_runtime, "").expect("OUT_DIR can be written");
    let [runtime, library_runtime, aarch64_runtime] = if builder.target == X86_64 {
        // Compiling it here would need Rust's libraries for AArch64. See `scripts/cross-build-runtime`.
        let prebuilt = builder.keep(Path::new("runtime/prebuilt/aarch64.o"));
        [builder.runtime("executable"), builder.runtime("standalone"), prebuilt]
    } else {
        [no_runtime.clone(), no_runtime, builder.runtime("standalone")]
    };
    let files = [
        ("PGOKIT_PASSES", builder.library("pgokit-entry")),
        ("PGOKIT_PRELOAD", builder.library("pgokit-preload")),
        ("PGOKIT_HOOK", builder.hook()),
        ("PGOKIT_X86_64_RUNTIME", runtime),
        ("PGOKIT_X86_64_LIBRARY_RUNTIME", library_runtime),
        ("PGOKIT_AARCH64_RUNTIME", aarch64_runtime),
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
        let profile = &profile("plugin");
        run(self.cargo("build", package, profile));
        let name = format!("lib{}.so", package.replace('-', "_"));
        self.keep(&self.target_dir.join(&self.target).join(profile).join(name))
    }

    /// It has no `std`, so it takes the runtime's profile.
    fn hook(&self) -> PathBuf {
        let mut command = self.cargo("rustc", "pgokit-intercept", "runtime");
        command.args(["--crate-type=cdylib", "--features=hook", "--", "-Cstrip=symbols"]);
        run(command);
        self.keep(&self.target_dir.join(&self.target).join("runtime/libpgokit_intercept.so"))
    }

    /// One object, in which link-time optimization has left no Rust symbol visible.
    fn runtime(&self, feature: &str) -> PathBuf {
        let built = self.target_dir.join(format!("{feature}_runtime.o"));
        let mut emit = std::ffi::OsString::from("--emit=obj=");
        emit.push(&built);
        let mut command = self.cargo("rustc", "pgokit-runtime", &profile("runtime"));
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
        // The Cargo that runs this script has checked the version of Rust, or was told not to.
        command.arg("--ignore-rust-version");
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

/// A debug build of the command embeds files with debug assertions.
fn profile(name: &str) -> String {
    if env::var("PROFILE").as_deref() == Ok("release") {
        name.to_owned()
    } else {
        format!("{name}-dev")
    }
}

fn run(mut command: Command) {
    let status = command.status().expect("Cargo can be started");
    assert!(status.success(), "{command:?} failed");
}
