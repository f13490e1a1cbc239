//! The recipes that train again: after inlining, and after the link.

use crate::{cargo_project, optimize, project, symbols};
use pgokit_testkit::{Scratch, pgokit};

/// Stock's tool finds the second round, and the final build took its counts.
#[track_caller]
fn assert_second_round(dir: &Scratch, build: &str, tuning: &str) {
    optimize(dir, build).args(["--tuning", tuning]).env("PGOKIT_LOG", dir.join(".log")).run();
    let shown = dir
        .llvm("llvm-profdata", 22)
        .words("show --showcs --all-functions --counts pgokit.profdata");
    let shown = shown.run().stdout;
    assert!(shown.contains("875") && shown.contains("125"), "{tuning}: {shown}");
    let log = dir.read(".log");
    assert!(
        log.lines().any(|line| line.contains("second round") && line.contains("entered")),
        "{tuning}: {log}"
    );
}

#[test]
fn a_second_round_in_clang() {
    for tuning in ["second-round", "lto,second-round", "full-lto,second-round"] {
        let dir = project();
        assert_second_round(&dir, "make", tuning);
        assert_eq!(dir.cmd("./program").run().stdout, "5416542\n");
        assert!(!symbols(&dir, "program").contains("__llvm_profile"));
    }
}

#[test]
fn a_second_round_in_rustc() {
    for (profile, tuning) in
        [("", "second-round"), ("", "lto,second-round"), ("lto = 'thin'", "second-round")]
    {
        let dir = cargo_project(profile);
        assert_second_round(&dir, "cargo build --release", tuning);
        assert_eq!(dir.cmd("target/release/program").run().stdout, "207542\n");
    }
}

#[test]
fn bolt_lays_out_c_and_rust() {
    for (dir, build, program, expected) in [
        (project(), "make", "./program", "5416542\n"),
        (cargo_project(""), "cargo build --release", "target/release/program", "207542\n"),
    ] {
        optimize(&dir, build).words("--tuning lto,bolt").run();
        dir.cmd("readelf").args(["-SW", program]).run().stdout_has(".note.bolt_info");
        assert_eq!(dir.cmd(program).run().stdout, expected);
    }
    let dir = project();
    optimize(&dir, "make LDFLAGS=-s").words("--tuning bolt").run().stdout_has("without symbols");
    pgokit!(dir)
        .arg("doctor")
        .env("PATH", dir.path())
        .output()
        .stdout_has("apt-get install bolt-22");
}
