//! The flags, JSON keys and runtime functions that `interface.json` lists.

use crate::copy_of;
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

fn promised(dir: &Scratch) -> BTreeMap<String, BTreeSet<String>> {
    serde_json::from_str(&dir.read("interface.json")).unwrap()
}

#[track_caller]
fn assert_all_kept(what: &str, promised: &BTreeSet<String>, found: &BTreeSet<String>) {
    let lost: Vec<_> = promised.difference(found).collect();
    assert!(lost.is_empty(), "{what} has lost {lost:?}");
}

fn words(text: &str) -> BTreeSet<String> {
    text.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).map(String::from).collect()
}

/// Paths such as `.summary.counts`, which pass through arrays without an index.
fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| keys(item, path, found)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let path = format!("{path}.{name}");
                keys(field, &path, found);
                found.insert(path);
            }
        }
        _ => {}
    }
}

#[rstest]
fn flags_and_runtime_functions(#[values("cdb5e49", "777490f")] release: &str) {
    let dir = copy_of(release);
    for (command, names) in promised(&dir).iter().filter(|(name, _)| !name.ends_with("--json")) {
        let listing = if command == "runtime" {
            let runtime = pgokit!(dir).arg("runtime-path").run().stdout;
            dir.cmd("nm").args(["--defined-only", "--extern-only", runtime.trim()])
        } else {
            pgokit!(dir).words(command).arg("--help")
        };
        assert_all_kept(command, names, &words(&listing.run().stdout));
    }
}

#[rstest]
fn keys_of_each_report(#[values("cdb5e49", "777490f")] release: &str) {
    let dir = copy_of(release);
    let arguments = BTreeMap::from([
        ("compare --json", "--runs 8 ./app ./app"),
        ("doctor --json", ""),
        ("profdata diff --json", "app.profdata pgokit.profdata"),
        ("explain --json", "app --profile pgokit.profdata"),
        ("profdata overlap --json", "app.profdata pgokit.profdata"),
        ("profdata show --json", "app.profdata --all-functions --counts"),
        ("resources --json", "app --profile pgokit.profdata"),
    ]);
    // With this tuning a stack frame grows, so that the list of those has an entry.
    let optimized =
        pgokit!(dir).words("optimize --json --tuning cold-for-size").env("CC", "clang-22").run();
    for (command, names) in promised(&dir).iter().filter(|(name, _)| name.ends_with("--json")) {
        let report = match command.as_str() {
            "optimize --json" => optimized.json(),
            command => pgokit!(dir).words(command).words(arguments[command]).run().json(),
        };
        let mut found = BTreeSet::new();
        keys(&report, "", &mut found);
        assert_all_kept(command, names, &found);
    }
}
