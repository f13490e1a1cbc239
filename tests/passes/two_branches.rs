//! The smallest case, with values that can be worked out by hand.

use crate::common::{instrument, merge, profile_use, stage};
use pgokit_testkit::{Scratch, in_each_clang, pgokit};
use rstest::rstest;

fn trained(compile: &str, runs: &str) -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "examples/two-branches/two-branches.c");
    instrument(&dir).words(compile).words("-o program").run();
    dir.sh(runs).run();
    merge(&dir);
    dir
}

const ONCE: &str = "./program x";
const MIXED: &str = "./program x; ./program x; ./program; ./program; ./program; ./program";

#[track_caller]
fn assert_has(ir: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(ir.contains(part), "{part} is not in\n{ir}"));
}

in_each_clang!(counts_become_metadata);
fn counts_become_metadata(version: u32) {
    let compile = format!("clang-{version} -O2 two-branches.c");
    let ir = |runs| {
        profile_use(&trained(&compile, runs), "")
            .words(&compile)
            .words("-S -emit-llvm -o -")
            .run()
            .stdout
    };
    assert_has(
        &ir(ONCE),
        &[
            "\"function_entry_count\", i64 1}",
            "\"branch_weights\", i32 1, i32 0}",
            "\"TotalCount\", i64 1}",
            "\"MaxCount\", i64 1}",
            "\"NumCounts\", i64 2}",
            "\"NumFunctions\", i64 1}",
        ],
    );
    assert_has(
        &ir(MIXED),
        &["\"function_entry_count\", i64 6}", "\"branch_weights\", i32 2, i32 4}"],
    );
}

#[test]
fn the_hotter_arm_falls_through() {
    let compile = "clang-22 -O2 -DKEEP_BRANCH two-branches.c";
    let multiplies_first = |runs| {
        let assembly =
            profile_use(&trained(compile, runs), "").words(compile).words("-S -o -").run().stdout;
        assembly.find("imul").unwrap() < assembly.find("sub").unwrap()
    };
    assert_eq!([ONCE, MIXED].map(multiplies_first), [true, false]);
}

#[test]
fn nothing_of_stock_pgo_takes_part() {
    let dir = trained("clang-22 -O2 two-branches.c", ONCE);
    let passes = "clang-22 -O2 two-branches.c -Xclang -fdebug-pass-manager -Wl,--trace";
    for (output, own) in [
        (instrument(&dir).words(passes).run(), ["pgokit-instrument", "pgokit_runtime.o"]),
        (
            profile_use(&dir, "").words(passes).run(),
            ["pgokit-profile-use", "PGOIndirectCallPromotion"],
        ),
    ] {
        let all = output.stdout + &output.stderr;
        assert_has(&all, &own);
        for stock in ["PGOInstrumentation", "InstrProfilingLowering", "clang_rt.profile"] {
            assert!(!all.contains(stock), "{stock}");
        }
    }
}

#[rstest]
#[case(22, "ll", "-S")]
#[case(19, "bc", "-c")]
fn single_files_go_through_one_pass(
    #[case] version: u32,
    #[case] ending: &str,
    #[case] emit: &str,
) {
    let dir = Scratch::new();
    stage(&dir, "examples/two-branches/two-branches.c");
    dir.llvm("clang", version)
        .words(&format!("{emit} -emit-llvm two-branches.c -o in.{ending}"))
        .run();
    pgokit!(dir).words(&format!("instrument --raw-dir raw in.{ending} -o counted.{ending}")).run();
    let runtime = pgokit!(dir).arg("runtime-path").run().stdout;
    dir.llvm("clang", version)
        .args([&format!("counted.{ending}"), runtime.trim(), "-o", "program"])
        .run();
    dir.sh(MIXED).run();
    merge(&dir);
    pgokit!(dir)
        .words(&format!("profile-use --profile p.profdata in.{ending} -o out.ll"))
        .run()
        .stderr_has("applied 100.0%");
    assert_has(
        &dir.read("out.ll"),
        &["\"function_entry_count\", i64 6}", "\"branch_weights\", i32 2, i32 4}"],
    );
}

#[rstest]
#[case([1_u64 << 40, 1 << 50, 3])]
#[case([1, 1 << 40, 1])]
#[case([1 << 56, 1, 1 << 56])]
fn huge_counts_are_scaled_and_counts_that_do_not_add_up_are_clamped(#[case] counters: [u64; 3]) {
    let dir = Scratch::new();
    dir.write("a.c", "void g(void);\nvoid f(int a, int b) { for (;;) { if (a) g(); if (b) break; } }\nvoid g(void) {}\nint main(void) { f(1, 1); }");
    instrument(&dir).words("clang-22 a.c -o program").run();
    dir.cmd("./program").run();
    let f = merge(&dir).function("f").clone();
    dir.write(
        "p.proftext",
        format!(":ir\nf\n{}\n3\n{}\n", f.hash, counters.map(|count| count.to_string()).join("\n")),
    );
    pgokit!(dir).words("profdata merge p.proftext -o p.profdata").run();
    let compile = "clang-22 -S -emit-llvm a.c -o -";
    let stock = dir.sh(&format!("{compile} -w -fprofile-use=p.profdata")).run().stdout;
    crate::compare::assert_same_ir(
        &profile_use(&dir, "--no-explain --tuning none").words(compile).run().stdout,
        &stock,
    );
}
