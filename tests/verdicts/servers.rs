//! Servers that are started, loaded and stopped.

use crate::{compare, is_optimized, optimize};
use pgokit_testkit::{Cmd, Scratch, pgokit};
use rstest::rstest;

const ASK: &str = "./client ask";

fn project() -> Scratch {
    let dir = Scratch::new();
    dir.write("server.c", include_str!("server.c"));
    dir.cmd("gcc").words("-O1 server.c -o client").run();
    dir
}

fn compare_servers(dir: &Scratch, options: &str, [first, second]: [&str; 2]) -> Cmd {
    compare(dir, &format!("--json --runs 8 {options}"), ASK, ASK)
        .args(["--server", first, "--server", second, "--ready", ASK])
        .env("TMPDIR", dir.path())
}

#[rstest]
fn each_side_has_its_own_server_even_if_that_is_a_daemon(#[values("serve", "daemon")] mode: &str) {
    let dir = project();
    let servers = [100, 150].map(|score| format!("./client {mode} {score}"));
    let report = compare_servers(&dir, r"--higher \d+", [&servers[0], &servers[1]]).run().json();
    assert_eq!(report["medians"], serde_json::json!([100.0, 150.0]));
    assert!(report["verdict"] == "faster" && !dir.join("socket").exists());
}

#[test]
fn cpu_time_includes_the_servers() {
    let dir = project();
    let servers = ["./client serve 1", "./client daemon 1 100000000"];
    let report = compare_servers(&dir, "--metric cpu", servers).run().json();
    assert!(report["change"]["low_percent"].as_f64().unwrap() > 100.0, "{report}");
    assert_eq!(report["schedule_reason"], "command A has a server");
}

#[test]
fn a_server_that_was_there_before_is_not_measured() {
    let dir = project();
    let mut rival = dir.cmd("./client").words("serve 7").spawn();
    dir.sh("until ./client ask; do sleep 0.05; done").run();
    let outputs = ["./client serve 1", "./client daemon 1"]
        .map(|server| compare_servers(&dir, "", [server; 2]).output());
    rival.kill().and_then(|()| rival.wait()).unwrap();
    assert!(outputs.iter().all(|output| !output.status.success()));
    let [foreground, daemon] = outputs;
    foreground.stderr_has("the server failed").stderr_has("bind");
    daemon.stderr_has("another was answering");
}

#[test]
fn a_server_is_trained_and_measured() {
    let dir = project();
    let server = format!("./server serve $({} && echo 120 || echo 100)", is_optimized("server"));
    let (build, flags) = ("cc -O2 server.c -o server", ["--server", &server, "--ready", ASK]);
    let check = |command: Cmd| {
        // The answer differs between the builds on purpose.
        let output =
            command.words(r"--no-rerun --json --runs 8 --higher \d+ --require faster").run();
        let measured = &output.json()["measurement"];
        assert_eq!(measured["medians"], serde_json::json!([100.0, 120.0]));
        assert_eq!(measured["own_builds"], "ran");
        output
    };
    // After both commands, the server is for both.
    check(optimize(&dir, build, ASK).args(["--measure", "./client  ask"]).args(flags))
        .stderr_lacks("by itself");
    check(optimize(&dir, build, ASK).args(flags).args(["--measure", ASK]))
        .stderr_lacks("by itself");
    check(optimize(&dir, build, ASK).args(flags).args(["--measure", "./client  ask"]))
        .stderr_has("gets the server of training");
    let served = format!("server = '{server}'\nready = '{ASK}'");
    dir.write(
        "pgokit.toml",
        format!("build = '{build}'\ntrain = '{ASK}'\nmeasure = '{ASK}'\n{served}\nmetric = 'cpu'"),
    );
    check(pgokit!(dir).arg("optimize"));
}
