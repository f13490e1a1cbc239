//! Metrics, gates and errors of `pgokit compare`.

use crate::{compare, project};
use pgokit_testkit::{Cmd, Scratch, pgokit};
use rstest::rstest;
use serde_json::Value;

fn percent(report: &Value) -> f64 {
    report["change"]["percent"].as_f64().unwrap()
}

#[rstest]
#[case("higher", "faster")]
#[case("lower", "slower")]
fn a_printed_figure_decides_in_its_own_direction(#[case] flag: &str, #[case] verdict: &str) {
    let dir = Scratch::new();
    let (a, b) = ("echo score=1,000", "echo score=7; echo score=1,250");
    let report = compare(&dir, &format!("--json --{flag} score=(.*)"), a, b).run().json();
    assert_eq!((&report["verdict"], &report["metric"]), (&verdict.into(), &flag.into()));
    assert!((percent(&report) - 25.0).abs() < 1e-6, "{report}");
    assert!(report["change"]["low_percent"].as_f64().unwrap() < percent(&report));
    assert_eq!((&report["medians"][1], &report["runs"]), (&1250.0.into(), &12.into()));
}

#[test]
fn the_figure_may_differ_and_may_come_on_stderr() {
    let dir = Scratch::new();
    // The figure may differ; the rest of the output is still compared.
    compare(&dir, r"--higher \d+ --require faster,no-slower,same-output", "echo 1 ok", "echo 2 ok")
        .run();
    compare(&dir, r"--higher t=(\d+)", "echo t=5 >&2", "echo t=$((2*5)) >&2")
        .run()
        .stdout_has("100.0% faster");
}

#[test]
fn wall_time_counts_waiting_and_cpu_time_counts_work() {
    let dir = project();
    dir.cmd("clang-22").words("-O2 app.c -o app").run();
    let verdict = |options: &str, a, b| {
        compare(&dir, &format!("--json --runs 10 {options}"), a, b).run().json()["verdict"].clone()
    };
    assert_eq!(verdict("", "true", "sleep 0.4"), "slower");
    assert_eq!(verdict("--metric cpu", "./app 50000000", "sleep 0.4"), "faster");
}

#[test]
fn instructions_are_counted_once_each_across_fork_and_exec() {
    let dir = Scratch::new();
    dir.write(
        "spin.c",
        "#include <stdlib.h>\n#include <sys/wait.h>\n#include <unistd.h>\n\
         int main(int argc, char **argv) {\n\
           for (volatile int left = atoi(argv[1]); left; left--) {}\n\
           if (argc > 2 && fork()) wait(0), execl(\"/bin/true\", \"true\", (char *)0);\n}",
    );
    dir.cmd("gcc").words("-O1 spin.c -o spin").run();
    let options = "--json --metric instructions";
    let report = compare(&dir, options, "./spin 10000000", "./spin 10200000 fork").run().json();
    assert!((2.0..3.0).contains(&percent(&report)) && report["verdict"] == "slower", "{report}");
    compare(&dir, options, "true", "true").env("PATH", "/absent").fails().stderr_has("install");
}

#[test]
fn instructions_before_an_exec_count_if_the_next_program_dumps_too() {
    let dir = Scratch::new();
    dir.write(
        "spin.c",
        "#include <stdlib.h>\n#include <unistd.h>\n\
         int main(int argc, char **argv) {\n\
           for (volatile int left = atoi(argv[1]); left; left--) {}\n\
           if (argc > 2) argv[1] = argv[0], execv(argv[0], argv + 1);\n}",
    );
    dir.cmd("gcc").words("-O1 spin.c -o spin").run();
    let (first, last) = ("./spin 3000000 1 1", "./spin 1 1 3000000");
    let report = compare(&dir, "--json --metric instructions", first, last).run().json();
    assert!(percent(&report).abs() < 0.1, "{report}");
}

#[test]
fn both_programs_are_read_from_disk_again_and_stay_as_they_are() {
    // A temporary folder may be in memory, where nothing is ever read from disk.
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let sh = |line: &str| Cmd::sh(line).dir(dir.path()).run().stdout;
    sh("cp /bin/true old && head -c 20M /dev/urandom >>old && cp old new");
    let describe = || sh("stat -c '%i %y %z %a' old new; cksum old new");
    let (before, compare) = (describe(), pgokit!(dir.path()).words("compare --runs 8 ./old ./new"));
    let blocks =
        Cmd::sh(r#""$0" "$@" >/dev/null && grep ^read_bytes /proc/$$/io"#).wrap(compare).run();
    let bytes: u64 = blocks.stdout.split_whitespace().last().unwrap().parse().unwrap();
    assert!(bytes >= 40 << 20, "{bytes}");
    assert_eq!(describe(), before);
}

#[test]
fn a_gate_fails_on_what_is_not_shown_and_still_reports() {
    let dir = Scratch::new();
    let gate = |conditions: &str, a: &str, b: &str| {
        compare(&dir, &format!(r"--runs 8 --lower ^\d+ --require {conditions}"), a, b)
    };
    gate("no-slower,same-output", "echo 100", "echo 100")
        .run()
        .stdout_has("could not have been seen");
    gate("faster", "echo 100", "echo 100").fails().stdout_has("no measurable change");
    let slower = gate("no-slower,same-output --json", "echo 100 a", "echo 102 b").fails();
    assert_eq!(slower.json()["verdict"], "slower");
    slower.stderr_has("no-slower: it is 2.0% slower").stderr_has("the output differs");
    gate("same-output", "echo 1 $$", "echo 1").fails().stderr_has("varies");
    let erratic = "rm flag 2>/dev/null && echo 80 || { touch flag; echo 125; }";
    gate("no-slower", "echo 100", erratic).fails().stderr_has("room for a loss of 25.");
    gate("no-slower --margin 30", "echo 100", erratic).run();
}

#[test]
fn a_spent_budget_ends_an_unclear_measurement() {
    let dir = Scratch::new();
    let erratic = "rm flag 2>/dev/null && echo 80 || { touch flag; echo 125; }";
    let report =
        compare(&dir, r"--json --budget 0.001 --lower \d+", "echo 100", erratic).run().json();
    assert_eq!((&report["verdict"], &report["runs"]), (&"no-measurable-change".into(), &9.into()));
    assert!(report["resolution_percent"].as_f64().unwrap() > 20.0);
}

#[test]
fn failures_name_the_side_and_the_cause() {
    let dir = Scratch::new();
    let fails = |options, a, b| compare(&dir, options, a, b).env("TMPDIR", dir.path()).fails();
    fails("", "true", "echo out of tea >&2; exit 3")
        .stderr_has("command B failed (exit status: 3)")
        .stderr_has("\nout of tea");
    fails("", "./absent", "true").stderr_has("command A failed").stderr_has("not found");
    fails("--higher n=(.)", "echo n=1", ": n=2").stderr_has("command B gave no figure");
    fails("--higher (", "true", "true").stderr_has("unclosed group");
    fails("--higher a --metric cpu", "true", "true").stderr_has("cannot be used with");
    fails("--require fast", "true", "true").stderr_has("faster");
    fails("--runs 3", "true", "true").stderr_has("8..=1000");
}
