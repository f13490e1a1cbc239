//! `pgokit explain`, beside what LLVM's own tools print.

#[path = "../common/mod.rs"]
mod common;
mod counts;
mod coverage;
mod coverage_map;
mod keyboard;
mod oracle;
mod page;
mod programs;
mod source;
mod text;

use common::{instrument, merge, profile_use, stage};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

/// Trains with `runs`, and leaves `NAME` and `NAME.profdata`.
fn optimized(dir: &Scratch, compile: &str, runs: &str, name: &str) {
    instrument(dir).words(compile).words("-o program").run();
    dir.sh(&format!("rm -rf raw; {runs}")).run();
    merge(dir);
    profile_use(dir, "").words(compile).args(["-o", name]).run();
    dir.sh(&format!("cp p.profdata {name}.profdata")).run();
}

const MIXED: &str = "./program x; ./program x; ./program; ./program; ./program; ./program";

fn tutorial(compile: &str) -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "examples/two-branches/two-branches.c");
    optimized(&dir, compile, "./program x", "once");
    optimized(&dir, compile, MIXED, "mixed");
    dir
}

#[rstest]
fn the_two_arms_change_places(#[values("clang-22 -g", "clang-19")] compiler: &str) {
    let dir = tutorial(&format!("{compiler} -O2 -DKEEP_BRANCH two-branches.c"));
    let explain = || pgokit!(dir).words("explain mixed --profile mixed.profdata");
    let output = explain().words("--function main").run().stdout_has("entry count: 6");
    let output = output
        .stdout_has("weight 2           0x2aaaaaab / 0x80000000 = 33.33%")
        .stdout_has("0x55555555 / 0x80000000 = 66.67%");
    assert_eq!(
        output.stdout_has("falls through to #2 (4)").stdout.contains("two-branches.c:"),
        compiler.ends_with("-g")
    );
    explain().run().stdout_has("100.0% of its counts applied").stdout_has("main, #0 -> #1");
    explain()
        .words("--against once")
        .run()
        .stdout_has("hot side changed at b0")
        .stdout_has("here:  #0 #2")
        .stdout_has("other: #0 #1");
    explain().words("--against mixed").run().stdout_has("no block has moved");
}

#[test]
fn the_order_says_when_it_is_of_a_copy_that_most_calls_pass_by() {
    let dir = Scratch::new();
    let body = "if (sink == x) sink++;".repeat(8);
    dir.write("a.c", format!("volatile int sink;\nvoid f(int x) {{ {body} }}\nvoid (*volatile pointer)(int) = f;\nint main(void) {{ for (int i = 0; i < 9000; i++) f(i); pointer(1), pointer(2); }}"));
    optimized(&dir, "clang-22 -O2 a.c", "./program", "a");
    let explain = |name| pgokit!(dir).args(["explain", "a", "--function", name]).run();
    explain("f").stdout_has("entry count: 9002").stdout_has("this copy takes 2 of the entries");
    assert!(!explain("main").stdout.contains("this copy"));
}

#[test]
fn a_loop_does_not_heat_the_line_that_declares_its_variable() {
    let dir = Scratch::new();
    dir.write("a.c", "volatile int sink;\nint main(int n, char **words) {\n  int last = sink;\n  for (int i = 0; i < 500; i++)\n    if (sink < i) last = sink++;\n  return last < 0;\n}");
    optimized(&dir, "clang-22 -O2 -g a.c", "./program", "a");
    let report = pgokit!(dir).words("explain a --function main --json").run().json();
    let blocks = report["functions"][0]["blocks"].as_array().unwrap().iter();
    let with_line = blocks.filter(|block| block["lines"].as_array().unwrap().contains(&3.into()));
    assert_eq!(Vec::from_iter(with_line.map(|block| &block["name"])), ["b0"]);
}

#[test]
fn our_placement_of_annotated_ir_gives_both_layouts() {
    let dir = tutorial("clang-22 -O2 -DKEEP_BRANCH two-branches.c");
    dir.llvm("clang", 22).words("-DKEEP_BRANCH two-branches.c -S -emit-llvm -o plain.ll").run();
    for (name, expected) in [("once", [0, 1, 3, 2]), ("mixed", [0, 2, 3, 1])] {
        pgokit!(dir)
            .words(&format!("profile-use --profile {name}.profdata plain.ll -o a.ll"))
            .run();
        let report = pgokit!(dir).words("explain a.ll --json").run().json();
        assert!(
            report["functions"][0]["order"]["blocks"]
                .as_array()
                .unwrap()
                .iter()
                .map(|block| block["id"].as_u64().unwrap())
                .eq(expected)
        );
    }
    pgokit!(dir).words("explain a.ll").run().stdout_has("66.67%").stdout_has("by our placement");
}

#[test]
fn mistakes_get_a_message_that_says_so() {
    let compile = "clang-22 -O2 -DKEEP_BRANCH two-branches.c";
    let dir = tutorial(compile);
    dir.sh("strip mixed -o stripped").run();
    profile_use(&dir, "--no-explain").words(compile).words("-o bare").run();
    for (arguments, cause) in [
        ("mixed --profile once.profdata", "built from another profile"),
        ("mixed --function mian", "the nearest are: main"),
        ("stripped", "stripped"),
        ("bare", "--no-explain"),
        ("two-branches.c", "neither an ELF program nor LLVM IR"),
    ] {
        pgokit!(dir).arg("explain").words(arguments).fails().stderr_has(cause);
    }
    profile_use(&dir, "").words(compile).words("-fuse-ld=gold -Wl,--gc-sections -o golden").run();
    let explained = |file| pgokit!(dir).args(["explain", file, "--function", "main"]).run();
    explained("golden").stderr_lacks("no block map").stdout_has("33.33%");
    profile_use(&dir, "").words(compile).words("-flto -fuse-ld=gold -o mapless").run();
    explained("mapless").stderr_has("no block map").stdout_has("33.33%");
}
