//! mimalloc is linked into the programs that can take it, and behaves like the C library's allocator.

use crate::common::stage;
use crate::{cargo_project, optimize, symbols};
use pgokit_testkit::{Cmd, Scratch, in_each_clang, pgokit};
use rstest::rstest;

const CHURN: &str = "#include <stdlib.h>\nvoid *volatile kept;\n\
    int main(void) { for (int i = 0; i < 99999; i++) free(kept = malloc(i % 99)); }";
const BUILD: &str = "cc -O2 program.c -o program";
const MUSL: &str = "--target=x86_64-linux-musl -fuse-ld=lld -nostdlibinc \
    -isystem /usr/include/x86_64-linux-musl -B/usr/lib/x86_64-linux-musl -L/usr/lib/x86_64-linux-musl";

fn with_allocator(dir: &Scratch, build: &str) -> Cmd {
    optimize(dir, build).words("--allocator mimalloc").env("PGOKIT_LOG", dir.join(".log"))
}

/// mimalloc says so when it is asked to be verbose.
fn is_served(dir: &Scratch, program: &str) -> bool {
    dir.cmd(program).env("MIMALLOC_VERBOSE", "1").run().stderr.contains("mimalloc: reserved")
}

fn churning() -> Scratch {
    let dir = Scratch::new();
    dir.write("program.c", CHURN);
    dir
}

/// Returns the folder and its log.
fn assert_same_with_it(compiler: &str, file: &str) -> (Scratch, String) {
    let dir = Scratch::new();
    stage(&dir, format!("tests/recipes/{file}"));
    let build = format!("{compiler} -O2 -w {file} -o program");
    let run = "for seed in 1 2 3 4; do ./program $seed || exit; done; readelf -d program | grep NEEDED; true";
    let expected = dir.sh(&format!("{build} && {run}")).run().stdout;
    with_allocator(&dir, &build).run().stdout_has("extras:    mimalloc").stderr_lacks("without");
    assert!(is_served(&dir, "./program"));
    let without_loader =
        |text: &str| text.lines().filter(|it| !it.contains("ld-linux")).collect::<String>();
    assert_eq!(without_loader(&dir.sh(run).run().stdout), without_loader(&expected));
    let log = dir.read(".log");
    (dir, log)
}

#[rstest]
fn random_use_in_c(
    #[values("-s", "-fuse-ld=gold -no-pie", "-fuse-ld=mold", "-static", MUSL, &format!("{MUSL} -static"))]
    flags: &str,
) {
    let (_, log) = assert_same_with_it(&format!("clang-22 {flags}"), "heap.c");
    assert!(log.contains("churn inlines malloc") && log.contains("churn inlines free"), "{log}");
}

#[rstest]
fn each_form_of_new_and_a_fiber(#[values("", "-static", "-stdlib=libc++")] flags: &str) {
    let (_, log) = assert_same_with_it(&format!("clang++-22 {flags}"), "heap.cpp");
    assert!(log.contains(" inlines _Znwm") && log.contains(" inlines _ZdlPvm"), "{log}");
}

in_each_clang!(fast_paths_are_inlined except 22);
fn fast_paths_are_inlined(version: u32) {
    let (dir, log) = assert_same_with_it(&format!("clang-{version}"), "heap.c");
    assert!(
        log.contains("churn inlines malloc") && !symbols(&dir, "program").contains("pgokit_fast")
    );
}

#[test]
fn it_is_suggested_names_its_licence_and_survives_valgrind() {
    let dir = churning();
    optimize(&dir, BUILD).run().stdout_has("try:       --allocator mimalloc");
    assert!(!is_served(&dir, "./program"));
    let said = with_allocator(&dir, BUILD).run().stderr;
    let licence =
        said.lines().find_map(|line| line.split_once("licence with the program: ")).unwrap();
    assert!(dir.read(licence.1).starts_with("MIT License"));
    dir.sh("valgrind -q --error-exitcode=1 ./program").run();
    assert!(!dir.sh("strip program && readelf -SW program").run().stdout.contains("pgokit"));
}

#[test]
fn it_serves_aarch64() {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/heap.cpp");
    let build =
        "clang++-22 --target=aarch64-linux-gnu -fuse-ld=lld -static -O2 heap.cpp -o program";
    let optimize =
        pgokit!(dir).words("optimize --allocator mimalloc --runner qemu-aarch64 --train ./program");
    optimize.args(["--build", build]).run().stdout_has("extras:    mimalloc");
}

#[rstest]
fn it_serves_rust(#[values("", "-Ctarget-feature=+crt-static")] flags: &str) {
    let dir = cargo_project("");
    let boxes = "(0..9999u64).map(|n| *std::hint::black_box(Box::new(n))).sum::<u64>()";
    dir.write("src/main.rs", format!("fn main() {{ assert_eq!({boxes}, 49985001) }}"));
    let build = "cargo build --release --target x86_64-unknown-linux-gnu";
    with_allocator(&dir, build).env("RUSTFLAGS", flags).run().stdout_has("extras:    mimalloc");
    assert!(is_served(&dir, "target/x86_64-unknown-linux-gnu/release/program"));
    assert!(dir.read(".log").contains(" inlines free"));
}

#[test]
fn rusts_global_allocator_stays() {
    let dir = cargo_project("");
    let own = "#[global_allocator] static OWN: std::alloc::System = std::alloc::System;";
    dir.write("src/main.rs", dir.read("src/main.rs") + own);
    with_allocator(&dir, "cargo build --release").run().stderr_has("has an allocator of its own");
    assert!(!is_served(&dir, "target/release/program"));
}

#[test]
fn a_library_that_rust_names_in_its_source_stays() {
    let dir = cargo_project("");
    dir.write("own.c", "int mallocx(void) { return 0; }");
    dir.sh("cc -shared -fPIC own.c -o libjemalloc.so").run();
    let own = r#"#[link(name = "jemalloc")] unsafe extern "C" { safe fn mallocx() -> i32; }
        fn main() { std::process::exit(mallocx()) }"#;
    dir.write("src/main.rs", own);
    let optimize = with_allocator(&dir, "cargo build --release").env("LD_LIBRARY_PATH", dir.path());
    optimize.env("LIBRARY_PATH", dir.path()).run().stderr_has("since it needs libjemalloc.so");
    assert!(!symbols(&dir, "target/release/program").contains("pgokit_malloc"));
}

#[test]
fn the_programs_of_a_check_are_linked_with_it_too() {
    let dir = churning();
    dir.write(
        "Makefile",
        "program unit: program.o\n\tcc $^ -o $@\nprogram.o: program.c\n\tcc -O2 -c $<",
    );
    with_allocator(&dir, "make").args(["--check", "make unit && ./unit"]).run();
    assert!(is_served(&dir, "./unit"));
}

#[rstest]
#[case::in_an_archive(
    "cc -O2 -c own.c && ar rc libown.a own.o && cc -O2 program.c libown.a",
    "libown.a defines"
)]
#[case::in_a_library("cc -O2 program.c -lmimalloc", "libmimalloc.so defines")]
#[case::operator_new("c++ -O2 new.cpp -xc program.c", "defines _Znam")]
#[case::sanitizer("cc -O2 -fsanitize=undefined program.c", "ubsan")]
#[case::wrapped("cc -O2 program.c -Wl,--wrap=_Znwm", "--wrap=_Znwm")]
#[case::in_bitcode(
    "c++ -O2 -flto=thin -c new.cpp && ar rc libnew.a new.o && c++ -O2 -fuse-ld=lld libnew.a -xc program.c -u_Znam -u_Znwm",
    "of its own"
)]
#[case::deep_binding("cc -O2 program.c deep.c", "RTLD_DEEPBIND")]
#[case::glibcs_statistics("cc -O2 program.c info.c", "mallinfo2")]
#[case::not_exported("cc -O2 program.c -Wl,--version-script=hide", "does not export malloc")]
fn a_program_goes_without_it(#[case] build: &str, #[case] cause: &str) {
    let dir = churning();
    dir.write("own.c", "void *__libc_malloc(unsigned long); void *malloc(unsigned long size) { return __libc_malloc(size); }");
    dir.write(
        "new.cpp",
        "#include <cstdlib>\nvoid *operator new[](size_t size) { return malloc(size); }",
    );
    dir.write("deep.c", "#include <dlfcn.h>\nvoid *deep(char *name) { return dlopen(name, RTLD_NOW | RTLD_DEEPBIND); }");
    dir.write("info.c", "#include <malloc.h>\nlong used(void) { return mallinfo2().uordblks; }");
    dir.write("hide", "{ local: *; };");
    let said = with_allocator(&dir, &format!("{build} -o program")).run();
    let said = said.stderr_has("program is linked without mimalloc, since").stderr_has(cause);
    assert!(!said.stdout.contains("extras:") && !said.stderr.contains("licence"));
    assert!(!symbols(&dir, "program").contains("pgokit_malloc"));
}

#[test]
fn a_library_goes_without_it() {
    let dir = churning();
    let build =
        "cc -O2 -fPIC -c program.c && cc -shared program.o -o lib.so && cc program.o -o program";
    with_allocator(&dir, build).run();
    assert!(is_served(&dir, "./program") && !symbols(&dir, "lib.so").contains("mi_"));
}

/// A search in which builds with the allocator have the better score, and `first` runs before each.
fn search(first: &str) -> (Scratch, Cmd) {
    let dir = churning();
    dir.write(
        "Makefile",
        "program: program.o\n\tcc $^ -o $@\nprogram.o: program.c\n\techo >>.compiles; cc -O2 -c $<",
    );
    let measure = format!(
        "./program; case $PGOKIT_OUT in *huge*) echo 3 ;; *mimalloc*) {first} echo 2 ;; *) echo 4; esac"
    );
    let search =
        optimize(&dir, "make").words("--tune --no-rerun --lower [0-9] --measure").arg(measure);
    (dir, search)
}

#[test]
fn the_search_keeps_it_where_it_wins_and_only_links_for_it() {
    let (dir, search) = search("");
    search.run().stdout_has("mimalloc:  by itself 50.0% faster").stdout_has("; peak memory ");
    assert!(dir.read("pgokit.toml").contains("allocator = \"mimalloc\""));
    assert!(is_served(&dir, "./program") && !dir.read("pgokit.toml").contains("huge-heap"));
    // The baseline, the instrumented build, the default, the bundle, and the default again.
    assert_eq!(dir.read(".compiles").lines().count(), 5);

    let again = pgokit!(dir).args(["optimize", "--tune", "--measure", "./program; echo 4"]);
    assert!(
        !again.run().stdout.contains("extras:") && !dir.read("pgokit.toml").contains("allocator")
    );
}

#[test]
fn the_search_refuses_it_where_memory_grows() {
    let (dir, search) = search("dd if=/dev/zero of=/dev/null bs=40M count=1 2>&-;");
    search.run().stdout_has("but its peak memory grows too much");
    assert!(dir.read("pgokit.toml").contains("huge-heap"));
}

#[test]
fn the_system_allocator_forbids_it() {
    let (dir, search) = search("");
    let said = search.words("--allocator system").run().stdout;
    assert!(!said.contains("mimalloc") && !is_served(&dir, "./program"), "{said}");
}
