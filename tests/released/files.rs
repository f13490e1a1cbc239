//! Raw segments, a reset snapshot, shapes and settings, all of version 1.

use crate::common::{instrument, profile_use};
use crate::copy_of;
use pgokit_testkit::{Scratch, TextProfile, in_each_clang, pgokit, profdata};
use rstest::rstest;

const COMPILE: &str = "-O2 -pthread app.c -o app";

fn merged(dir: &Scratch, inputs: &str) -> TextProfile {
    assert_eq!(profdata!(dir).words(&format!("merge {inputs} -o p.profdata")).run().stderr, "");
    TextProfile::read(dir.join("p.profdata"))
}

#[rstest]
fn segments_a_snapshot_and_an_indexed_profile_hold_the_same_counts(
    #[values("cdb5e49", "777490f")] release: &str,
) {
    let dir = copy_of(release);
    let expected = TextProfile::parse(&dir.read("app.proftext"));
    assert_eq!(expected.function("often").counters, [14175]);
    for input in ["raw", "raw-with-reset", "app.profdata", "app.proftext"] {
        assert_eq!(merged(&dir, input), expected, "{input}");
    }
}

#[rstest]
fn a_new_build_adds_to_old_raw_files_and_gives_the_same_shapes(
    #[values("cdb5e49", "777490f")] release: &str,
) {
    let dir = copy_of(release);
    instrument(&dir).arg("clang-22").words(COMPILE).run();
    dir.cmd("./app").env("LLVM_PROFILE_FILE", "new/%m.profraw").run();
    assert_eq!(merged(&dir, "new --program app"), TextProfile::parse(&dir.read("app.proftext")));
    let shapes = |file| pgokit_profdata::Profile::read(dir.join(file)).unwrap().trailer;
    assert!(shapes("p.profdata") == shapes("app.profdata"));

    dir.cmd("./app").run();
    assert_eq!(merged(&dir, "raw").function("often").counters, [2 * 14175]);
    pgokit!(dir).words("reset raw-with-reset").run();
    dir.cmd("./app").env("LLVM_PROFILE_FILE", "raw-with-reset/%m.profraw").run();
    assert_eq!(merged(&dir, "raw-with-reset").function("often").counters, [14175]);
}

in_each_clang!(shapes_match_edited_code);
fn shapes_match_edited_code(version: u32) {
    let dir = copy_of("cdb5e49");
    dir.write("p.profdata", dir.bytes("app.profdata"));
    assert_matches_edited_code(&dir, version);
}

#[track_caller]
fn assert_matches_edited_code(dir: &Scratch, version: u32) {
    let edited = format!("clang-{version} -DEDITED {COMPILE}");
    let summary = profile_use(dir, "--json").words(&edited).run().json();
    assert_eq!(summary["applied_percent"], 100.0);
    assert!(summary["matched_percent"].as_f64().unwrap() > 0.0);
}

#[rstest]
fn shapes_of_777490f_match_edited_code(#[values("app.profdata", "app.proftext")] input: &str) {
    let dir = copy_of("777490f");
    merged(&dir, input);
    assert_matches_edited_code(&dir, 22);
}

#[test]
fn segments_of_aarch64_hold_their_counts() {
    let dir = copy_of("777490f");
    assert_eq!(merged(&dir, "raw-aarch64").function("often").counters, [14175]);
}

#[test]
fn context_sensitive_counts_survive_a_merge_and_apply() {
    let dir = copy_of("777490f");
    assert_eq!(
        merged(&dir, "both-rounds.profdata"),
        TextProfile::read(dir.join("both-rounds.profdata"))
    );
    let build = profile_use(&dir, "--min-applied 100").arg("clang-22").words(COMPILE);
    build.env("PGOKIT_LOG", dir.join("log")).run();
    assert!(dir.read("log").contains("main (CSPGO): entered 3 times"), "{}", dir.read("log"));
}

#[rstest]
#[case("cdb5e49", "ext-tsp")]
#[case("777490f", "full-lto specialize fast-paths second-round inline-more ext-tsp")]
fn every_setting_is_still_taken(#[case] release: &str, #[case] tuning: &str) {
    let dir = copy_of(release);
    let report = pgokit!(dir).words("optimize --json").env("CC", "clang-22").run().json();
    assert_eq!(report["summary"]["applied_percent"], 100.0);
    assert_eq!(report["tuning"], serde_json::json!(Vec::from_iter(tuning.split(' '))));
    assert_eq!(report["measurement"]["runs"], 8);
    // One run, and one of twice the weight.
    let profile = TextProfile::read(dir.join("pgokit.profdata"));
    assert_eq!(profile.function("often").counters, [3 * 14175]);
}
