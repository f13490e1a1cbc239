//! Training, interruption, measuring and tuning.

use crate::{assert_optimized, entries, optimize, project, wait_for};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

#[test]
fn only_this_runs_training_counts_each_with_its_weight() {
    let dir = project();
    dir.write("pgokit.toml", "\u{feff}build = 'make && ./program 7777'\r\ntrain = ['./program 100', { command = './program 10', weight = 3 }]\r\n");
    for _ in 0..2 {
        pgokit!(dir)
            .arg("optimize")
            .run()
            .stdout_has("pgokit explain program --profile pgokit.profdata");
        assert_eq!(entries(&dir, "main"), 130);
    }
    pgokit!(dir)
        .args([
            "optimize",
            "--train",
            "./program 1",
            "--train",
            "./program 5; sleep 100",
            "--weight",
            "10",
            "--time-limit",
            "1",
        ])
        .run()
        .stderr_has("time limit");
    assert_eq!(entries(&dir, "main"), 51);
    dir.write("pgokit.toml", "\nbiuld = 'make'");
    pgokit!(dir)
        .arg("optimize")
        .fails()
        .stderr_has("pgokit.toml:2: unknown key `biuld`; did you mean `build`?");
}

#[rstest]
#[case::on_standard_error("LLVM_PROFILE_FILE=Makefile/lost ./program 9")]
#[case::discarded("env -i LLVM_PROFILE_FILE=Makefile/lost ./program 9 2>/dev/null")]
#[case::closed("LLVM_PROFILE_FILE=Makefile/lost ./program 9 2>&-")]
fn what_the_runtime_reports_in_training_is_shown_and_is_no_difference_in_output(
    #[case] failing: &str,
) {
    let dir = project();
    let output = optimize(&dir, "make", &format!("./program 9; {failing}")).run();
    assert_eq!(output.stderr.matches("in training: cannot write the profile").count(), 1);
    output.stdout_has("with the same output;");
    assert!(!dir.join(".pgokit/messages").exists());
}

#[test]
fn failures_stop_the_loop_and_show_why() {
    let dir = project();
    optimize(&dir, "make", "./program; echo out of tea; exit 3")
        .fails()
        .stderr_has("training failed (exit status: 3)")
        .stderr_has("out of tea");
    optimize(&dir, "make", "true").fails().stderr_has("wrote no profile");
    optimize(&dir, "make absent", "true")
        .fails()
        .stderr_has("No rule to make target")
        .stderr_has(".pgokit/logs/instrumented.log");
    optimize(&dir, "make", "./program")
        .words("--artifact absent")
        .fails()
        .stderr_has("no file absent");
    assert!(!dir.join("pgokit.profdata").exists());

    let dir = project();
    dir.write(".pgokit/raw/mine", "kept");
    optimize(&dir, "make", "./program").fails().stderr_has("did not make");
    assert_eq!(dir.read(".pgokit/raw/mine"), "kept");
}

#[test]
fn a_server_is_started_used_and_stopped() {
    let dir = project();
    dir.write("main.c", "#include <stdio.h>\n#include <sys/stat.h>\nint steps(int);\nint main(void) {\n  mkfifo(\"replies\", 0600), mkfifo(\"requests\", 0600);\n\
        FILE *in = fopen(\"requests\", \"r+\"), *out = fopen(\"replies\", \"r+\");\n  for (int n; fscanf(in, \"%d\", &n) == 1; fflush(out)) fprintf(out, \"%d\\n\", steps(n));\n}");
    let command = optimize(&dir, "make", "echo 27 >requests; head -1 replies").args([
        "--server",
        "./program",
        "--ready",
        "test -p requests",
    ]);
    assert_optimized(&dir, command, "program");
    assert!((110..=111).contains(&entries(&dir, "steps")));
    optimize(&dir, "make", "true")
        .args(["--server", "echo no port; exit 2"])
        .fails()
        .stderr_has("the server failed")
        .stderr_has("no port");
}

#[test]
fn an_interrupted_run_ends_its_children_and_is_taken_up() {
    let dir = project();
    let command = optimize(&dir, "make", "./program 10").args(["--train", "./program 3; test -e .pgokit/go || { sleep 1000 & echo $! >.pgokit/p; mv .pgokit/p .pgokit/child; wait; }"]);
    let interrupt = || {
        dir.sh("rm -f .pgokit/child .pgokit/go").run();
        let running = command.spawn();
        wait_for(&dir, ".pgokit/child");
        command.fails().stderr_has("another `pgokit optimize` is running");
        dir.sh(&format!("kill -INT {}", running.id())).run();
        assert_eq!(running.wait_with_output().unwrap().status.code(), Some(130));
        let state =
            std::fs::read_to_string(format!("/proc/{}/stat", dir.read(".pgokit/child").trim()))
                .unwrap_or(") Z".into());
        assert!(state.contains(") Z"));
        dir.write(".pgokit/go", "");
    };
    interrupt();
    command
        .run()
        .stderr_has("reusing the finished training command 1")
        .stderr_lacks("building the instrumented");
    assert_eq!(entries(&dir, "main"), 13);
    interrupt();
    dir.sh("echo >>steps.c").run();
    command.run().stderr_lacks("reusing");
}

/// Succeeds on a build with the profile.
const IS_OPTIMIZED: &str = "grep -q pgokit.applied";

#[test]
fn measuring_runs_each_build_and_reports_what_it_saw() {
    let dir = project();
    let measure = |line: &str, more: &str| {
        assert_optimized(
            &dir,
            optimize(&dir, "make", "./program")
                .args(["--runs", "8", "--measure", line])
                .words(more),
            "program",
        )["measurement"]
            .clone()
    };
    let in_place = measure(&format!("./program; {IS_OPTIMIZED} program || sleep 0.3"), "");
    assert_eq!((in_place["output"].as_str(), in_place["runs"].as_u64()), (Some("agrees"), Some(8)));
    assert!(
        in_place["baseline_seconds"].as_f64().unwrap() >= 0.3
            && in_place["baseline_code_bytes"].as_u64().unwrap() > 100
    );
    let differing = format!("{IS_OPTIMIZED} \"$PGOKIT_OUT/program\" || echo plain");
    let failure = optimize(&dir, "make", "./program").args(["--measure", &differing]);
    let failure = failure.words("--runs 8 --artifact program --json").fails();
    assert_eq!(failure.stderr_has("the output differs").json()["measurement"]["output"], "differs");
    assert!(in_place["stack"]["deepest_stack"][1].as_u64().unwrap() >= 16);
    assert_eq!(measure("echo $$", "")["output"], "varies");
}

#[test]
fn tuning_records_the_fastest_candidate_that_prints_the_same() {
    let dir = project();
    let score = "case $PGOKIT_OUT in *ext-tsp*bolt*) score=1; echo wrong ;; *ext-tsp*) score=90 ;; \
        *second-round*) score=95 ;; *) score=100; esac; echo score $score";
    dir.write("pgokit.toml", format!("# Mine.\nbuild = 'make'\nmeasure = './program >/dev/null; {score}'\nlower = 'score (\\d+)'\n[[train]]\ncommand = './program'\n"));
    let report = assert_optimized(&dir, pgokit!(dir).words("optimize --tune"), "program");
    let candidates = report["candidates"].as_array().unwrap();
    assert!(
        candidates.len() == 4 && candidates.iter().all(|tried| tried["failure"].is_null()),
        "{report}"
    );
    assert_eq!(report["confirmation"]["verdict"], "faster");
    let chosen = "full-lto specialize fast-paths inline-std second-round inline-more ext-tsp";
    let (names, settings) = (Vec::from_iter(chosen.split(' ')), dir.read("pgokit.toml"));
    assert!(
        settings.starts_with("# Mine.")
            && settings.contains(&format!("tuning = {names:?}\n[[train]]")),
        "{settings}"
    );
    pgokit!(dir).arg("optimize").run().stdout_has(&format!("tuning:    {}\n", names.join(" + ")));
}

#[test]
fn the_report_names_the_candidates_that_the_budget_left_out() {
    let dir = project();
    let search = optimize(&dir, "sleep 0.4; make", "./program")
        .words("--measure ./program --tune --budget 1s");
    search.run().stdout_has("inline-std + bolt, since --budget left no time");
}

#[test]
fn a_candidate_whose_build_outlasts_the_budget_is_stopped() {
    let dir = project();
    // The first three builds are the baseline, the instrumented one and the default.
    let build =
        "echo >>.builds; if [ $(wc -l <.builds) = 4 ]; then sleep 300; touch waited; fi; make";
    let search =
        optimize(&dir, build, "./program").words("--measure ./program --tune --budget 40s");
    let report = assert_optimized(&dir, search, "program");
    assert!(report["candidates"].to_string().contains("--budget ran out"), "{report}");
    assert!(!dir.join("waited").exists());
}

#[test]
fn a_candidate_whose_training_outlasts_the_budget_is_stopped() {
    let dir = project();
    // Only the training of a candidate has raw files of its own.
    let train = "./program; case $LLVM_PROFILE_FILE in *cspgo*) sleep 300; touch waited; esac";
    let search = optimize(&dir, "make", train).words("--measure ./program --tune --budget 40s");
    let report = assert_optimized(&dir, search, "program");
    assert!(report["candidates"].to_string().contains("training was stopped"), "{report}");
    assert!(!dir.join("waited").exists());
}

#[rstest]
#[case::system_call("syscall(SYS_arch_prctl, 0x1001, context)", "instrumenting again")]
#[case::inline_assembly(
    r#"__asm__ volatile("syscall; mov %%gs:0, %%rax" :: "a"(158), "D"(0x1001), "S"(context) : "rcx", "r11")"#,
    "instrumenting again"
)]
#[case::prebuilt_code("set_gs(context)", "training crashed")]
fn a_program_that_sets_the_gs_base_is_trained(#[case] setting: &str, #[case] note: &str) {
    let dir = Scratch::new();
    dir.write(
        "gs.s",
        ".globl set_gs\nset_gs: mov %rdi, %rsi\nmov $0x1001, %edi\nmov $158, %eax\nsyscall\nret
        .section .note.GNU-stack, \"\", @progbits\n",
    );
    dir.write("get.c", "long get(void) { return *(volatile long __seg_gs *)0; }");
    dir.write(
        "main.c",
        format!(
            "#include <sys/syscall.h>\n#include <unistd.h>
            long get(void), set_gs(long *), context[8] = {{ 42 }};
            int main(void) {{ {setting}; return get() + get() + get() != 126; }}"
        ),
    );
    optimize(&dir, "clang-22 -O2 main.c get.c gs.s -o program", "./program").run().stderr_has(note);
    assert_eq!(entries(&dir, "get"), 3);
}
