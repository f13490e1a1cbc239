//! Objects that this build did not compile: from a cache, or from another stage.

use crate::common::{instrument, merge, profile_use};
use crate::project;
use pgokit_testkit::Scratch;
use rstest::rstest;

fn trained(dir: &Scratch, arguments: &str) {
    instrument(dir).words("clang-22 -O2 main.c steps.c -o trainee").run();
    dir.cmd("./trainee").words(arguments).run();
    merge(dir);
}

#[test]
fn the_summary_is_read_from_cached_objects_of_each_kind() {
    let dir = project();
    trained(&dir, "100");
    for flags in ["", "-flto=thin", "-flto=full -g"] {
        let build = format!("ccache cc -O2 {flags} -c steps.c");
        for _ in 0..2 {
            let command = profile_use(&dir, "--min-applied 100").args(["sh", "-c", &build]);
            command.env("CCACHE_DIR", dir.join("ccache")).run();
        }
    }
    let statistics = dir.cmd("ccache").arg("--print-stats").env("CCACHE_DIR", dir.join("ccache"));
    statistics.run().stdout_has("direct_cache_hit\t3");
}

#[rstest]
fn objects_of_another_stage_are_named(#[values("", "-flto=thin")] lto: &str) {
    let dir = project();
    trained(&dir, "100");
    let compile = format!("cc -O2 {lto} -c steps.c && llvm-ar-22 rc libsteps.a steps.o");
    let link = format!("cc -O2 {lto} -fuse-ld=lld main.c -L. -lsteps");
    let (counting, applying) = (
        |line: &str| instrument(&dir).args(["sh", "-c", line]),
        |line: &str| profile_use(&dir, "").args(["sh", "-c", line]),
    );
    counting(&compile).run();
    applying(&link).fails().stderr_has("libsteps.a(steps.o), from an instrumented build");
    applying(&compile).run();
    applying(&link).run().stderr_lacks("clean the build");
    counting(&link).run().stderr_has("libsteps.a(steps.o), from an optimized build");
    trained(&dir, "9999");
    let mixed = applying(&link).output().stderr_has("(steps.o), built with another profile");
    assert_eq!(mixed.stderr.contains("IDs have conflicting values"), !lto.is_empty());
}

#[test]
fn an_object_with_an_older_compilers_own_counters_is_named() {
    let dir = project();
    dir.llvm("clang", 16).words("-O2 -fprofile-generate -c steps.c").run();
    instrument(&dir)
        .words("clang-22 -O2 main.c steps.o")
        .output()
        .stderr_has("steps.o, with another build's counters");
}

#[test]
fn libtool_does_not_take_the_runtime_for_one_of_the_systems_libraries() {
    let dir = project();
    dir.write("configure.ac", "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CXX\nLT_INIT([disable-static])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n");
    dir.write("Makefile.am", "lib_LTLIBRARIES = libsteps.la\nlibsteps_la_SOURCES = steps.cpp\nlibsteps_la_LDFLAGS = -no-undefined\nbin_PROGRAMS = program\nprogram_SOURCES = main.c\nprogram_LDADD = libsteps.la\n");
    dir.write(
        "steps.cpp",
        "extern \"C\" int steps(int n) { try { throw n; } catch (int caught) { return caught; } }",
    );
    dir.sh("rm Makefile steps.c; autoreconf -i").run();
    crate::assert_optimized(
        &dir,
        crate::optimize(&dir, "(test -e Makefile || ./configure) && make", "./program 1000"),
        ".libs/libsteps.so",
    );
    assert!(
        crate::entries(&dir, "steps") == 1000 && !dir.read("libtool").contains("pgokit_runtime")
    );
}
