//! Only what a build of ours made is removed, replaced or backdated, however a run ends.

use crate::{SUM, is_optimized, optimize, project};
use pgokit_testkit::{Cmd, Scratch};
use std::os::unix::process::ExitStatusExt;

/// Each command may kill pgokit, when it is the one that `$KILL_AT` counts to.
const STEP: &str =
    r#"echo >>.steps; [ "$(wc -l <.steps)" != "${KILL_AT:-}" ] || kill -KILL $(cat .pid)"#;
const BUILD: &str =
    "cc -O2 -c step.c main.c && cc step.o main.o -o app-1 && ln -f app-1 twin && sh step";

fn with_users_files() -> Scratch {
    let dir = project();
    dir.write("step", STEP);
    dir.sh("echo mine >app.conf; ln app.conf hard.conf; ln -s app.conf soft.conf; ln -s app-1 app
        echo mine too >step.lo; chmod 440 app.conf; touch -d 2020-01-01 app.conf step.lo
        mkdir kept; echo 'explain = true # mine' >kept/pgokit.toml; echo old >kept/pgokit.profdata; chmod 600 kept/*; ln -s kept/* .")
        .run();
    dir
}

fn describe(dir: &Scratch) -> String {
    let whole =
        "stat -c '%N %i %h %a %Y %s' app app.conf hard.conf soft.conf step.lo step.c pgokit.*";
    dir.sh(&format!("{whole}; stat -c '%n %a' kept/*; cat app.conf step.lo; head -n 1 pgokit.toml"))
        .run()
        .stdout
}

fn whole_loop(dir: &Scratch) -> Cmd {
    let artifacts = "--artifact app --artifact twin --artifact app.conf --artifact soft.conf";
    let commands =
        ["--train", "./app && sh step", "--check", "sh step", "--measure", "./app && sh step"];
    let run = optimize(dir, BUILD).words(artifacts).args(commands);
    noting_its_id(dir, run)
}

fn noting_its_id(dir: &Scratch, command: Cmd) -> Cmd {
    dir.sh(r#"echo $$ >.pid; exec "$0" "$@""#).wrap(command)
}

#[track_caller]
fn is_killed(command: Cmd) {
    let output = command.output();
    assert_eq!(output.status.signal(), Some(9), "{output}");
}

#[test]
fn a_search_keeps_files_links_and_modes() {
    let dir = with_users_files();
    let before = describe(&dir);
    whole_loop(&dir).words("--tune --budget 25s").run();
    assert_eq!(describe(&dir), before);
    assert!(dir.read("kept/pgokit.toml").contains("tuning") && is_optimized(&dir, "app"));
    dir.sh("test app-1 -ef twin").run();
}

#[test]
fn a_kill_at_any_stage_loses_nothing() {
    let dir = with_users_files();
    let before = describe(&dir);
    // The builds, trainings and checks of a whole recipe, and the first runs of its measurement.
    for step in 1..=12 {
        dir.sh("rm -f .steps; touch main.c").run();
        let run = whole_loop(&dir).words("--tuning lto,second-round,bolt --runs 8");
        is_killed(run.env("KILL_AT", step.to_string()));
        assert_eq!(describe(&dir), before, "step {step}");
        assert_eq!(dir.read("pgokit.profdata"), "old\n");
    }
    whole_loop(&dir).words("--tuning lto,second-round,bolt --runs 8").run();
    assert_eq!(describe(&dir), before);
    assert_eq!(dir.cmd("./app").run().stdout, SUM);
}

#[test]
fn a_file_that_the_user_puts_in_an_outputs_place_after_a_kill_stays() {
    let dir = project();
    let run = optimize(&dir, "cc -O2 step.c main.c -o tool && kill -KILL $(cat .pid)");
    is_killed(noting_its_id(&dir, run));
    dir.write("tool", "#!/bin/sh\n");
    optimize(&dir, crate::BUILD).run();
    assert_eq!(dir.read("tool"), "#!/bin/sh\n");
}
