//! Raw segments, a reset snapshot, shapes and settings, all of version 1.

use crate::common::{instrument, profile_use};
use crate::released;
use pgokit_testkit::{Scratch, TextProfile, clangs, pgokit, profdata};

const COMPILE: &str = "-O2 -pthread app.c -o app";

fn merged(dir: &Scratch, inputs: &str) -> TextProfile {
    assert_eq!(profdata!(dir).words(&format!("merge {inputs} -o p.profdata")).run().stderr, "");
    TextProfile::read(dir.join("p.profdata"))
}

#[test]
fn segments_a_snapshot_and_an_indexed_profile_hold_the_same_counts() {
    let dir = released();
    let expected = TextProfile::parse(&dir.read("app.proftext"));
    assert_eq!(expected.function("often").counters, [14175]);
    for input in ["raw", "raw-with-reset", "app.profdata", "app.proftext"] {
        assert_eq!(merged(&dir, input), expected, "{input}");
    }
}

#[test]
fn a_new_build_adds_to_old_raw_files_and_gives_the_same_shapes() {
    let dir = released();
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

#[test]
fn shapes_match_edited_code_in_every_clang() {
    let dir = released();
    dir.write("p.profdata", dir.bytes("app.profdata"));
    for version in clangs() {
        let edited = format!("clang-{version} -DEDITED {COMPILE}");
        let summary = profile_use(&dir, "--json").words(&edited).run().json();
        assert_eq!(summary["applied_percent"], 100.0, "clang {version}");
        assert!(summary["matched_percent"].as_f64().unwrap() > 0.0, "clang {version}");
    }
}

#[test]
fn every_setting_is_still_taken() {
    let dir = released();
    let report = pgokit!(dir).words("optimize --json").env("CC", "clang-22").run().json();
    assert_eq!(report["summary"]["applied_percent"], 100.0);
    assert_eq!(report["tuning"], serde_json::json!(["ext-tsp"]));
    assert_eq!(report["measurement"]["runs"], 8);
    // One run, and one of twice the weight.
    let profile = TextProfile::read(dir.join("pgokit.profdata"));
    assert_eq!(profile.function("often").counters, [3 * 14175]);
}
