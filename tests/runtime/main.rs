//! The runtime, on programs whose true counts are known.

mod clones;
#[path = "../common/mod.rs"]
mod common;
mod disks;
mod early;
mod endings;
mod fibers;
mod files;
mod hazards;
mod interface;
mod libraries;
mod processes;
mod steering;
mod threads;
mod values;

use common::{driver, instrument, stage, steps_in, take_steps};
use pgokit_testkit::{Output, Scratch};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

/// A folder with `program`, built from one of `programs` and the shared `work.h`.
fn built(source: &str, flags: &str) -> Scratch {
    let dir = Scratch::new();
    build_in(&dir, source, &format!("{flags} -o program"));
    dir
}

fn build_in(dir: &Scratch, source: &str, flags: &str) {
    stage_with_headers(dir, source);
    instrument(dir).args([&driver(source, 22), "-O2", source]).words(flags).run();
}

/// Builds `a.out` from C files. They are compiled apart from the link, since only then does `-fPIC` give
/// code for a library.
fn compile_and_link(dir: &Scratch, sources: &str, flags: &str, link: &str) {
    instrument(dir).words(&format!("clang-22 -O2 -c {sources} {flags}")).run();
    instrument(dir).words(&format!("clang-22 {} {link}", sources.replace(".c", ".o"))).run();
}

/// Builds one of `programs` without counters, to run others with.
fn build_tool(dir: &Scratch, name: &str) {
    stage_with_headers(dir, &format!("{name}.c"));
    dir.llvm("clang", 22).words(&format!("{name}.c -o {name}")).run();
}

fn stage_with_headers(dir: &Scratch, source: &str) {
    for file in ["work.h", "sandbox.h", source] {
        stage(dir, format!("tests/runtime/programs/{file}"));
    }
}

/// For a program that has killed itself. Shared counters can be exact by luck, but would all be in one
/// segment.
#[track_caller]
fn assert_exact_after_kill(dir: &Scratch, output: Output, segments: usize, steps: u64) {
    assert_eq!((output.status.signal(), output.stderr.as_str()), (Some(9), ""));
    assert_eq!(dir.files(".profraw").iter().map(|it| segments_of(it)).max(), Some(segments));
    assert_eq!(take_steps(dir), steps);
}

fn raw_bytes(dir: &Scratch) -> u64 {
    dir.files(".profraw").iter().map(|file| file.metadata().unwrap().len()).sum()
}

/// The number of segments in the raw file, without the empty one that it starts with.
fn segments(dir: &Scratch) -> usize {
    segments_of(&dir.files(".profraw")[0])
}

fn segments_of(file: &Path) -> usize {
    let bytes = std::fs::read(file).unwrap();
    bytes.chunks(4096).skip(1).filter(|page| page[128..].starts_with(b"pgokit\0\x01")).count()
}
