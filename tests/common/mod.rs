//! Steps that tests of several suites take.
#![allow(dead_code)]

use pgokit_testkit::{Cmd, Output, Scratch, TextProfile, pgokit, profdata};

/// `pgokit instrument`, up to the command, with raw files going to `raw`. Falling back to the
/// compiler's passes would make a test pass without testing ours.
pub fn instrument(dir: &Scratch) -> Cmd {
    pgokit!(dir).words("instrument --passes own --raw-dir raw --")
}

pub fn profile_use(dir: &Scratch, options: &str) -> Cmd {
    pgokit!(dir).words("profile-use --passes own --profile p.profdata").words(options).arg("--")
}

/// Merges `raw` into `p.profdata`, and returns that as stock LLVM reads it.
#[track_caller]
pub fn merge(dir: &Scratch) -> TextProfile {
    let merged = profdata!(dir).words("merge raw -o p.profdata").run();
    assert_eq!(merged.stderr, "");
    TextProfile::read(dir.join("p.profdata"))
}

/// Without values that were never seen, which stock keeps from our raw files.
pub fn tidied(mut profile: TextProfile) -> TextProfile {
    for record in &mut profile.records {
        let sites = [&mut record.call_sites, &mut record.size_sites, &mut record.vtable_sites];
        sites.into_iter().flatten().for_each(|site| site.retain(|_, count| *count > 0));
    }
    profile
}

/// What `raw` holds, which our merge and stock's must agree on.
#[track_caller]
pub fn counts(dir: &Scratch) -> TextProfile {
    let ours = merge(dir);
    assert_eq!(ours, tidied(TextProfile::read(dir.join("raw"))));
    ours
}

/// The lines of standard error that are ours.
pub fn remarks(output: &Output) -> Vec<&str> {
    output.stderr.lines().filter(|line| line.starts_with("pgokit: ")).collect()
}

/// Copies one of the files that lie beside the tests into `dir`.
pub fn stage(dir: &Scratch, path: impl AsRef<std::path::Path>) -> String {
    let source = pgokit_testkit::repository().join(path);
    let name = source.file_name().unwrap().to_str().unwrap().to_owned();
    dir.write(&name, std::fs::read(&source).unwrap());
    name
}

/// The C or C++ driver for a source file.
pub fn driver(source: &str, version: u32) -> String {
    format!("{}-{version}", if source.ends_with(".cpp") { "clang++" } else { "clang" })
}

/// How many steps the `work` of `work.h` has done. Its counter, its call site and its size site must agree.
#[track_caller]
pub fn steps_in(profile: &TextProfile) -> u64 {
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
pub fn take_steps(dir: &Scratch) -> u64 {
    let steps = steps_in(&counts(dir));
    std::fs::remove_dir_all(dir.join("raw")).unwrap();
    steps
}
