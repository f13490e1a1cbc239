//! Each edit gets the weights that fresh training gives, near enough that the hot side is the same.

use crate::common::profile_use;
use crate::{percent, summary, train};
use pgokit_testkit::{Scratch, pgokit};

const ORIGINAL: &str = r#"
volatile int sink, never, rounds = 8;
#define STEP(name) __attribute__((noinline)) void name(int x) { sink += x + __LINE__; }
STEP(often)
STEP(rarely)
STEP(small)
STEP(large)
STEP(extra)
__attribute__((noinline)) int work(int x) {
  /* first */
  if (x % 10 == 0) rarely(x); else often(x);
  switch (x % 16 > 3 ? 3 : x % 16) {
  case 0: small(1); break;
  case 1: large(2); break;
  case 3: sink = 3 * x; extra(x); break;
  /* case */
  }
  /* open */ if (x > 100) large(x); else small(x); /* close */
  return sink;
}
int main(void) {
  for (int i = 0; i < 10000; i++) work(i);
}
"#;

/// Each branch of `function` by its hot successor, and whether it ran.
fn hot_sides(dir: &Scratch, function: &str) -> Vec<(usize, bool)> {
    // At -O1, little after our pass changes the branches.
    profile_use(dir, "").words("clang-22 -O1 -g a.c -o optimized").run();
    let report = pgokit!(dir)
        .words("explain optimized --profile p.profdata --json --function")
        .arg(function)
        .run()
        .json();
    let branches = report["functions"][0]["branches"].as_array().unwrap().iter().map(|branch| {
        let weights: Vec<u64> = branch["edges"]
            .as_array()
            .unwrap()
            .iter()
            .map(|edge| edge["weight"].as_u64().unwrap_or(0))
            .collect();
        (
            (0..weights.len()).max_by_key(|&slot| weights[slot]).unwrap(),
            branch["count"].as_u64().unwrap() > 0,
        )
    });
    branches.collect()
}

fn check(function: &str, edits: &[(&str, &str)]) -> Scratch {
    let (dir, compile) = (Scratch::new(), "clang-22 -O1 -g a.c");
    dir.write("a.c", ORIGINAL);
    train(&dir, compile, "--program program");
    dir.write(
        "a.c",
        edits.iter().fold(ORIGINAL.to_owned(), |text, (old, new)| text.replace(old, new)),
    );
    let report = summary(&dir, "", compile);
    assert!(percent(&report, "applied") > 85.0 && percent(&report, "matched") > 10.0, "{report}");
    assert_eq!(percent(&summary(&dir, "--exact", compile), "matched"), 0.0);
    let stale = hot_sides(&dir, function);
    dir.sh("cp p.profdata stale.profdata").run();
    train(&dir, compile, "--program program");
    assert_eq!(stale, hot_sides(&dir, function));
    assert!(stale.len() >= 2);
    dir
}

#[test]
fn an_added_branch() {
    check("work", &[("/* first */", "if (never) return -1;")]);
    check("work", &[("/* first */", "if (never) extra(9);")]);
}

#[test]
fn a_removed_branch() {
    check("work", &[("if (x % 10 == 0) rarely(x); else often(x);", "often(x);")]);
}

#[test]
fn an_inverted_branch_whose_hash_is_the_same() {
    check("work", &[("x % 10 == 0", "x % 10 != 0")]);
    check("work", &[("x > 100", "x <= 100")]);
    check(
        "work",
        &[("if (x > 100) large(x); else small(x);", "if (x <= 100) small(x); else large(x);")],
    );
}

#[test]
fn a_new_switch_case() {
    check("work", &[("/* case */", "case 2: rarely(7); sink = 0; break;")]);
}

#[test]
fn a_loop_put_around_code() {
    check("work", &[("/* open */", "for (int n = 0; n < rounds; n++) {"), ("/* close */", "}")]);
    check("work", &[("/* open */", "int n = 0; do {"), ("/* close */", "} while (++n < rounds);")]);
}

#[test]
fn a_renamed_function() {
    check("labour", &[("work", "labour")]);
    check("labour", &[("work", "labour"), ("/* first */", "if (never) return -1;")]);
}

#[test]
fn new_code_in_a_hot_function_is_not_cold() {
    let dir = check("work", &[("/* first */", "if (never) extra(1);")]);
    dir.sh("cp stale.profdata p.profdata").run();
    let ir = profile_use(&dir, "").words("clang-22 -O1 -S -emit-llvm a.c -o -").run().stdout;
    let two_way = ir
        .lines()
        .filter(|line| line.contains("branch_weights") && line.matches("i32").count() == 2);
    assert!(
        two_way.clone().count() >= 3 && two_way.clone().all(|line| !line.contains("i32 0")),
        "{ir}"
    );
}

#[test]
fn a_new_helper_is_entered_as_often_as_hot_code_calls_it() {
    let (dir, compile) = (Scratch::new(), "clang-22 -O1 a.c");
    dir.write("a.c", ORIGINAL);
    train(&dir, compile, "--program program");
    let helpers = "STEP(extra)\nSTEP(leaf)\nSTEP(uncalled)
        __attribute__((noinline)) void helper(int x) { leaf(x); sink = 5; }";
    dir.write("a.c", ORIGINAL.replace("STEP(extra)", helpers).replace("/* first */", "helper(x);"));
    let entered = |options| {
        let log = profile_use(&dir, options).words(compile).env("PGOKIT_LOG", "1").run().stderr;
        ["helper", "leaf", "uncalled"].map(|name| log.contains(&format!("{name}: entered 10000 ")))
    };
    assert_eq!(entered(""), [true, true, false]);
    assert_eq!(entered("--exact"), [false; 3]);
}

#[test]
fn a_function_written_anew_counts_as_dropped() {
    let (dir, compile) = (Scratch::new(), "clang-22 -O1 a.c");
    dir.write("a.c", ORIGINAL);
    train(&dir, compile, "--program program");
    let (start, end) =
        (ORIGINAL.find("/* first */").unwrap(), ORIGINAL.find("return sink").unwrap());
    dir.write("a.c", ORIGINAL.replace(&ORIGINAL[start..end], "while (never) sink ^= sink << 3;"));
    let report = summary(&dir, "", compile);
    assert_eq!(
        (
            &report["missed"][0]["name"],
            report["missed"][0]["reason"].as_str().unwrap().contains("too much")
        ),
        (&"work".into(), true)
    );
}

#[test]
fn partial_training_leaves_unreached_functions_unmarked() {
    let dir = Scratch::new();
    dir.write(
        "a.c",
        "volatile int sink;\nvoid unreached(void) { sink++; }\nint main(void) { return sink; }",
    );
    train(&dir, "clang-22 -O2 a.c", "");
    let is_cold = |options| {
        profile_use(&dir, options)
            .words("clang-22 -O2 -S -emit-llvm a.c -o -")
            .run()
            .stdout
            .contains("\"function_entry_count\", i64 0}")
    };
    assert_eq!(
        ["", "--tuning cold-for-size", "--tuning cold-for-size --partial"].map(is_cold),
        [false, true, false]
    );
}
