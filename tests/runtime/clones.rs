//! Threads that start with a bare `clone`, so that the C library does not know them.

use crate::common::{instrument, stage, take_steps};
use crate::{assert_exact_after_kill, compile_and_link, segments};
use pgokit_testkit::Scratch;
use rstest::rstest;

const THREAD: &str = "-DFLAGS=CLONE_SIGHAND|CLONE_THREAD";
const PROCESS: &str = "-DFLAGS=SIGCHLD";

/// A folder with `main.c`, `work.c` and `cloner.c`, and with `cloner.o` and `libcloner.so`, which have no
/// counters.
fn project(flags: &str) -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    stage(&dir, "tests/runtime/programs/cloner.c");
    dir.write("work.c", "#include \"work.h\"\nvoid exported(long steps) { work(steps); }");
    dir.write(
        "main.c",
        r#"#include <dlfcn.h>
        void exported(long), run_in_clones(void *(*)(void));
        #if LOADS
        static void *prepare(void) { return dlsym(dlopen("./work.so", RTLD_NOW), "exported"); }
        #else
        static void *prepare(void) { return exported; }
        #endif
        int main(void) { run_in_clones(prepare); }"#,
    );
    dir.cmd("clang-22").words("-fPIC -c cloner.c").words(flags).run();
    dir.sh("clang-22 -shared cloner.o -o libcloner.so").run();
    dir
}

#[track_caller]
fn assert_exact(dir: &Scratch) {
    assert_exact_after_kill(dir, dir.cmd("./a.out").output(), 4, 4_000_000);
}

#[rstest]
fn each_has_counters_of_its_own(
    #[values(THREAD, PROCESS)] flags: &str,
    #[values(
        "cloner.o",
        "cloner.o -static -Wl,--gc-sections",
        "cloner.o -static-pie -fuse-ld=lld-22",
        "./libcloner.so",
        "./libcloner.so -fuse-ld=gold",
        "./libcloner.so -fuse-ld=mold"
    )]
    link: &str,
    #[values("-fPIE", "-fPIC")] model: &str,
) {
    let dir = project(flags);
    compile_and_link(&dir, "main.c work.c", model, link);
    assert_exact(&dir);
}

#[rstest]
#[case("bfd", "./work.so")]
#[case("gold", "./work.so")]
#[case("lld-22", "./work.so")]
#[case("mold", "./work.so")]
#[case::loaded_later("bfd", "-DLOADS")]
fn also_in_a_library(#[case] linker: &str, #[case] link: &str) {
    let dir = project(PROCESS);
    let library = "clang-22 -O2 -fPIC -shared work.c -o work.so -Wl,--gc-sections";
    instrument(&dir).words(&format!("{library} -fuse-ld={linker}")).run();
    instrument(&dir).words(&format!("clang-22 -O2 main.c {link} cloner.o")).run();
    assert_exact(&dir);
}

#[rstest]
fn also_with_a_thread_pointer_that_leads_nowhere(#[values("-fPIE", "-fPIC")] model: &str) {
    let dir = project(&format!("{THREAD} -DOWN_STORAGE"));
    compile_and_link(&dir, "main.c work.c", model, "cloner.o -Wl,-z,now");
    assert_exact(&dir);
}

#[rstest]
fn also_from_a_system_call(
    #[values("ASSEMBLY", "NAKED", "SYSCALL")] way: &str,
    #[values("-O0", "-O2", "-O2 -fPIC")] flags: &str,
) {
    let dir = project(THREAD);
    let flags = format!("-mstackrealign {THREAD} -D{way} {flags}");
    compile_and_link(&dir, "main.c work.c cloner.c", &flags, "");
    assert_exact(&dir);
}

#[test]
fn also_in_a_program_without_counters() {
    let dir = project(THREAD);
    instrument(&dir).words("clang-22 -O2 -fPIC -shared work.c -o work.so").run();
    instrument(&dir).words("clang-22 -O2 -fPIC -shared cloner.c -o libcloner.so").arg(THREAD).run();
    dir.sh("clang-22 main.c ./work.so ./libcloner.so").run();
    assert_exact(&dir);
}

#[test]
fn also_in_a_program_that_rustc_links() {
    let dir = project(THREAD);
    dir.write(
        "main.rs",
        r#"unsafe extern "C" { fn exported(steps: i64); fn run_in_clones(prepare: extern "C" fn() -> usize); }
        extern "C" fn prepare() -> usize { exported as *const () as usize }
        fn main() { unsafe { run_in_clones(prepare) } }"#,
    );
    instrument(&dir).words("clang-22 -O2 -c work.c cloner.c").arg(THREAD).run();
    instrument(&dir).words("rustc -O main.rs -o a.out -Clink-arg=work.o -Clink-arg=cloner.o").run();
    assert_exact(&dir);
}

#[test]
fn one_may_count_in_a_library_after_its_creator_has_exited() {
    let dir = project(PROCESS);
    dir.write(
        "main.c",
        r#"#define _GNU_SOURCE
        #include <sched.h>
        #include <signal.h>
        #include <unistd.h>
        void exported(long);
        static _Atomic int has_counted;
        static int run(void *parent) {
          while (getppid() == (long)parent) exported(1000), has_counted = 1;
          return write(1, "alive", 5);
        }
        int main(void) {
          static char stack[65536];
          clone(run, stack + sizeof stack, CLONE_VM | SIGCHLD, (void *)(long)getpid());
          while (!has_counted) {}
        }"#,
    );
    instrument(&dir).words("clang-22 -O2 -fPIC -shared work.c -o work.so").run();
    instrument(&dir).words("clang-22 -O2 main.c ./work.so").run();
    assert_eq!(
        dir.sh("for run in $(seq 10); do ./a.out | cat; done").run().stdout,
        "alive".repeat(10)
    );
}

#[rstest]
fn short_ones_reuse_their_storage_and_a_later_fork_is_exact(
    #[values("-fPIE", "-fPIC")] model: &str,
) {
    let dir = project(PROCESS);
    dir.write(
        "churn.c",
        r#"#include "work.h"
        #include <sched.h>
        static int run(void *unused) { return work(10), 0; }
        int main(void) {
          static char stack[65536];
          for (int i = 0; i < 500; i++) clone(run, stack + sizeof stack, CLONE_VM | SIGCHLD, 0), wait(0);
          fork(), work(1000000), wait(0);
        }"#,
    );
    compile_and_link(&dir, "churn.c", model, "");
    assert_eq!(dir.cmd("./a.out").run().stderr, "");
    assert!(segments(&dir) <= 4);
    assert_eq!(take_steps(&dir), 2_005_000);
}
