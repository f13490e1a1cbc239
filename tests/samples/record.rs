//! `pgokit record`.

use crate::{CLANG, as_text, assert_guides_work, built, record, total_of};
use pgokit_testkit::{Cmd, Scratch, pgokit};
use rstest::rstest;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

fn family() -> Scratch {
    let library = format!("{CLANG} -DLIBRARY -shared -fPIC family.c -o libwork.so");
    built("family.c", &format!("{library} && {CLANG} -pthread ./libwork.so"))
}

#[track_caller]
fn assert_has_family(dir: &Scratch) {
    let profile = as_text(dir);
    for function in ["in_thread", "in_late_thread", "in_child", "in_library"] {
        assert!(total_of(&profile, function) > 0, "{function}: {profile}");
    }
}

#[test]
fn a_command_is_sampled_with_its_threads_children_and_libraries_and_keeps_its_output_and_status() {
    let dir = family();
    let run = pgokit!(dir).words("record -o p.profdata -- sh -c").arg("./app; exit $?").output();
    assert_eq!((run.status.code(), &*run.stdout), (Some(3), "ready\n"));
    assert_has_family(&dir);
}

#[test]
fn a_running_process_is_sampled_after_its_file_was_replaced_and_runs_on() {
    let dir = family();
    let command = Cmd::new(dir.join("app")).arg("endless").dir(&dir);
    let mut server = command.start(command.to_command().stdout(Stdio::piped()));
    BufReader::new(server.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    dir.sh("rm app && cp /bin/true app").run();
    let recorded = pgokit!(dir)
        .words("record -o p.profdata --duration 2s --pid")
        .arg(server.id().to_string())
        .output();
    let has_ended = server.try_wait().unwrap().is_some();
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(recorded.status.success() && !has_ended, "{}", recorded.stderr);
    assert_has_family(&dir);
}

#[rstest]
#[case::plain("clang-22 -O2 -g")]
#[case::line_tables_only("clang-22 -O2 -gline-tables-only")]
#[case::dwarf_4_not_pie("clang-22 -O2 -gdwarf-4 -fno-pie -no-pie")]
#[case::compressed_with_lto("clang-22 -O2 -g -gz -flto=thin -fuse-ld=lld-22")]
#[case::split_dwarf("clang-22 -O2 -g -gsplit-dwarf")]
#[case::static_link("clang-22 -O2 -g -static")]
fn any_kind_of_debug_information_will_do(#[case] compile: &str) {
    let dir = built("work.c", compile);
    record(&dir);
    assert_eq!(assert_guides_work(&dir)["matched_percent"], 0.0);
}

#[test]
fn a_debug_file_is_found_by_build_id_and_a_message_says_what_is_missing() {
    let dir = built("work.c", &format!("{CLANG} -Wl,--build-id=0xabcdef0123456789"));
    let split = "objcopy --only-keep-debug app d/.build-id/ab/cdef0123456789.debug && strip app";
    dir.sh(&format!("mkdir -p d/.build-id/ab && {split}")).run();
    let record =
        |options| pgokit!(dir).words("record -o p.profdata").words(options).words("-- ./app 30");
    record("").fails().stderr_has("/app: ").stderr_has("without line tables").stderr_has("-g");
    assert!(!dir.join("p.profdata").exists());
    record("--debug-file-directory d").run();
    assert!(total_of(&as_text(&dir), "step") > 0);
}

#[test]
fn mistakes_are_found_before_anything_runs() {
    let dir = Scratch::new();
    let record = |options| pgokit!(dir).arg("record").words(options).fails();
    record("-o missing/p -- touch ran").stderr_has("cannot write missing/p");
    record("-o p --duration soon -- touch ran").stderr_has("such as 30s");
    record("-o p --pid 2147483647").stderr_has("there is no process 2147483647");
    record("-o p -- ./missing").stderr_has("cannot run ./missing");
    assert_eq!(dir.files("").len(), 0);
}

#[test]
fn a_sandbox_that_forbids_sampling_is_named() {
    let dir = Scratch::new();
    dir.write(
        "sandbox.c",
        "#include <errno.h>\n#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>
        #include <sys/syscall.h>\n#include <unistd.h>
        int main(int argc, char **argv) {
          struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
          prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
          execvp(argv[1], argv + 1);
        }",
    );
    dir.sh("clang-22 sandbox.c -o sandbox").run();
    let record = pgokit!(dir).words("record -o p -- touch ran");
    dir.cmd("./sandbox").wrap(record).fails().stderr_has("--cap-add PERFMON");
    assert!(!dir.join("ran").exists());
}
