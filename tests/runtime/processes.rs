//! Forks, many processes, and programs that are still running.

use crate::common::{counts, instrument, merge};
use crate::{build_in, built, raw_bytes, steps_in, take_steps};
use pgokit_testkit::{Scratch, TextProfile, pgokit};
use rstest::rstest;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

#[rstest]
fn parents_and_children_keep_their_own_counts(
    #[values("raw/%m.profraw", "raw/%p.profraw", "raw/one.profraw")] pattern: &str,
) {
    let dir = built("processes.c", "");
    for (mode, steps) in
        [("fork", 8_001_000), ("vfork", 1105), ("spawn", 1105), ("daemon", 4_001_000)]
    {
        dir.cmd("./program").arg(mode).env("LLVM_PROFILE_FILE", pattern).run();
        assert_eq!(take_steps(&dir), steps, "{mode} {pattern}");
    }
}

#[rstest]
fn forks_that_run_no_handlers_lose_nothing(#[values("", "-fPIC")] flags: &str) {
    let dir = Scratch::new();
    build_in(&dir, "processes.c", &format!("{flags} -c"));
    instrument(&dir).words("clang-22 processes.o -o program").run();
    for mode in ["_Fork", "syscall", "clone"] {
        assert_eq!(dir.cmd("./program").arg(mode).run().stderr, "");
        assert_eq!(dir.files(".profraw").len(), 1);
        assert_eq!(take_steps(&dir), 40_001_000, "{mode}");
        // Shared counters can be exact by luck, but would all be in the parent's file.
        dir.cmd("./program").arg(mode).env("LLVM_PROFILE_FILE", "raw/%p.profraw").run();
        assert_eq!((dir.files(".profraw").len(), take_steps(&dir)), (2, 40_001_000), "{mode}");
    }
}

#[test]
fn a_child_of_clone_that_starts_in_another_file_loses_nothing() {
    let dir = Scratch::new();
    dir.write("work.c", "volatile int v;\n__attribute__((noinline)) void step(void) { v++; }
        static __attribute__((noinline)) void work(void) { for (int i = 0; i < 20000000; i++) step(); }
        int start(void *unused) { return work(), 0; }");
    dir.write("main.c", "#define _GNU_SOURCE\n#include <sched.h>\n#include <sys/wait.h>
        int start(void *);
        int main(void) { static char stack[65536]; clone(start, stack + 65536, SIGCHLD, 0); start(0); wait(0); }");
    assert_eq!(instrument(&dir).words("clang-22 -O2 main.c work.c").run().stderr, "");
    dir.cmd("./a.out").env("LLVM_PROFILE_FILE", "raw/%p.profraw").run();
    assert_eq!(dir.files(".profraw").len(), 2);
    assert_eq!(merge(&dir).function("step").counters, [40_000_000]);
}

/// `split` has no counters. A child that shared its parent's would make no file of its own.
#[rstest]
fn children_of_uninstrumented_code_lose_nothing(
    #[values("_Fork()", "syscall(SYS_fork)")] fork: &str,
    #[values(
        "split(); REPEAT step();",
        "REPEAT { if (!done) done = 1, split(); step(); }",
        "split(); loop();",
        "split(); recurse(5000000);",
        "split(); exposed();",
        "split_and_call(exposed);"
    )]
    body: &str,
    #[values("", "-static", "-fPIC")] flags: &str,
) {
    let dir = Scratch::new();
    dir.write(
        "split.c",
        format!(
            "#define _GNU_SOURCE\n#include <sys/syscall.h>\n#include <unistd.h>
            void split(void) {{ {fork}; }}
            void split_and_call(void (*call)(void)) {{ split(), call(); }}"
        ),
    );
    dir.write(
        "main.c",
        format!(
            "#include <sys/wait.h>
            #define REPEAT for (int i = 0; i < 5000000; i++)
            void split(void), split_and_call(void (*)(void));
            volatile int sink, done;
            __attribute__((noinline)) static void step(void) {{ sink++; }}
            __attribute__((noinline)) static void loop(void) {{ REPEAT step(); }}
            __attribute__((noinline)) static void recurse(int n) {{
              if (n == 1) step(); else recurse(n / 2), recurse(n - n / 2), sink = 0;
            }}
            __attribute__((noinline)) void exposed(void) {{ REPEAT step(); }}
            int main(void) {{ {body} wait(0); }}"
        ),
    );
    dir.sh("clang-22 -c split.c").run();
    instrument(&dir).words("clang-22 -O2 main.c split.o").words(flags).run();
    assert_eq!(dir.cmd("./a.out").env("LLVM_PROFILE_FILE", "raw/%p.profraw").run().stderr, "");
    assert_eq!(dir.files(".profraw").len(), 2);
    assert_eq!(merge(&dir).function("main.c;step").counters, [10_000_000]);
}

#[test]
fn checks_for_forks_leave_tail_calls_alone() {
    let dir = Scratch::new();
    dir.write("ping.c", "int pong(long);\nint ping(long n) { return pong(n); }");
    dir.write(
        "pong.c",
        "int ping(long);\nint pong(long n) { return n ? ping(n - 1) : 0; }
        int main(void) { return ping(50000000); }",
    );
    for model in ["-fPIE", "-fPIC"] {
        instrument(&dir).words("clang-22 -O2 -c ping.c pong.c").arg(model).run();
        instrument(&dir).words("clang-22 ping.o pong.o").run();
        dir.sh("rm -rf raw; ./a.out").run();
        assert_eq!(merge(&dir).function("ping").counters, [50_000_001]);
    }
}

#[test]
fn fifty_processes_at_once_are_exact() {
    let dir = built("processes.c", "");
    dir.cmd("./program").words("many 50 50 1000000").run();
    assert_eq!(take_steps(&dir), 50_000_000);
}

#[test]
fn disk_grows_with_the_runs_at_once_and_not_with_all_runs() {
    let dir = built("processes.c", "");
    dir.cmd("./program").words("work 0").run();
    let one = raw_bytes(&dir);
    dir.cmd("./program").words("many 2000 4 3").run();
    // Each child has one segment from its fork and another after its exec.
    assert!(raw_bytes(&dir) <= 12 * one, "{} of {one}", raw_bytes(&dir));
    assert_eq!(take_steps(&dir), 6000);
}

#[test]
fn a_running_server_can_be_merged_and_reset() {
    let dir = built("processes.c", "");
    let command = dir.cmd("./program").arg("serve");
    let mut server =
        command.start(command.to_command().stdin(Stdio::piped()).stdout(Stdio::piped()));
    let (mut requests, mut answers) =
        (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |steps: u64| {
        writeln!(requests, "{steps}").unwrap();
        answers.next().unwrap().unwrap();
    };
    ask(1000);
    assert_eq!(steps_in(&counts(&dir)), 1000);
    pgokit!(dir).words("reset raw").run();
    ask(30);
    dir.cmd("./program").words("work 4").run();
    assert_eq!(steps_in(&merge(&dir)), 34);
    assert_eq!(steps_in(&TextProfile::read(dir.join("raw"))), 1034);

    pgokit!(dir).words("reset raw").run();
    ask(5);
    server.kill().unwrap();
    server.wait().unwrap();
    dir.sh("mv raw moved && mkdir raw && cp moved/* raw").run();
    assert_eq!(steps_in(&merge(&dir)), 5);
    dir.sh("mkdir empty").run();
    pgokit!(dir).words("reset empty").fails().stderr_has("no raw profile");
}

#[test]
fn kills_at_any_moment_leave_readable_files() {
    let dir = built("processes.c", "");
    for run in 0..200 {
        let pattern = format!("raw/{}.profraw", run / 8);
        let mut child =
            dir.cmd("./program").arg("forever").env("LLVM_PROFILE_FILE", pattern).spawn();
        std::thread::sleep(Duration::from_micros(run * 37 % 1500));
        child.kill().unwrap();
        assert_eq!(child.wait_with_output().unwrap().stderr, b"");
    }
    dir.cmd("./program").words("work 1").run();
    assert!(counts(&dir).total() > 0);
}
