//! Builds through distcc, with a worker that sees neither the project nor the cache.

use crate::{assert_optimized, optimize, project};
use pgokit_testkit::{Cmd, Scratch};
use rstest::rstest;
use std::net::{TcpListener, TcpStream};
use std::process::Child;

struct Worker {
    home: Scratch,
    port: u16,
    daemon: Child,
}

impl Worker {
    /// `hidden` has the project and the cache.
    fn start(hidden: &Scratch, has_pgokit: bool) -> Self {
        let home = Scratch::new();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        if has_pgokit {
            home.cmd("cp").args([env!("CARGO_BIN_EXE_pgokit"), "."]).run();
        }
        // distccd refuses to stay root, so the inner namespace gives it another user.
        let script = format!(
            "mount -t tmpfs none \"$0\"; mount -t tmpfs none \"$(dirname \"$1\")\"
            exec unshare --map-user=1000 --map-group=1000 env -i PATH=\"$PWD:/usr/bin:/bin\" \
              distccd --daemon --no-detach --enable-tcp-insecure --listen 127.0.0.1 --allow 127.0.0.1 \
              --port {port} --jobs 2 --log-level info --log-file \"$PWD/log\""
        );
        let command = home.cmd("unshare").args(["-rm", "sh", "-ec", &script]).arg(hidden.path());
        let daemon = command.arg(env!("CARGO_BIN_EXE_pgokit")).spawn();
        crate::wait_until(3000, || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { home, port, daemon }
    }

    fn serve(&self, dir: &Scratch, command: Cmd) -> Cmd {
        let command = command.env("DISTCC_HOSTS", format!("127.0.0.1:{}", self.port));
        command.env("DISTCC_DIR", self.home.path()).env("PGOKIT_CACHE_DIR", dir.join("cache"))
    }

    fn jobs(&self) -> usize {
        self.home.read("log").matches("COMPILE_OK").count()
    }
}

impl Drop for Worker {
    /// On SIGTERM, distccd also ends its children.
    fn drop(&mut self) {
        Cmd::sh(&format!("kill {}", self.daemon.id())).output();
        self.daemon.wait().unwrap();
    }
}

#[rstest]
#[case::launcher("distcc clang-22")]
#[case::masquerade("links/clang-22")]
#[case::prefix_of_ccache("env CCACHE_PREFIX=distcc ccache clang-22")]
fn compiles_and_backends_run_on_the_worker(#[case] compiler: &str) {
    let dir = project();
    let worker = Worker::start(&dir, true);
    dir.sh("mkdir links; ln -s /usr/bin/distcc links/clang-22").run();
    let build = |compiler| format!("make CC='{compiler}' CFLAGS='-O2 -Wall -Werror -MMD'");
    let remote = worker.serve(&dir, optimize(&dir, &build(compiler), "./program 1000"));
    remote.run().stderr_lacks("compiling here");
    // Two sources in two builds, and the backend that inlines one into the other.
    assert_eq!(worker.jobs(), 5);
    assert!(dir.read("main.d").starts_with("main.o: main.c"));
    let from_worker = dir.bytes("program");
    assert_optimized(&dir, optimize(&dir, &build("clang-22"), "./program 1000"), "program");
    assert!(from_worker == dir.bytes("program"));

    dir.write("steps.c", "int steps(int n) { return unknown; }\n");
    remote.fails().stderr_has("steps.c:1:27").stderr_lacks("compiling here");
}

#[test]
fn without_pgokit_on_the_workers_it_compiles_here_and_says_so() {
    let dir = project();
    let worker = Worker::start(&dir, false);
    let command = worker.serve(&dir, optimize(&dir, "make CC='distcc clang-22'", "./program 1000"));
    command.words("--min-applied 100").run().stderr_has("no worker could run pgokit");
}
