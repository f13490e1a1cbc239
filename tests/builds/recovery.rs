//! A run that is killed, and a clean command that fails.

use crate::{assert_optimized, entries, optimize, project, wait_for};
use rstest::rstest;

#[rstest]
fn a_kill_at_any_point_ends_the_commands_and_the_next_run_succeeds(
    #[values(1, 2, 3, 4, 5, 6, 7, 8, 9)] point: u32,
) {
    let dir = project();
    // Stops at the point whose number is in a file, which lies where no change is looked for.
    dir.write("point", "cd .pgokit; n=$(($(cat passed) + 1)); echo $n >passed\n\
        if [ $n = \"$(cat fatal)\" ]; then mkfifo alive; exec 3<>alive; touch stopped; sleep 1000; fi");
    let build = "make steps.o && sh point && make && sh point";
    let command = optimize(&dir, build, "./program 10 && sh point").args([
        "--runs",
        "8",
        "--measure",
        "./program && sh point",
    ]);
    assert_optimized(&dir, command.clone(), "program");
    // Three builds, training, and the first run of each side of the measurement.
    dir.sh(&format!("cd .pgokit; rm -f alive stopped; echo 0 >passed; echo {point} >fatal")).run();
    let mut running = command.spawn();
    wait_for(&dir, ".pgokit/stopped");
    running.kill().unwrap();
    running.wait().unwrap();
    // This ends once no process has the pipe open to write.
    dir.sh("until timeout 1 dd if=.pgokit/alive iflag=nonblock; do sleep 0.05; done").run();
    assert_optimized(&dir, command.clone(), "program");
    assert_eq!(entries(&dir, "main"), 10, "{point}");
}

#[test]
fn a_failed_clean_is_judged_by_its_exit_code_and_reported_as_itself() {
    let dir = project();
    let with = |clean: &str| optimize(&dir, "make", "./program").args(["--clean", clean]);
    with("no-such-cleaner").fails().stderr_has("the clean command failed (exit status: 127)");
    with("rm program || { echo 'exit status: 127'; exit 1; }")
        .run()
        .stderr_has("as it may before a first build");
    with("exit 2").fails().stderr_has("the clean command failed (exit status: 2)");
}
