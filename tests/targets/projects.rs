//! Small projects that compile for any target, each trained on this one.

use crate::common::{driver, instrument, stage};
use crate::installed;
use pgokit_testkit::{Cmd, Scratch, profdata};

pub const WINDOWS: &str = "x86_64-pc-windows-msvc";
pub const MACOS: &str = "aarch64-apple-darwin";
pub const WASM: &str = "wasm32-unknown-unknown";

fn merge(dir: &Scratch, program: &str) {
    dir.cmd(dir.join(program)).run();
    profdata!(dir).words("merge raw -o p.profdata --program").arg(program).run();
}

/// Has `sources` of the folder `programs`, and their profile in `p.profdata`.
pub fn trained(sources: &str) -> Scratch {
    let dir = Scratch::new();
    sources.split(' ').for_each(|name| drop(stage(&dir, format!("tests/targets/programs/{name}"))));
    instrument(&dir).words(&format!("{} -O2 -o app", driver(sources, 22))).words(sources).run();
    merge(&dir, "app");
    dir
}

/// Gives `command` the Rust that has the standard libraries of the three targets above.
pub fn with_other_rust(command: Cmd) -> Cmd {
    command
        .env("PATH", format!("{}/bin:{}", installed("other-rust"), std::env::var("PATH").unwrap()))
}

/// A Cargo package with a library and a program, and its profile in `p.profdata`. There are no system
/// libraries for Windows or macOS here, so their linker only creates its output.
pub fn trained_package() -> Scratch {
    const MAIN: &str = "fn main() {
        if std::env::args().len() > 1 { return; }
        let numbers = Vec::from_iter(0..100_000);
        assert_eq!(app::tally(std::hint::black_box(&app::Multiple(50)), &numbers).len(), 2000);
    }";
    const LINKER: &str = r#"#!/bin/sh
        for word; do
            case $last$word in -o/*) : >"$word" ;; esac
            case $word in /OUT:*) : >"${word#/OUT:}" ;; esac
            last=$word
        done"#;
    let dir = Scratch::new();
    let library = stage(&dir, "tests/targets/programs/tally.rs");
    let package = "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2024'\n[workspace]";
    dir.write("Cargo.toml", format!("{package}\n[lib]\npath = '{library}'"));
    dir.write("src/main.rs", MAIN);
    dir.write("linker", LINKER);
    dir.sh("chmod +x linker").run();
    let linkers = [WINDOWS, MACOS].map(|it| format!("target.{it}.linker = './linker'\n"));
    dir.write(".cargo/config.toml", linkers.concat());
    with_other_rust(instrument(&dir)).words("cargo build --release").run();
    merge(&dir, "target/release/app");
    dir
}

/// The entry count and the branch weights of each function that has a profile, in textual IR.
pub fn weights(ir: &str) -> Vec<(String, Vec<String>)> {
    let node = |line: &str| {
        let number = line.split_once("!prof !")?.1.split([' ', ',']).next()?;
        let (_, rest) = ir.split_once(&format!("\n!{number} = "))?;
        Some(rest.lines().next()?.to_owned())
    };
    let functions = ir.split("\ndefine ").skip(1).map(|text| {
        let name = text.split_once('@').unwrap().1.split('(').next().unwrap();
        let lines = text.lines().take_while(|line| *line != "}");
        (name.to_owned(), Vec::from_iter(lines.filter_map(node)))
    });
    functions.filter(|(_, nodes)| !nodes.is_empty()).collect()
}
