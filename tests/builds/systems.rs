//! Each build system, by the settings that `pgokit init` writes for it.

use crate::{assert_optimized, optimize, project};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

fn check(dir: &Scratch, system: &str, program: &str) {
    pgokit!(dir).arg("init").run().stderr_has(system);
    pgokit!(dir).arg("init").fails().stderr_has("exists already");
    pgokit!(dir).arg("optimize").fails().stderr_has("no training command");
    for _ in 0..2 {
        assert_optimized(
            dir,
            pgokit!(dir).args(["optimize", "--train", &format!("{program} 1000")]),
            program,
        );
    }
    assert_eq!(dir.cmd(program).run().stdout, "61\n");
}

#[test]
fn make() {
    check(&project(), "make", "./program");
}

#[test]
fn cmake_with_a_shared_library() {
    let dir = project();
    dir.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.13)\nproject(p C)\ninclude(CheckSymbolExists)\ncheck_symbol_exists(atoi stdlib.h PRESENT)\n\
        check_symbol_exists(nothing stdlib.h LACKING)\nif(LACKING)\nmessage(FATAL_ERROR probe)\nendif()\nadd_library(steps SHARED steps.c)\nadd_executable(program main.c)\ntarget_link_libraries(program steps)\n");
    check(&dir, "CMake", "build-pgo/program");
    // The compiler that CMake remembers is just a compiler outside pgokit.
    dir.sh("cmake --build build-pgo --clean-first").run();
    assert!(!crate::has_section(&dir, "build-pgo/program", ".pgokit"));
}

#[test]
fn meson_with_a_static_library() {
    let dir = project();
    dir.write("meson.build", "project('p', 'c', default_options: ['werror=true'])\ncc = meson.get_compiler('c')\nassert(cc.has_function('atoi') and not cc.has_function('nothing'))\n\
        assert(cc.run('int main(void) { return 0; }').stderr() == '')\nexecutable('program', 'main.c', link_with: static_library('steps', 'steps.c'))\n");
    check(&dir, "Meson", "build-pgo/program");
    dir.sh("ninja -C build-pgo clean && ninja -C build-pgo").run();
}

#[test]
fn autotools_whose_probes_give_their_usual_answers() {
    let dir = project();
    dir.sh("rm Makefile").run();
    dir.write("configure.ac", "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nAC_CHECK_FUNCS([atoi nothing])\nAC_CHECK_SIZEOF([long])\nAC_CONFIG_HEADERS([config.h])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n");
    dir.write("Makefile.am", "bin_PROGRAMS = program\nprogram_SOURCES = main.c steps.c\n");
    check(&dir, "autotools", "./program");
    let answers = dir.read("config.h");
    dir.sh("rm config.h; ./configure CC=clang-22").run();
    assert_eq!((dir.read("config.h"), dir.files(".profraw").len()), (answers, 1));
}

#[test]
fn libtool_rebuilds_its_libraries_without_a_clean_command() {
    let dir = project();
    dir.write("configure.ac", "AC_INIT([p], [1])\nAM_INIT_AUTOMAKE([foreign])\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n");
    dir.write("Makefile.am", "lib_LTLIBRARIES = libsteps.la\nlibsteps_la_SOURCES = steps.c\nbin_PROGRAMS = program\nprogram_SOURCES = main.c\nprogram_LDADD = libsteps.la\n");
    dir.sh("rm Makefile; autoreconf -i").run();
    let command = optimize(&dir, "(test -e Makefile || ./configure) && make", "./program 1000");
    assert_optimized(&dir, command, ".libs/libsteps.so");
}

#[test]
fn builds_that_go_round_us_are_errors_that_say_what_to_change() {
    let dir = project();
    optimize(&dir, "make CC=gcc", "./program")
        .fails()
        .stderr_has("compiled with gcc")
        .stderr_has("$CC");
    optimize(&dir, "env -i PATH=/usr/bin make -B CC=/usr/bin/clang-22", "./program")
        .fails()
        .stderr_has("compiled nothing")
        .stderr_has("pgokit stage");
    optimize(&dir, "make", "./program")
        .fails()
        .stderr_has("clean it first")
        .stderr_lacks("training");
    pgokit!(dir).words("instrument -- make").fails().stderr_has("compiled nothing");
    dir.sh("touch main.c").run();
    optimize(&dir, "make", "./program").fails().stderr_has("steps.o").stderr_has("--clean");
    assert_optimized(
        &dir,
        optimize(&dir, "make", "./program").args(["--clean", "make clean"]),
        "program",
    );
    // From here on we know which files are ours to remove.
    assert_optimized(&dir, optimize(&dir, "make", "./program"), "program");
}

#[test]
fn an_old_clang_keeps_its_own_passes() {
    let dir = project();
    let in_old_clang = optimize(&dir, "make", "./program 100").env("CC", "clang-14");
    assert_eq!(in_old_clang.run().stderr.matches("using clang-14's own passes").count(), 1);
    assert!(crate::entries(&dir, "steps") > 1000);
    in_old_clang.words("--passes own").fails().stderr_has("cannot run pgokit's passes");
    optimize(&dir, "make", "./program").words("--passes compiler").run().stderr_lacks("cannot run");
    assert!(!crate::has_section(&dir, "program", ".pgokit"));
    optimize(&dir, "make", "./program")
        .words("--passes compiler --min-applied 1")
        .fails()
        .stderr_has("cannot be checked");
}

/// As in PostgreSQL, which links both archives and lists of objects.
#[rstest]
#[case("program: main.o all.a\n\t$(CC) -o $@ $^\nall.a: steps.o\n\tar rc $@ $^")]
#[case("program: list\n\t$(CC) -o $@ `cat list`\nlist: main.o steps.o\n\techo $^ >$@")]
#[case("done: program\n\ttouch $@\nprogram: main.o steps.o\n\t$(CC) -o $@ $^")]
fn a_make_that_does_not_miss_removed_objects(#[case] rules: &str) {
    let dir = project();
    dir.write("Makefile", format!("CFLAGS = -O2\n{rules}\n.SECONDARY:\n"));
    // Only the first build makes this one.
    let build = "make && { [ -e once ] || { touch once && cc -c steps.c -o spare.o; }; }";
    for _ in 0..2 {
        let measuring = ["--measure", "./program", "--runs", "8"];
        assert_optimized(&dir, optimize(&dir, build, "./program").args(measuring), "program");
    }
    assert!(!dir.join("spare.o").exists());
}
