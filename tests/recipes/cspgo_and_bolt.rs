//! The tunings that train again: context-sensitive PGO (CSPGO) and BOLT.

use crate::{cargo_project, optimize, project, symbols};
use pgokit_testkit::{Scratch, TextProfile, pgokit};
use rstest::rstest;

/// The bit of a function's hash that marks its record as context-sensitive.
const CONTEXT_SENSITIVE: u64 = 1 << 60;

/// The context-sensitive records have both sides of the branch in `step`, wherever it was inlined,
/// and the final build applied them.
#[track_caller]
fn assert_cspgo(dir: &Scratch, build: &str, tuning: &str) {
    optimize(dir, build).args(["--tuning", tuning]).env("PGOKIT_LOG", dir.join(".log")).run();
    let profile = TextProfile::read(dir.join("pgokit.profdata"));
    let records = profile.records.iter().filter(|record| record.hash & CONTEXT_SENSITIVE != 0);
    let mut counters = Vec::from_iter(records.flat_map(|record| record.counters.clone()));
    // The others are those of the loop around it, and of the standard library.
    counters.retain(|count| (100..999).contains(count));
    counters.sort();
    counters.dedup();
    assert_eq!(counters, [125, 875]);
    let log = dir.read(".log");
    assert!(log.contains(" (CSPGO): entered "), "{log}");
}

#[rstest]
fn cspgo_in_clang(
    #[values("second-round", "lto,second-round", "full-lto,second-round")] tuning: &str,
) {
    let dir = project();
    assert_cspgo(&dir, "make", tuning);
    assert_eq!(dir.cmd("./program").run().stdout, "5416542\n");
    assert!(!symbols(&dir, "program").contains("__llvm_profile"));
}

#[rstest]
#[case("", "second-round")]
#[case("", "lto,second-round")]
#[case("lto = 'thin'", "second-round")]
fn cspgo_in_rustc(#[case] profile: &str, #[case] tuning: &str) {
    let dir = cargo_project(profile);
    assert_cspgo(&dir, "cargo build --release", tuning);
    assert_eq!(dir.cmd("target/release/program").run().stdout, "207542\n");
}

#[rstest]
#[case(project(), "make", "./program", "5416542\n")]
#[case(cargo_project(""), "cargo build --release", "target/release/program", "207542\n")]
fn bolt_lays_out_c_and_rust(
    #[case] dir: Scratch,
    #[case] build: &str,
    #[case] program: &str,
    #[case] expected: &str,
) {
    optimize(&dir, build).words("--tuning lto,bolt").run();
    dir.cmd("readelf").args(["-SW", program]).run().stdout_has(".note.bolt_info");
    assert_eq!(dir.cmd(program).run().stdout, expected);
}

#[test]
fn bolt_is_left_out_without_symbols_or_its_tools() {
    let dir = project();
    optimize(&dir, "make LDFLAGS=-s").words("--tuning bolt").run().stdout_has("without symbols");
    pgokit!(dir)
        .arg("doctor")
        .env("PATH", dir.path())
        .output()
        .stdout_has("apt-get install bolt-22");
}
