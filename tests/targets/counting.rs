//! Counts and values are exact on each target, and stock's tool reads them.

use crate::common::{counts, instrument, stage, take_steps};
use crate::{AARCH64, QEMU, installed, musl};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

fn staged() -> Scratch {
    let dir = Scratch::new();
    for file in [
        "runtime/programs/work.h",
        "runtime/programs/host.c",
        "runtime/programs/library.c",
        "targets/threads.c",
    ] {
        stage(&dir, format!("tests/{file}"));
    }
    dir
}

#[track_caller]
fn assert_exact(flags: &str, runners: &[&str]) {
    let dir = staged();
    instrument(&dir).words("clang-22 -O2 threads.c -o program").words(flags).run();
    assert!(
        dir.llvm("llvm-nm", 22)
            .arg("program")
            .run()
            .stdout
            .lines()
            .any(|line| line.contains("_atfork") && !line.contains(" w "))
            || !flags.contains("-static")
    );
    for runner in runners {
        assert_eq!(dir.sh(&format!("{runner} ./program 100000")).run().stderr, "", "{flags}");
        dir.sh(&format!("{runner} ./program 200000 kill")).fails();
        assert_eq!(take_steps(&dir), 11 * 300_000, "{flags} {runner}");
    }
}

#[test]
fn aarch64_with_glibc_and_pages_of_any_size() {
    assert_exact(
        &format!("{AARCH64} -static"),
        &[QEMU, "qemu-aarch64 -p 16384", "qemu-aarch64 -p 65536"],
    );
    for flags in ["", "-static-pie", "-flto=thin -mbranch-protection=standard"] {
        assert_exact(&format!("{AARCH64} {flags}"), &[QEMU]);
    }
}

#[test]
fn aarch64_with_musl() {
    assert_exact(
        &format!("{} -static", musl("aarch64", &installed("aarch64-musl"))),
        &["qemu-aarch64"],
    );
}

#[rstest]
fn x86_64_with_musl(#[values("-static", "-static-pie", "")] form: &str) {
    assert_exact(&format!("{} {form}", musl("x86_64", "")), &[""]);
}

/// qemu-user takes no other flags for such threads.
#[rstest]
#[case(format!("{} -static", musl("x86_64", "")), "")]
#[case(musl("x86_64", ""), "")]
#[case(format!("{AARCH64} -static"), QEMU)]
#[case(AARCH64.to_owned(), QEMU)]
fn threads_from_clone_are_exact_on_each_target(#[case] flags: String, #[case] runner: &str) {
    let dir = staged();
    stage(&dir, "tests/runtime/programs/cloner.c");
    dir.write(
        "main.c",
        r#"#include "work.h"
        void run_in_clones(void *(*)(void));
        static void *prepare(void) { return work; }
        int main(void) { run_in_clones(prepare); }"#,
    );
    let thread = "-DFLAGS=CLONE_FS|CLONE_FILES|CLONE_SIGHAND|CLONE_THREAD|CLONE_SYSVSEM";
    dir.cmd("clang-22").words("-c cloner.c").arg(thread).words(&flags).run();
    instrument(&dir).words("clang-22 -O2 main.c cloner.o").words(&flags).run();
    let said = dir.sh(&format!("exec {runner} ./a.out")).output().stderr;
    assert_eq!((said.as_str(), take_steps(&dir)), ("", 4_000_000));
}

#[rstest]
#[case(AARCH64.to_owned(), QEMU)]
#[case(musl("x86_64", ""), "")]
fn threads_of_a_librarys_constructor_are_exact_on_each_target(
    #[case] flags: String,
    #[case] runner: &str,
) {
    let dir = staged();
    stage(&dir, "tests/runtime/programs/starter.c");
    dir.write(
        "main.c",
        r#"#include "work.h"
        void exported(long steps) { work(steps); }
        void finish(void);
        int main(void) { finish(); }"#,
    );
    let library = r#"-fPIC -shared starter.c -o starter.so -DFIRST=0 -DSECTION=".init_array""#;
    dir.cmd("clang-22").words(library).words(&flags).run();
    instrument(&dir).words("clang-22 -O2 main.c ./starter.so").words(&flags).run();
    let said = dir.sh(&format!("exec {runner} ./a.out")).output().stderr;
    assert_eq!((said.as_str(), take_steps(&dir)), ("", 8_000_000));
}

/// The resolver starts the runtime before the loader has filled the library's PLT.
#[test]
fn a_resolver_counts_while_aarch64_loads_its_library() {
    let dir = staged();
    stage(&dir, "tests/runtime/programs/resolver.c");
    dir.write(
        "loader.c",
        r#"#include <dlfcn.h>
        int main(void) { ((void (*)(void))dlsym(dlopen("./library.so", RTLD_LAZY), "enter"))(); }"#,
    );
    let library = "-O2 -fPIC -shared -fvisibility=hidden -Dmain=enter resolver.c -o library.so";
    instrument(&dir).arg("clang-22").words(library).words(AARCH64).run();
    assert_eq!(dir.sh(&format!("clang-22 {AARCH64} loader.c && {QEMU} ./a.out")).run().stderr, "");
    assert_eq!(counts(&dir).function("target").counters, [11]);
}

#[rstest]
#[case(AARCH64.to_owned(), QEMU, 2)]
#[case(musl("x86_64", ""), "", 1)]
fn loaded_libraries_count_on_each_target(
    #[case] flags: String,
    #[case] runner: &str,
    #[case] loads: u64,
) {
    // musl never unloads a library.
    let dir = staged();
    for files in ["-shared -fPIC library.c -o library.so", "host.c -o program"] {
        instrument(&dir).words("clang-22 -O2").words(files).words(&flags).run();
    }
    assert_eq!(dir.sh(&format!("{runner} ./program 2 50000")).run().stderr, "");
    assert_eq!(take_steps(&dir), 400_200 + 11 * loads, "{flags}");
}

#[test]
fn a_compiler_may_have_its_target_in_its_name_and_the_runtime_may_be_linked_by_hand() {
    let dir = staged();
    dir.sh("ln -s $(command -v clang-22) aarch64-linux-gnu-clang").run();
    let link = "./aarch64-linux-gnu-clang -fuse-ld=lld -static";
    instrument(&dir).words(link).words("-O2 threads.c").run();
    dir.cmd("qemu-aarch64").words("a.out 10").run();
    instrument(&dir).words("./aarch64-linux-gnu-clang -O2 -c threads.c").run();
    let runtime = pgokit!(dir).words("runtime-path --target aarch64-linux-gnu").run().stdout;
    dir.sh(&format!("{link} threads.o {} && qemu-aarch64 a.out 5", runtime.trim())).run();
    assert_eq!(take_steps(&dir), 11 * 15);
}
