//! What `optimize` reports and leaves behind.

use crate::{is_optimized, measure, optimize, project};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;
use std::path::Path;

/// Runs the closing hint as a shell would, and returns it.
#[track_caller]
fn paste_hint(dir: &Scratch, report: &str) -> String {
    let (_, hint) = report.split_once("see what the profile did: ").expect("there is a hint");
    let programs = Path::new(env!("CARGO_BIN_EXE_pgokit")).parent().unwrap();
    let path = format!("{}:{}", programs.display(), std::env::var("PATH").unwrap());
    dir.sh(hint).env("PATH", path).run();
    hint.to_owned()
}

#[test]
fn the_hint_names_the_trained_program_and_can_be_pasted() {
    let dir = project();
    dir.write("tool.c", "int main(void) {}");
    dir.write("train", "'./-the server'");
    let report =
        optimize(&dir, "cc -O2 tool.c -o a && cc -O2 app.c -o './-the server'", "sh train").run();
    assert!(paste_hint(&dir, &report.stdout).contains("explain './-the server'"));
    // Both programs have all the counts.
    let report = optimize(&dir, "cc -O2 app.c -o a && cc -O2 app.c -o server", "./server").run();
    assert!(paste_hint(&dir, &report.stdout).contains("explain server "));
}

#[rstest]
#[case("cc -O2 app.c -o app", "--no-explain")]
#[case("cc -O2 -s app.c -o app", "")]
fn there_is_no_hint_where_explain_would_fail(#[case] build: &str, #[case] options: &str) {
    let dir = project();
    let report = optimize(&dir, build, "./app").words(options).run();
    assert!(!report.stdout.contains("pgokit explain"), "{report}");
}

#[test]
fn a_gate_fails_the_loop_after_its_report() {
    let dir = project();
    let command = format!("./app; {} && echo cost 3 || echo cost 2", is_optimized("app"));
    let gated = |conditions| {
        measure(&dir, "cc -O2 app.c -o app", "./app", &command).args([
            "--lower",
            "cost (.)",
            "--require",
            conditions,
        ])
    };
    gated("same-output")
        .fails()
        .stderr_lacks("--require")
        .stderr_has("is slower than the baseline");
    gated("no-slower").fails().stdout_has("50.0% slower").stderr_has("--require is not met");
    optimize(&dir, "false", "false").words("--require faster").fails().stderr_has("pass --measure");
    dir.write("pgokit.toml", "build = 'false'\ntrain = 'false'\nmetric = 'cpu'\nhigher = 'x'");
    pgokit!(dir).arg("optimize").fails().stderr_has("keep one");
}

#[test]
fn code_that_is_left_as_it_is_does_not_meet_min_applied() {
    let dir = Scratch::new();
    let source = "int main(int argc, char **argv) { while (argc % 77) argc += *argv[0]; }";
    dir.write("app.c", source);
    dir.write("kernel.c", "int filter(int packet) { return packet; }");
    optimize(&dir, "cc -O2 app.c -o app", "./app").run();
    let apply = |least: u32| {
        pgokit!(dir)
            .words(&format!("profile-use --profile pgokit.profdata --min-applied {least} --"))
    };
    let build = |script: &str| apply(90).args(["sh", "-c", script]);
    let kernel = "clang-22 --target=bpf -O2 -c app.c";
    apply(0).words(kernel).run().stderr_has("applied nothing");
    apply(90).words(kernel).fails().stderr_has("another target, below --min-applied 90");
    build(kernel).fails().stderr_has("only for other targets");
    // The host's copy of the program takes all counts, and must not hide the other.
    build(&format!("cc -O2 app.c -o host && {kernel}")).fails().stderr_has("another target");
    build("cc -O2 app.c -o app && clang-22 --target=bpf -O2 -c kernel.c").run();
}
