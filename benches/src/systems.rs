//! How to build a workload for another system, and how to run it there.

use std::path::{Path, PathBuf};

use pgokit_testkit::{Cmd, Input, Language, Workload, repository};

use crate::cache_folder;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    Linux,
    Windows,
    MacOs,
    WebAssembly,
    Armhf,
}

fn installed(target: &str) -> String {
    Cmd::new(repository().join("scripts/install-target")).arg(target).run().stdout.trim_end().into()
}

/// The folder with what the packages for other systems lack.
fn support() -> String {
    repository().join("benches/workloads/other-systems").display().to_string()
}

impl System {
    pub const OTHERS: [Self; 4] = [Self::Windows, Self::MacOs, Self::WebAssembly, Self::Armhf];

    /// `None` where no package has Rust's standard library.
    pub fn rust_triple(self) -> Option<&'static str> {
        match self {
            Self::Linux => Some("x86_64-unknown-linux-gnu"),
            Self::Windows => Some("x86_64-pc-windows-msvc"),
            Self::MacOs => Some("aarch64-apple-darwin"),
            Self::WebAssembly => Some("wasm32-unknown-unknown"),
            Self::Armhf => None,
        }
    }

    pub fn has_libcxx(self) -> bool {
        matches!(self, Self::MacOs | Self::WebAssembly)
    }

    /// clang's flags for a compile, and those for a link.
    fn clang_flags(self, language: Language) -> [String; 2] {
        let (windows, wasm) = (support() + "/windows", support() + "/wasm");
        let wasi = format!(
            "--target=wasm32-wasi -I{wasm} -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_PROCESS_CLOCKS"
        );
        let wasi_link = "-lwasi-emulated-signal -lwasi-emulated-process-clocks \
                         -Wl,--allow-undefined,-z,stack-size=8388608";
        match self {
            Self::Linux => [String::new(), "-lm".into()],
            Self::Windows => [
                format!("--target=x86_64-w64-mingw32 -I{windows}"),
                "-fuse-ld=lld -static -pthread".into(),
            ],
            // The SDK has no libc++ to link with.
            Self::MacOs => [
                format!("--target=arm64-apple-macos13 -isysroot {}", installed("macos")),
                "-fuse-ld=lld -Wl,-undefined,dynamic_lookup".into(),
            ],
            Self::WebAssembly if language == Language::C => [
                format!(
                    "{wasi} -mexception-handling -mllvm -wasm-enable-sjlj -DL_tmpnam=32 \
                     -Wno-implicit-function-declaration -Wno-int-conversion"
                ),
                format!("{wasm}/setjmp.c {wasi_link}"),
            ],
            // Jsonnet's YAML library refuses systems and processors that it does not know.
            Self::WebAssembly => [
                format!(
                    "{wasi} -D__linux -D_M_IX86 -DDEBUG_BREAK_H -Ddebug_break=__builtin_trap \
                     -DCLOCK_MONOTONIC_RAW=CLOCK_MONOTONIC"
                ),
                format!("{wasm}/file_streams.cpp {wasi_link}"),
            ],
            Self::Armhf => ["--target=arm-linux-gnueabihf".into(), "-fuse-ld=lld -lm".into()],
        }
    }

    /// The build of the workload staged in `dir`, with more `flags` for its compiler.
    pub fn build(self, workload: Workload, dir: &Path, flags: &str) -> Cmd {
        if workload.language != Language::Rust {
            let [compile, link] = self.clang_flags(workload.language);
            let build = workload.build(dir, &format!("-w {compile} {flags}")).env("LDFLAGS", link);
            // make puts this variable after the workload's own flags.
            let is_posix = !matches!(self, Self::Windows | Self::WebAssembly);
            return build.env("TARGET_ARCH", if is_posix { "" } else { "-ULUA_USE_POSIX" });
        }
        let path = std::env::var("PATH").expect("there is a PATH");
        let flags = match self {
            Self::Windows => format!("-Clinker={}/windows/link-msvc {flags}", support()),
            Self::MacOs => format!(
                "-Clinker=clang-22 -Clink-arg=--target=arm64-apple-macos11 \
                 -Clink-arg=-fuse-ld=lld {flags}"
            ),
            _ => flags.to_owned(),
        };
        Cmd::new("cargo")
            .words("build --release --locked --target")
            .args(self.rust_triple())
            .dir(dir)
            .env("PATH", format!("{}/bin:{path}", installed("other-rust")))
            .env("SDKROOT", installed("macos"))
            .env("RUSTFLAGS", flags)
    }

    /// A run of the program that was built in `dir`, if anything here can run it at its real speed.
    pub fn run(self, workload: Workload, dir: &Path, input: Input) -> Option<Cmd> {
        let is_rust = workload.language == Language::Rust;
        let (native, own) = (Self::Linux.rust_triple()?, self.rust_triple()?);
        let mut program = PathBuf::from(workload.program.replace(native, own));
        let runner = match self {
            Self::Linux => return Some(workload.command(dir, input)),
            Self::Windows => {
                program.set_extension("exe");
                Cmd::new("wine")
                    .env("WINEPREFIX", cache_folder().join("wine"))
                    .env("WINEDEBUG", "-all")
            }
            Self::WebAssembly => {
                program.set_extension(if is_rust { "wasm" } else { "" });
                Cmd::new("node").arg("--no-warnings").arg(support() + "/wasm/run.js")
            }
            Self::MacOs | Self::Armhf => return None,
        };
        Some(runner.arg(program).words(&workload.arguments(input)).dir(dir))
    }
}
