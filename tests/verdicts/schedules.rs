//! Which commands run side by side.

use crate::{compare, measure, project};
use pgokit_testkit::{Scratch, repository};
use rstest::rstest;

const TOOL: &str = r#"
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <unistd.h>
static volatile int caught;
static void note(int signal) { caught = 1; }
static void *idle(void *unused) { return 0; }
int main(int argc, char **argv) {
  pthread_t thread;
  if (!strcmp(argv[1], "thread")) return pthread_create(&thread, 0, idle, 0) || pthread_join(thread, 0);
  if (!strcmp(argv[1], "socket")) return socket(AF_UNIX, SOCK_STREAM, 0) < 0;
  if (!strcmp(argv[1], "lock")) return flock(open("tool.c", O_RDONLY), LOCK_EX | LOCK_NB);
  if (!strcmp(argv[1], "signal")) return signal(SIGRTMIN, note), raise(SIGRTMIN), !caught;
  /* Like a sanitizer, this fails under a tracer. */
  if (!strcmp(argv[1], "shy")) return system("grep -q 'TracerPid:.0$' /proc/self/status") != 0;
  /* A hazard long after the start. */
  for (int i = 0; i < 3000; i++) getppid();
  return open("late", O_CREAT | O_WRONLY, 0600) < 0;
}
"#;

/// The reason for running in turn, or else "side-by-side".
fn schedule(dir: &Scratch, options: &str, command: &str) -> String {
    let report = compare(dir, &format!("--json --runs 8 {options}"), "true", command).run().json();
    report["schedule_reason"].as_str().or(report["schedule"].as_str()).unwrap().to_owned()
}

#[rstest]
#[case("cksum <tool.c >/dev/null; echo >/dev/stderr", "side-by-side")]
#[case("cat tool.c | cksum", "side-by-side")]
#[case("./tool signal", "side-by-side")]
#[case("echo >>shared", "command B writes /")]
#[case("mkdir lock && rmdir lock", "uses mkdir")]
#[case("./tool thread", "starts threads")]
#[case("./tool socket", "uses socket")]
#[case("./tool lock", "uses flock")]
#[case("./tool late", "/late")]
#[case("./tool shy", "could not be watched")]
#[case("sleep 100 &", "leaves a process running")]
fn only_what_cannot_disturb_another_run_goes_side_by_side(
    #[case] command: &str,
    #[case] expected: &str,
) {
    let dir = Scratch::new();
    dir.write("tool.c", format!("#include <stdlib.h>{TOOL}"));
    dir.cmd("clang-22").words("-static -pthread tool.c -o tool").run();
    let found = schedule(&dir, "--metric cpu", command);
    assert!(found.contains(expected), "{command}: {found}");
}

#[test]
fn cpu_time_stands_in_for_wall_time_only_where_they_are_the_same() {
    let dir = project();
    assert_eq!(schedule(&dir, "", "cksum app.c; cksum app.c"), "side-by-side");
    assert_eq!(schedule(&dir, "--metric wall", "cksum app.c"), "in-turn");
    assert!(schedule(&dir, "", "sleep 0.01").contains("waits in"));
    assert!(schedule(&dir, "", "head -c 999999 /dev/zero | cksum").contains("several processes"));
}

#[test]
fn runs_side_by_side_have_one_core_and_runs_in_turn_have_all() {
    let dir = Scratch::new();
    let all = dir.cmd("nproc").run().stdout;
    let output = |options: &str, expected: &str| {
        let options = format!("--json --runs 8 {options}");
        compare(&dir, &options, "nproc", &format!("echo {expected}")).run().json()["output"].clone()
    };
    assert_eq!(output("--metric cpu", "1"), "agrees");
    assert_eq!(output("--metric wall", all.trim()), "agrees");
}

#[test]
fn builds_at_one_path_each_see_their_own_file() {
    let dir = project();
    let measured = |command: &str| {
        let run = measure(&dir, "cc -O2 app.c -o app", "./app", command).arg("--json").run();
        run.json()["measurement"].clone()
    };
    let by_folder = measured("\"$PGOKIT_OUT/app\"");
    assert_eq!(
        (&by_folder["schedule"], &by_folder["metric"]),
        (&"side-by-side".into(), &"cpu".into())
    );
    let in_place = measured("./app && cmp app \"$PGOKIT_OUT/app\" && cksum app >&2");
    assert_eq!(in_place["own_builds"], "ran");
    let logs =
        ["baseline", "optimized"].map(|it| dir.read(format!(".pgokit/logs/measure-{it}.log")));
    assert_ne!(logs[0], logs[1]);
    let has_namespaces = ["--mount true", "--map-root-user --mount true"]
        .iter()
        .any(|arguments| dir.cmd("unshare").words(arguments).output().status.success());
    assert_eq!(in_place["schedule"], if has_namespaces { "side-by-side" } else { "in-turn" });
}

#[test]
fn runs_go_in_turn_where_they_cannot_be_pinned() {
    let dir = Scratch::new();
    let filters = repository().join("tests/runtime/programs/sandbox.h");
    dir.write(
        "refuse.c",
        r#"#include <unistd.h>
        int main(int count, char **words) {
          INSTALL(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 1),
                  RETURN(SECCOMP_RET_ERRNO | EPERM), RETURN(SECCOMP_RET_ALLOW));
          return execv(words[1], words + 1);
        }"#,
    );
    dir.cmd("clang-22").words("refuse.c -o refuse -include").arg(filters).run();
    let compare = dir.cmd("./refuse").wrap(compare(&dir, "--runs 8", "true", "true"));
    compare.run().stdout_has("in turn since the system does not let commands be pinned");
}
