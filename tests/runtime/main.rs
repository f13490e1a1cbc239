//! The runtime, on programs whose true counts are known.

#[path = "../common/mod.rs"]
mod common;
mod disks;
mod endings;
mod files;
mod hazards;
mod interface;
mod libraries;
mod processes;
mod steering;
mod threads;
mod values;

use common::{counts, driver, instrument, stage};
use pgokit_testkit::{Scratch, TextProfile};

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

/// Builds one of `programs` without counters, to run others with.
fn build_tool(dir: &Scratch, name: &str) {
    stage_with_headers(dir, &format!("{name}.c"));
    dir.llvm("clang", 22).words(&format!("{name}.c -o {name}")).run();
}

fn stage_with_headers(dir: &Scratch, source: &str) {
    for file in ["work.h", "sandbox.h", source] {
        stage(dir, &format!("tests/runtime/programs/{file}"));
    }
}

/// How many steps `work` has done. Its counter, its call site and its size site must agree.
#[track_caller]
fn steps_in(profile: &TextProfile) -> u64 {
    let step = profile.function("step");
    let seen =
        |site: &pgokit_testkit::ValueSite, value: &str| site.get(value).copied().unwrap_or(0);
    let steps = step.counters[0];
    assert_eq!(
        [seen(&step.call_sites[0], "target"), seen(&step.size_sites[0], "16")],
        [steps; 2],
        "{step:?}"
    );
    assert_eq!(profile.function("target").counters, [steps]);
    steps
}

/// The same for the folder `raw`, which is then removed.
#[track_caller]
fn take_steps(dir: &Scratch) -> u64 {
    let steps = steps_in(&counts(dir));
    std::fs::remove_dir_all(dir.join("raw")).unwrap();
    steps
}

fn raw_bytes(dir: &Scratch) -> u64 {
    dir.files(".profraw").iter().map(|file| file.metadata().unwrap().len()).sum()
}
