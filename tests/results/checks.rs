//! `optimize` never succeeds with a program in place that is broken, instrumented or slower.

use crate::{BUILD, MAIN, SUM, is_optimized, optimize, optimize_as_set, project};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;
use serde_json::json;

/// `main` runs `code` first. `PROFILED` stands in for undefined behaviour that a profile brings out.
fn with_first(code: &str) -> Scratch {
    let dir = project();
    let start = "#include <stdlib.h>\n#include <unistd.h>\n#ifdef __LLVM_INSTR_PROFILE_USE\n#define PROFILED 1\n#else\n#define PROFILED 0\n#endif\n";
    dir.write("main.c", format!("{start}{}", MAIN.replace("int sum", &format!("{code}; int sum"))));
    dir
}

/// Fails once our LTO has inlined `step`, which stands in for a program that LTO breaks.
const CALLS_STEP: &str = "objdump -d app | grep -q 'call.*<step>'";

#[test]
fn the_report_says_what_was_checked() {
    let dir = project();
    let said = optimize(&dir, BUILD).args(["--train", "./app >>runs"]).run();
    said.stdout_has("checked:   training ran again, with the same output; there is no --check");
    assert_eq!(dir.read("runs"), SUM.repeat(2));

    dir.write("pgokit.toml", "check = 'test -x \"$PGOKIT_OUT/app\"'\nrerun = false");
    let report = optimize(&dir, BUILD).args(["--train", "./app >>runs", "--json"]).run().json();
    assert_eq!(
        report["checked"],
        json!({"training": [], "check": ["test -x \"$PGOKIT_OUT/app\""]})
    );
    assert_eq!(dir.read("runs"), SUM.repeat(3));
}

#[rstest]
#[case("if (PROFILED) return 3", "training failed (exit status: 3)")]
#[case("if (PROFILED) abort()", "training failed")]
#[case("if (PROFILED) puts(\"wrong\")", "the output of training differs")]
#[case("printf(\"%d\\n\", PROFILED ? getpid() : 0)", "the output of training differs")]
#[case("printf(\"%d\\nsum %d\\n\", getpid(), PROFILED)", "the output of training differs")]
#[case("if (PROFILED && argc > 1) return 1", "the check failed")]
fn a_program_that_the_profile_breaks_gives_way_to_the_plain_one(
    #[case] fault: &str,
    #[case] cause: &str,
) {
    let dir = with_first(fault);
    dir.write("pgokit.profdata", "the committed one");
    let failure = optimize(&dir, BUILD).args(["--check", "./app more"]).fails();
    failure.stderr_has("the profile alone breaks").stderr_has(cause).stderr_lacks("without LTO");
    assert!(!is_optimized(&dir, "app"), "{fault}");
    assert!(dir.cmd("./app").run().stdout.ends_with(SUM));
    assert_eq!(dir.read("pgokit.profdata"), "the committed one");
}

#[test]
fn output_that_is_not_repeatable_is_no_fault() {
    let dir = with_first("printf(\"process %d\\n\", getpid())");
    let said = optimize(&dir, BUILD).run().stdout_has("the same output where that is repeatable");
    said.stderr_lacks("building the plain program");
    assert!(is_optimized(&dir, "app") && dir.sh(CALLS_STEP).output().status.code() == Some(1));

    // This training compiles, so only a plain build can tell.
    let compiling = "cc -O2 main.c step.o -o test && ./test";
    let said = optimize(&dir, BUILD).args(["--train", compiling]).run();
    said.stderr_has("building the plain program").stdout_has("tuning:    lto + specialize");
    assert!(is_optimized(&dir, "app"));
}

#[test]
fn commands_that_fail_without_the_profile_blame_nothing_of_ours() {
    let dir = project();
    let once = || optimize(&dir, BUILD).args(["--train", "mkdir made && ./app"]);
    once().fails().stderr_has("pass --no-rerun").stderr_lacks("looking for the cause");
    dir.sh("rm -r made .pgokit").run();
    once().arg("--no-rerun").run().stdout_has("checked:   training did not run on this build");
    let failure = optimize(&dir, BUILD).words("--check false").fails();
    failure.stderr_has("the check fails without the profile too");
}

#[test]
fn only_the_addition_that_fails_is_left_out_also_in_later_builds() {
    let dir = project();
    dir.write(
        "pgokit.toml",
        format!("build = '{BUILD}'\ntrain = './app'\ncheck = [\"{CALLS_STEP}\"]"),
    );
    let report = optimize_as_set(&dir).words("--tuning lto,ext-tsp,specialize --json").run().json();
    assert_eq!(report["tuning"], json!(["specialize", "ext-tsp"]));
    assert_eq!(report["left_out"][0]["addition"], "lto");
    assert!(
        report["left_out"][0]["reason"].as_str().unwrap().ends_with("logs/optimized-check-1.log")
    );
    assert!(dir.read(".pgokit/logs/optimized-check-1.log").contains("objdump"));

    let checked = dir.bytes("app");
    let again = optimize_as_set(&dir).words("--profile pgokit.profdata").run();
    again.stderr_has("building without lto").stdout_has("passed");
    assert!(dir.bytes("app") == checked);
    let failure = optimize_as_set(&dir).words("--profile pgokit.profdata --check false").fails();
    failure.stderr_has("the check failed");
}

#[test]
fn lto_is_not_blamed_for_what_another_addition_does() {
    let dir = project();
    // It stands in for an assembler that lacks what two of the additions need.
    dir.write("bin/as", "#!/bin/sh\nfor word; do case $word in *.s) ! grep -q 'text.split\\|text.hot.step' $word || exit 1; esac; done\nexec /usr/bin/as \"$@\"");
    dir.write("step.c", "volatile int v; int step(int n) { if (n < 0) { v = n; v = 7; return v / n; } return n % 1000 ? n & 3 : n / 7; }");
    dir.sh("chmod +x bin/as").run();
    let build = "cc -O2 -Bbin -fno-integrated-as -c step.c && cc -O2 main.c step.o -o app";
    let tuning = "--tuning lto,specialize,split-functions,order-functions";
    let said = optimize(&dir, build).words(tuning).run().stderr_lacks("without LTO");
    let said = said.stdout_has("tuning:    lto + specialize\n");
    said.stdout_has("left out:  split-functions").stdout_has("left out:  order-functions");
    assert_eq!(dir.cmd("./app").run().stdout, SUM);
}

#[test]
fn an_extra_that_fails_is_left_out_alone() {
    let dir = project();
    let check = ["--check", "! nm app | grep mi_malloc"];
    let said = optimize(&dir, BUILD).args(check).words("--allocator mimalloc --cpu-clones").run();
    let said = said.stdout_has("left out:  mimalloc").stdout_has("extras:    cpu-clones\n");
    said.stdout_has("tuning:    lto + specialize + fast-paths + inline-std\n");
}

#[test]
fn a_program_that_a_cache_keeps_instrumented_is_an_error() {
    let dir = project();
    let cached = format!("{BUILD} && cp -n app cached; cp cached shipped");
    optimize(&dir, &cached).arg("--no-rerun").fails().stderr_has("shipped is still instrumented");

    let dir = project();
    let train = ["--train", "cp -n app .hidden; ./.hidden"];
    optimize(&dir, BUILD).args(train).fails().stderr_has("still runs an instrumented program");
}

#[rstest]
fn a_slower_build_is_neither_left_nor_recorded(
    #[values("--runs 8", "--tune --budget 10s")] search: &str,
) {
    let dir = with_first("for (volatile int n = 0; n < (PROFILED ? 60000000 : 0); n++)");
    let measure = optimize(&dir, BUILD).words("--measure ./app --json").words(search);
    let failure = measure.fails().stderr_has("slower than the baseline");
    assert_eq!(failure.json()["measurement"]["verdict"], "slower");
    assert!(!is_optimized(&dir, "app"));
    assert!(!dir.join("pgokit.toml").exists() && !dir.join("pgokit.profdata").exists());
}

#[rstest]
fn a_build_from_a_profile_neither_tunes_nor_measures(
    #[values("--tune", "--measure=./app")] flag: &str,
) {
    let dir = Scratch::new();
    pgokit!(dir).words("optimize --profile p").arg(flag).fails().stderr_has("cannot be used with");
}
