//! Code that runs before its module's constructor.

use crate::common::{counts, instrument, stage, take_steps};
use crate::{assert_exact_after_kill, build_in, compile_and_link};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

/// A folder with `main.c` and `work.c`, and with `starter.o`, which has no counters.
fn project(section: &str, first: u8) -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    stage(&dir, "tests/runtime/programs/starter.c");
    dir.write("work.c", "#include \"work.h\"\nvoid exported(long steps) { work(steps); }");
    dir.write("main.c", "void finish(void); int main(void) { finish(); }");
    let macros = [format!("-DSECTION=\"{section}\""), format!("-DFIRST={first}")];
    dir.cmd("clang-22").words("-fPIC -c starter.c").args(macros).run();
    dir
}

fn with_library(first: u8) -> Scratch {
    let dir = project(".init_array", first);
    dir.sh("clang-22 -shared starter.o -o starter.so").run();
    dir
}

#[track_caller]
fn assert_exact(dir: &Scratch, segments: usize) {
    let output = dir.cmd("./a.out").env("LLVM_PROFILE_FILE", "raw/default_%m.profraw").output();
    assert_exact_after_kill(dir, output, segments, 8_000_000);
}

#[rstest]
fn threads_of_a_librarys_constructor_count_in_the_program(
    #[values(0, 1)] first: u8,
    #[values(("-fPIE", "-pie"), ("-fPIC", "-pie"), ("-fno-pie", "-no-pie"))] model: (&str, &str),
) {
    let dir = with_library(first);
    compile_and_link(&dir, "main.c work.c", model.0, &format!("./starter.so {}", model.1));
    assert_exact(&dir, 4);
}

#[rstest]
fn also_with_atomic_counters(#[values(0, 1)] first: u8) {
    let dir = with_library(first);
    let build = "clang-22 -O2 main.c work.c ./starter.so";
    pgokit!(dir).words("instrument --counters atomic --").words(build).run();
    assert_exact(&dir, 1);
}

#[test]
fn also_if_rustc_has_linked_it() {
    let dir = with_library(1);
    dir.write("main.rs", r#"unsafe extern "C" { safe fn finish(); } fn main() { finish() }"#);
    instrument(&dir).words("clang-22 -O2 -fPIC -c work.c").run();
    let link = "-Clink-arg=work.o -Clink-arg=./starter.so";
    instrument(&dir).words("rustc -O main.rs -o a.out").words(link).run();
    assert_exact(&dir, 4);
}

/// The constructor that starts the threads runs under the loader's lock, and waits for them.
#[rstest]
fn they_count_in_a_library_that_is_being_loaded(#[values(0, 1)] first: u8) {
    let dir = with_library(first);
    let library = "clang-22 -O2 -fPIC -shared work.c -Wl,--no-as-needed ./starter.so -o work.so";
    instrument(&dir).words(library).run();
    dir.write(
        "host.c",
        r#"#include <dlfcn.h>
        int main(void) { ((void (*)(void))dlsym(dlopen("./work.so", RTLD_NOW), "finish"))(); }"#,
    );
    dir.sh("clang-22 host.c").run();
    assert_exact(&dir, 4);
}

#[rstest]
fn threads_may_start_before_the_c_library_is_initialized(
    #[values(0, 1)] first: u8,
    #[values("-fPIE", "-fPIC")] model: &str,
    #[values("-pie", "-static")] link: &str,
) {
    let dir = project(".preinit_array", first);
    compile_and_link(&dir, "main.c work.c", model, &format!("starter.o {link}"));
    assert_exact(&dir, 4);
}

/// Without optimization, the loop counts in memory and makes no check.
#[test]
fn the_first_thread_may_be_in_a_loop_as_another_one_starts_the_runtime() {
    let dir = project(".preinit_array", 1);
    dir.write("work.c", "void exported(long steps) { for (steps *= 20; steps; steps--) {} }");
    compile_and_link(&dir, "main.c work.c", "-O0", "starter.o");
    assert_eq!(dir.cmd("./a.out").output().stderr, "");
    assert_eq!(counts(&dir).function("exported").counters, [160_000_000, 8]);
}

#[rstest]
fn a_librarys_constructor_may_fork_and_exit(#[values("per-thread", "atomic")] counters: &str) {
    let dir = project(".init_array", 0);
    dir.write(
        "forker.c",
        r#"#include <sys/wait.h>
        #include <unistd.h>
        void exported(long);
        __attribute__((constructor)) static void run(void) { exported(1), fork(), exported(10), wait(0), _exit(0); }
        void finish(void) {}"#,
    );
    dir.sh("clang-22 -fPIC -shared forker.c -o forker.so").run();
    let build = "clang-22 -O2 main.c work.c ./forker.so";
    pgokit!(dir).words(&format!("instrument --raw-dir raw --counters {counters} -- {build}")).run();
    assert_eq!((dir.cmd("./a.out").run().stderr.as_str(), take_steps(&dir)), ("", 21));
}

#[test]
fn a_librarys_constructor_may_name_the_file_after_the_first_count() {
    let dir = project(".init_array", 0);
    dir.write(
        "namer.c",
        r#"#include <stdlib.h>
        void exported(long);
        __attribute__((constructor)) static void run(void) { exported(1), setenv("LLVM_PROFILE_FILE", "raw/a.profraw", 1); }
        void finish(void) { exported(10); }"#,
    );
    dir.sh("clang-22 -fPIC -shared namer.c -o namer.so").run();
    instrument(&dir).words("clang-22 -O2 main.c work.c ./namer.so").run();
    dir.sh("./a.out && rm raw/default*").run();
    assert_eq!(take_steps(&dir), 11);
}

/// The loader calls it before it has relocated all that the runtime imports.
#[rstest]
fn a_resolver_counts_while_its_library_is_being_loaded(
    #[values("bfd", "gold", "lld-22", "mold")] linker: &str,
    #[values("-fvisibility=hidden", "-fno-plt", "-Wl,-z,now", "")] flags: &str,
) {
    let dir = Scratch::new();
    let library = "-fPIC -shared -Dmain=enter -o library.so";
    build_in(&dir, "resolver.c", &format!("{library} -fuse-ld={linker} {flags}"));
    dir.write(
        "host.c",
        r#"#include <dlfcn.h>
        int main(void) { ((void (*)(void))dlsym(dlopen("./library.so", RTLD_NOW), "enter"))(); }"#,
    );
    assert_eq!(dir.sh("clang-22 host.c && ./a.out").run().stderr, "");
    let profile = counts(&dir);
    // It runs once for each relocation, and their number depends on the linker.
    let resolver = profile.records.iter().find(|it| it.name.ends_with("resolve")).unwrap();
    assert!(resolver.counters[0] > 0);
    assert_eq!(profile.function("target").counters, [10 + resolver.counters[0]]);
}

#[test]
fn a_librarys_resolver_may_count_in_a_program_that_is_not_relocated() {
    let dir = Scratch::new();
    dir.write(
        "chooser.c",
        r#"void exported(void);
        static void chosen(void) {}
        static void *resolve(void) { return exported(), chosen; }
        __attribute__((ifunc("resolve"), visibility("hidden"))) void function(void);
        void enter(void) { function(); }"#,
    );
    dir.write("main.c", "void enter(void); void exported(void) {} int main(void) { enter(); }");
    dir.sh("clang-22 -fPIC -fno-plt -shared chooser.c -o chooser.so").run();
    instrument(&dir).words("clang-22 -O2 main.c ./chooser.so").run();
    assert_eq!(dir.cmd("./a.out").run().stderr, "");
    assert_eq!(counts(&dir).function("exported").counters, [1]);
}

/// The runtime calls this function as it starts, which it does in the middle of `twice`.
#[test]
fn a_programs_own_getauxval_may_count_and_use_vectors() {
    let dir = Scratch::new();
    dir.write(
        "caller.c",
        r#"#include <immintrin.h>
        __m256d twice(__m256d);
        double last;
        __attribute__((constructor)) static void run(void) { last = twice((__m256d){1, 2, 3, 4})[3]; }"#,
    );
    dir.write(
        "main.c",
        r#"#include <immintrin.h>
        unsigned long __getauxval(unsigned long);
        unsigned long getauxval(unsigned long key) { return _mm256_zeroall(), __getauxval(key); }
        __m256d twice(__m256d vector) { return vector + vector; }
        extern double last;
        int main(void) { return last != 8; }"#,
    );
    dir.sh("clang-22 -mavx -fPIC -shared caller.c -o caller.so").run();
    instrument(&dir).words("clang-22 -mavx -O2 main.c ./caller.so").run();
    assert_eq!(dir.cmd("./a.out").run().stderr, "");
    assert_eq!(counts(&dir).function("twice").counters, [1]);
}

/// A sanitizer calls this function before it can handle an instrumented one.
#[rstest]
fn a_sanitizers_default_options_are_counted(
    #[values(("address", "asan"), ("thread", "tsan"))] sanitizer: (&str, &str),
    #[values("-O0", "-O2", "-O2 -flto=thin -fuse-ld=lld-22")] flags: &str,
) {
    let (dir, name) = (Scratch::new(), format!("__{}_default_options", sanitizer.1));
    let options = r#"return "detect_leaks=0";"#;
    dir.write("a.c", format!("const char *{name}(void) {{ {options} }} int main(void) {{}}"));
    instrument(&dir).words(&format!("clang-22 a.c -fsanitize={} {flags}", sanitizer.0)).run();
    dir.cmd("./a.out").run();
    assert_eq!(counts(&dir).function(&name).counters, [1]);
}
