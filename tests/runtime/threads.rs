//! Each thread counts by itself.

use crate::common::{counts, instrument, remarks, stage};
use crate::{built, raw_bytes, segments, take_steps};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;
use std::os::unix::process::ExitStatusExt;

#[rstest]
#[case("")]
#[case("-fno-pie -no-pie")]
#[case("-static")]
#[case("-static-pie")]
#[case("-flto=thin -fuse-ld=lld-22")]
#[case("-fuse-ld=gold")]
fn threads_lose_nothing_however_they_end(#[case] flags: &str) {
    let dir = built("threads.cpp", flags);
    for (ending, threads, steps) in [
        ("join", 2, 2_000_000),
        ("stay", 8, 500_000),
        ("kill", 8, 500_000),
        ("kill", 600, 20_000),
        ("join", 600, 20_000),
    ] {
        let output = dir.cmd("./program").words(&format!("{ending} {threads} {steps}")).output();
        assert_eq!(
            (take_steps(&dir), output.stderr.as_str()),
            ((threads + 1) * steps, ""),
            "{flags} {ending} {threads}"
        );
    }
    dir.cmd("./program").words("fork 1 1000000").run();
    assert_eq!(take_steps(&dir), 5_000_000, "{flags}");
}

#[rstest]
fn threads_lose_nothing_however_they_start(
    #[values("c11", "std", "timer", "aio", "clone")] start: &str,
    #[values("", "-static", "-fPIC", "-O0")] flags: &str,
) {
    let dir = Scratch::new();
    crate::build_in(&dir, "starts.cpp", &format!("-D{} {flags} -c", start.to_uppercase()));
    instrument(&dir).words(&format!("clang++-22 starts.o {flags} -o program")).run();
    let output = dir.cmd("./program").output();
    assert_eq!((output.status.signal(), output.stderr.as_str()), (Some(9), ""));
    assert_eq!(take_steps(&dir), 4 * 2_000_000);
}

#[test]
fn threads_that_run_no_instrumented_code_take_no_disk() {
    let dir = built("threads.cpp", "");
    let bytes = [0, 500].map(|threads| {
        dir.cmd("./program").words(&format!("idle {threads} 7")).run();
        (raw_bytes(&dir), take_steps(&dir))
    });
    assert_eq!(bytes, [(bytes[0].0, 7); 2]);
}

/// The threads call into `work.c` from an object without counters.
#[rstest]
#[case::a_leaf_until_exit("for (int i = 0; i < 1000000; i++) target()", "return 0", "target")]
#[case::a_leaf("for (int i = 0; i < 1000000; i++) target()", "raise(9)", "target")]
#[case::a_value_site("for (int i = 0; i < 1000000; i++) step((char[16]){})", "raise(9)", "step")]
#[case::a_loop("repeat(1000000)", "raise(9)", "target")]
#[case::a_callback("for (int i = 0; i < 1000000; i++) callback()", "raise(9)", "work.c;private")]
#[case::through_no_profile("for (int i = 0; i < 1000000; i++) bare()", "raise(9)", "work.c;inner")]
fn threads_of_uninstrumented_code_are_exact(
    #[case] body: &str,
    #[case] ending: &str,
    #[case] counted: &str,
    #[values("PTHREAD", "TIMER", "HIDDEN")] start: &str,
) {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    stage(&dir, "tests/runtime/programs/pool.c");
    dir.write(
        "work.c",
        r#"#include "work.h"
        void repeat(long n) { while (n--) target(); }
        static void private(void) { __asm__ volatile(""); }
        void (*callback)(void) = private;
        __attribute__((noinline)) static void inner(void) { __asm__ volatile("nop"); }
        __attribute__((no_profile_instrument_function)) void bare(void) { inner(); }"#,
    );
    let macros = [start.to_owned(), format!("BODY={body}"), format!("ENDING={ending}")];
    dir.cmd("clang-22").words("-c pool.c").args(macros.map(|it| format!("-D{it}"))).run();
    instrument(&dir).words("clang-22 -O2 work.c pool.o -o program").run();
    assert_eq!(dir.cmd("./program").output().stderr, "");
    assert_eq!(counts(&dir).function(counted).counters, [4_000_000]);
    // Shared counters can be exact by luck, but would all be in one segment.
    assert_eq!(segments(&dir), 5);
}

/// Only the compiler takes the address of the function that resumes a coroutine.
#[rstest]
fn a_coroutine_that_uninstrumented_threads_resume_is_exact(
    #[values("-O0", "-O2", "-O2 -fPIC", "-O2 -flto=thin -fuse-ld=lld-22")] level: &str,
) {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/pool.c");
    dir.write(
        "work.cpp",
        r#"#include <coroutine>
        struct Task {
          struct promise_type {
            Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this).address()}; }
            std::suspend_never initial_suspend() { return {}; }
            std::suspend_always final_suspend() noexcept { return {}; }
            void unhandled_exception() {}
          };
          void *frame;
        };
        volatile int size;
        char bytes[8];
        static Task endless() { __builtin_memset(bytes, 0, size); for (;;) co_await std::suspend_always(); }
        void *frames[4] = {endless().frame, endless().frame, endless().frame, endless().frame};"#,
    );
    let body = "extern void *frames[]; void (**frame)(void *) = frames[index]; \
                for (int i = 0; i < 1000000; i++) (*frame)(frame)";
    dir.cmd("clang-22")
        .words("-c pool.c -DTIMER -DENDING=raise(9)")
        .arg(format!("-DBODY={body}"))
        .run();
    let [atomic, ours] = ["atomic", "per-thread"].map(|counters| {
        let build = format!("clang++-22 -std=c++20 {level} work.cpp pool.o");
        pgokit!(dir)
            .words(&format!("instrument --raw-dir raw --counters {counters} -- {build}"))
            .run();
        assert_eq!(dir.sh("rm -rf raw; exec ./a.out").output().stderr, "");
        counts(&dir).function("work.cpp;_ZL7endlessv").counters.clone()
    });
    assert!(ours.iter().any(|&count| count > 3_000_000), "{ours:?}");
    assert_eq!((ours, segments(&dir)), (atomic, 5));
}

#[rstest]
#[case::gs("syscall(SYS_arch_prctl, 0x1001, 0)")]
#[case::fs("syscall(SYS_arch_prctl, 0x1002, 0)")]
#[case::fs_in_assembly(r#"__asm__ volatile("wrfsbase %rax")"#)]
fn code_that_sets_a_segment_base_gets_atomic_counters(#[case] code: &str) {
    let dir = Scratch::new();
    let includes = "#include <sys/syscall.h>\n#include <unistd.h>\n";
    dir.write("a.c", format!("{includes}int main(void) {{ {code}; }}"));
    instrument(&dir).words("clang-22 -O2 a.c").run().stderr_has("needs --counters atomic");
}

/// Nothing else in its file is used, so only that name can take it out of an archive.
#[rstest]
fn a_program_keeps_its_own_function_of_a_name_that_starts_threads(
    #[values("thrd_create", "pthread_create", "clone")] name: &str,
    #[values("own.o", "libown.a", "libown.a -static", "./libown.so")] link: &str,
) {
    let dir = Scratch::new();
    dir.write("own.c", format!("double {name}(double x, long flags) {{ return x + flags; }}"));
    dir.write(
        "main.c",
        format!(
            "double {name}(double, long); int main(void) {{ return {name}(0.5, 256) != 256.5; }}"
        ),
    );
    dir.sh(
        "clang-22 -w -fPIC -c own.c && ar rc libown.a own.o && clang-22 -shared own.o -o libown.so",
    )
    .run();
    instrument(&dir).words("clang-22 -w -O2 -c main.c").run();
    for linker in ["bfd", "gold", "lld-22", "mold"] {
        instrument(&dir).words(&format!("clang-22 main.o {link} -fuse-ld={linker}")).run();
        assert_eq!(dir.cmd("./a.out").run().stderr, "", "{linker}");
    }
}

#[rstest]
#[case("kill 599 10000", 6_000_000)]
#[case("fork 1 1000000", 5_000_000)]
#[case("churn 400 9", 4000)]
fn library_code_in_a_program_is_exact_too(#[case] arguments: &str, #[case] steps: u64) {
    let dir = Scratch::new();
    crate::build_in(&dir, "threads.cpp", "-fPIC -c");
    instrument(&dir).words("clang++-22 threads.o -o program").run();
    assert_eq!(dir.cmd("./program").words(arguments).output().stderr, "");
    assert_eq!(take_steps(&dir), steps, "{arguments}");
}

#[test]
fn ten_thousand_short_threads_reuse_their_storage() {
    let dir = built("threads.cpp", "");
    dir.cmd("./program").words("churn 0 0").run();
    let one = raw_bytes(&dir);
    assert_eq!(dir.cmd("./program").words("churn 10000 9").run().stderr, "");
    assert!(raw_bytes(&dir) <= 16 * one);
    assert_eq!(take_steps(&dir), 100_000);
}

#[test]
fn a_process_that_is_short_of_mappings_keeps_them_and_is_told_once() {
    let dir = built("threads.cpp", "");
    let output = dir.cmd("./program").words("crowded 200 10").run();
    assert_eq!(remarks(&output.stderr_has("raise vm.max_map_count")).len(), 1);
    // Threads that share can lose counts, and not equally at a counter and at its value sites.
    let counted = counts(&dir).function("step").counters[0];
    assert!((640..=2010).contains(&counted), "{counted}");
}

#[rstest]
#[case("per-thread", false, true)]
#[case("shared", false, false)]
#[case("atomic", true, false)]
fn only_atomic_counters_use_atomic_instructions_and_only_per_thread_ones_use_gs(
    #[case] counters: &str,
    #[case] has_lock: bool,
    #[case] has_gs: bool,
) {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    stage(&dir, "tests/runtime/programs/threads.cpp");
    let compile = || {
        pgokit!(dir)
            .words("instrument --raw-dir raw --counters")
            .arg(counters)
            .words("-- clang++-22 -O2 threads.cpp")
    };
    let assembly = compile().words("-S -o -").run().stdout;
    assert_eq!([assembly.contains("\tlock"), assembly.contains("%gs:")], [has_lock, has_gs]);
    compile().words("-o program").run();
    let threads = if counters == "shared" { 0 } else { 8 };
    dir.cmd("./program").words(&format!("join {threads} 200000")).run();
    assert_eq!(take_steps(&dir), (threads + 1) * 200_000);
}

#[rstest]
#[case("valgrind -q --error-exitcode=1")]
#[case("gdb -q -batch -return-child-result -ex run --args")]
fn valgrind_and_gdb_can_run_the_program(#[case] tool: &str) {
    let dir = built("threads.cpp", "-gdwarf-4");
    assert!(remarks(&dir.sh(&format!("{tool} ./program join 4 1000")).run()).is_empty());
    assert_eq!(take_steps(&dir), 5000);
}

#[test]
fn rust_threads_and_c_share_one_profile() {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    dir.write("work.c", "#include \"work.h\"");
    dir.write("main.rs", r#"
        unsafe extern "C" { fn work(steps: i64); }
        #[inline(never)]
        #[unsafe(no_mangle)]
        extern "C" fn in_rust() { unsafe { work(1) } }
        fn main() {
            std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| (0..500_000).for_each(|_| in_rust())))));
            std::process::abort();
        }"#);
    instrument(&dir).words("clang-22 -O2 -c work.c").run();
    instrument(&dir).words("rustc -O --edition 2024 main.rs -Clink-arg=work.o").run();
    assert_eq!(dir.cmd("./main").output().stderr, "");
    assert_eq!(counts(&dir).function("in_rust").counters, [4_000_000]);
    assert_eq!(take_steps(&dir), 4_000_000);
}

#[test]
fn a_thread_with_a_reused_id_keeps_its_counters() {
    let dir = Scratch::new();
    crate::build_in(&dir, "reuse.c", "-fPIC -c");
    instrument(&dir).words("clang-22 reuse.o -o program").run();
    assert_eq!(dir.cmd("./program").run().stderr, "");
    assert_eq!((segments(&dir), take_steps(&dir)), (3, 4_000_001));
}
