//! Threads that code without counters starts with a bare `clone`.

use crate::common::{instrument, stage, take_steps};
use crate::segments;
use pgokit_testkit::{Scratch, TextProfile, pgokit};
use rstest::rstest;

const THREAD: &str = "CLONE_SIGHAND|CLONE_THREAD";

/// A folder with `main.c`, `work.c`, and `cloner.o` and `libcloner.so`, which have no counters.
fn project(flags: &str) -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    stage(&dir, "tests/runtime/programs/cloner.c");
    dir.write("work.c", "#include \"work.h\"\nvoid exported(long steps) { work(steps); }");
    dir.write(
        "main.c",
        "void exported(long), run_in_clones(void (*)(long));
        int main(void) { run_in_clones(exported); }",
    );
    dir.cmd("clang-22").words("-fPIC -c cloner.c").arg(format!("-DFLAGS={flags}")).run();
    dir.sh("clang-22 -shared cloner.o -o libcloner.so").run();
    dir
}

#[rstest]
fn each_has_counters_of_its_own(
    #[values(THREAD, "SIGCHLD")] flags: &str,
    #[values(
        "cloner.o",
        "cloner.o -static",
        "cloner.o -static-pie -fuse-ld=lld-22",
        "./libcloner.so",
        "./libcloner.so -fuse-ld=gold",
        "./libcloner.so -fuse-ld=mold"
    )]
    link: &str,
) {
    let dir = project(flags);
    instrument(&dir).words(&format!("clang-22 -O2 main.c work.c {link}")).run();
    assert_eq!(dir.cmd("./a.out").output().stderr, "");
    assert_eq!((segments(&dir), take_steps(&dir)), (4, 4_000_000));
}

fn library(linker: &str) -> String {
    format!("clang-22 -O2 -fPIC -shared work.c -o work.so -Wl,--gc-sections -fuse-ld={linker}")
}

#[rstest]
#[case::in_the_program("clang-22 -O2 -fPIC -c work.c", "work.o")]
#[case::in_a_static_program("clang-22 -O2 -fPIC -c work.c", "work.o -static -Wl,--gc-sections")]
#[case::in_a_library(&library("bfd"), "./work.so")]
#[case::in_a_library_from_gold(&library("gold"), "./work.so")]
#[case::in_a_library_from_lld(&library("lld-22"), "./work.so")]
#[case::in_a_library_from_mold(&library("mold"), "./work.so")]
fn optimize_gives_library_code_atomic_counters(#[case] compile: &str, #[case] link: &str) {
    let dir = project(THREAD);
    let build = format!("{compile} && clang-22 -O2 main.c {link} cloner.o");
    let train = "./a.out 2>/dev/null || true";
    let optimize = pgokit!(dir).args(["optimize", "--build", &build, "--train", train]);
    let said = optimize.words("--clean true").run();
    said.stderr_has("started with clone").stderr_has("instrumenting again, with atomic counters");
    let profile = TextProfile::read(dir.join("pgokit.profdata"));
    assert_eq!(profile.function("step").counters, [4_000_000]);
}
