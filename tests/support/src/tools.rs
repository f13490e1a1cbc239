//! The tools that tests run, and how to get one that is missing.

use crate::Cmd;

/// The LLVM versions whose stock runtime and tools have our raw format.
pub const LLVM_VERSIONS: [u32; 2] = [19, 22];

/// The clangs that our passes are compared with stock's in. `scripts/compiler-matrix` names more.
pub fn clangs() -> Vec<u32> {
    let list = std::env::var("TESTED_CLANGS").unwrap_or_else(|_| "16 19 22 23".to_owned());
    list.split_whitespace().map(|version| version.parse().expect("a major version")).collect()
}

/// One version of an LLVM tool: `llvm("clang++", 22)` runs `clang++-22`.
pub fn llvm(tool: &str, version: u32) -> Cmd {
    Cmd::new(format!("{tool}-{version}"))
}

pub(crate) fn how_to_install(program: &str) -> String {
    let versioned = program.rsplit_once('-').filter(|(_, end)| end.parse::<u32>().is_ok());
    let package = match (program, versioned) {
        ("cargo" | "rustc", _) => return "install Rust with rustup".to_owned(),
        _ if program.contains('/') => return "it has not been built".to_owned(),
        (_, Some(("clang" | "clang++", version @ ("17" | "18" | "20" | "21" | "23")))) => {
            return format!(
                "run `scripts/install-clang {version}`, and add the folder that it prints to PATH"
            );
        }
        (_, Some(("clang" | "clang++", version))) => format!("clang-{version}"),
        (_, Some(("lld" | "ld.lld", version))) => format!("lld-{version}"),
        (_, Some((_, version))) => format!("llvm-{version}"),
        ("ar" | "nm" | "objcopy" | "objdump" | "readelf" | "strip", _) => "binutils".to_owned(),
        _ => program.to_owned(),
    };
    format!("run `apt-get install {package}`, or scripts/test, which installs all that tests need")
}
