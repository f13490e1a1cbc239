//! `optimize` for a machine that this is not.

use crate::{AARCH64, QEMU};
use pgokit_testkit::{Scratch, TextProfile, pgokit};

#[test]
fn training_goes_through_the_runner_and_emulated_time_is_no_verdict() {
    let dir = Scratch::new();
    dir.write("app.c", "#include <stdio.h>\n__attribute__((noinline)) void step(void) { puts(\"step\"); }\nint main(void) { step(); }");
    dir.write("script", "$PGOKIT_RUNNER ./app");
    let build = format!("cc {AARCH64} -O2 app.c -o app");
    let optimize = || {
        pgokit!(dir).args(["optimize", "--build", &build, "--train", "./app && sh script | ./app"])
    };
    optimize().fails().stderr_has("--runner 'qemu-aarch64");

    let measure = || optimize().args(["--runner", QEMU, "--measure", "$PGOKIT_OUT/app"]);
    let report = measure().words("--json --require same-output --min-applied 100").run().json();
    assert_eq!(TextProfile::read(dir.join("pgokit.profdata")).function("step").counters, [3]);
    assert!(
        report["measurement"].is_null() && report["emulated"]["emulator"] == "qemu-aarch64",
        "{report}"
    );
    measure()
        .words("--require no-slower")
        .fails()
        .stdout_has("not measured")
        .stderr_has("emulator");
    measure().arg("--tune").fails().stderr_has("--tune cannot choose");
    let printing = |line| optimize().args(["--runner", QEMU, "--measure", line]);
    printing("./app; cksum app").fails().stderr_has("with the profile alone the output differs");
    printing("./app; echo $$").run().stderr_lacks("looking for the cause");
    let emulated = format!("{QEMU} app");
    pgokit!(dir)
        .args(["compare", &emulated, &emulated])
        .fails()
        .stderr_has("says nothing of a real machine");
}
