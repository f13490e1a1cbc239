//! The runtime in place of compiler-rt's.

use crate::common::{counts, stage, tidied};
use crate::{built, steps_in, take_steps};
use pgokit_testkit::{Scratch, TextProfile, pgokit};
use rstest::rstest;

fn runtime() -> String {
    pgokit!().arg("runtime-path").run().stdout.trim().to_owned()
}

#[test]
fn calls_act_on_this_run_and_leave_earlier_ones() {
    let dir = built("interface.c", "");
    for (arguments, steps) in [
        ("100 reset 20 kill", 20),
        ("100 reset 20 dump 3", 20),
        ("100 dump 20 reset 3", 103),
        ("100 write 20 reset 3 write write", 103),
        ("100 elsewhere 20 kill", 0),
        ("100 elsewhere 20 raw/back 3", 123),
    ] {
        dir.cmd("./program").arg("5000").run();
        assert_eq!(dir.cmd("./program").words(arguments).output().stderr, "");
        assert_eq!(take_steps(&dir), 5000 + steps, "{arguments}");
    }
    assert_eq!(steps_in(&TextProfile::read(dir.join("elsewhere"))), 120);
    dir.sh("./program 5000; ./program 100 reset 20 write 3 buffer").run();
    assert_eq!(steps_in(&TextProfile::read(dir.join("buffer"))), 23);
}

/// Stock objects, linked once with stock's runtime and once with ours.
fn with_both_runtimes(version: u32, source: &str, flags: &str, arguments: &str) -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/work.h");
    let source = stage(&dir, source);
    let compiler = crate::common::driver(&source, version);
    dir.sh(&format!("{compiler} -O1 {flags} -c {source} -o case.o && {compiler} {flags} -w case.o -o stock && {compiler} case.o {} -o program", runtime())).run();
    dir.cmd("./stock").words(arguments).env("LLVM_PROFILE_FILE", "stock.profraw").run();
    assert_eq!(
        dir.cmd("./program")
            .words(arguments)
            .env("LLVM_PROFILE_FILE", "raw/%c%m.profraw")
            .run()
            .stderr,
        ""
    );
    assert_eq!(
        counts(&dir),
        tidied(TextProfile::read(dir.join("stock.profraw"))),
        "{version} {flags}"
    );
    dir
}

#[rstest]
fn stock_objects_give_the_profile_that_stock_gives(#[values(19, 22)] version: u32) {
    let dir = with_both_runtimes(
        version,
        "tests/runtime/programs/interface.c",
        "-fprofile-generate",
        "7 reset 20",
    );
    dir.cmd("./program").words("3 kill").env("LLVM_PROFILE_FILE", "raw/%m.profraw").output();
    assert_eq!(take_steps(&dir), 23);
    for flags in [
        "-mllvm -enable-vtable-value-profiling",
        "-mllvm -pgo-block-coverage",
        "-mllvm -pgo-temporal-instrumentation",
    ] {
        with_both_runtimes(
            version,
            "tests/passes/cases/exceptions.cpp",
            &format!("-fprofile-generate {flags}"),
            "",
        );
    }
}

#[rstest]
fn coverage_survives_a_kill(#[values(19, 22)] version: u32) {
    let flags = "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc";
    let dir = with_both_runtimes(version, "tests/runtime/programs/processes.c", flags, "spawn");
    assert!(counts(&dir).function("main").bitmap.iter().any(|&byte| byte != 0));
    let dir = with_both_runtimes(version, "tests/runtime/programs/interface.c", flags, "");
    dir.cmd("./program").words("42 kill").env("LLVM_PROFILE_FILE", "raw/%m.profraw").output();
    counts(&dir);
    dir.llvm("llvm-cov", version)
        .words("show program -instr-profile p.profdata")
        .run()
        .stdout_has("42|  pointer();");
}

#[rstest]
fn objects_of_another_raw_version_get_a_message(
    #[values("-fprofile-generate", "-fprofile-instr-generate")] flag: &str,
) {
    let dir = Scratch::new();
    dir.write("a.c", "int f(int x) { return x ? 3 : 4; }\nint main(void) { return f(1); }");
    dir.sh(&format!("clang-14 {flag} -c a.c && clang-14 a.o {} -o program", runtime())).run();
    let output = dir.cmd("./program").output().stderr_has("raw profile version other than 10");
    assert_eq!((output.status.code(), dir.files(".profraw").len()), (Some(3), 0));
}

#[test]
fn the_object_is_small_and_has_no_rust_symbol_to_offer_or_to_ask_for() {
    let symbols = pgokit_testkit::Cmd::new("nm").args(["--extern-only", &runtime()]).run().stdout;
    let is_rust =
        |name: &&str| name.starts_with("_ZN") || name.starts_with("_R") || name.contains("rust");
    assert!(symbols.contains("__llvm_profile_dump"));
    assert_eq!(symbols.split_whitespace().find(is_rust), None);
    let sizes = pgokit_testkit::Cmd::new("size").args(["-A", &runtime()]).run().stdout;
    let code = sizes.lines().filter(|line| line.starts_with(".text"));
    let code = code.map(|line| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap());
    assert!((10_000..=64 << 10).contains(&code.sum::<u64>()), "{sizes}");
}

#[rstest]
fn a_small_program_fits_a_small_buffer_and_has_stocks_default_file(
    #[values(
        "-fprofile-instr-generate",
        "-fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc"
    )]
    flags: &str,
) {
    let dir = Scratch::new();
    let source = stage(&dir, "tests/runtime/programs/sections.c");
    dir.sh(&format!("clang-22 {flags} -c {source} && clang-22 {flags} sections.o -o stock")).run();
    dir.sh(&format!("clang-22 sections.o {} -o program", runtime())).run();
    let [stocks, ours] = ["./stock", "./program"].map(|program| {
        let printed = dir.sh(&format!("rm -rf made *.profraw; {program}")).run().stdout;
        let read = |file| tidied(TextProfile::read(dir.join(file)));
        (printed, read("made/here/buffer.profraw"), read("default.profraw"))
    });
    assert_eq!(ours, stocks);
}

#[test]
fn a_continuous_profile_goes_to_its_absolute_path() {
    let dir = Scratch::new();
    dir.write("main.c", "int main(void) {}");
    let flags = "-fprofile-generate=$PWD/raw -fprofile-continuous";
    dir.sh(&format!("clang-22 {flags} -c main.c && clang-22 main.o {} && ./a.out", runtime()))
        .run();
    assert_eq!(dir.sh("dirname $(find . -name '*.profraw')").run().stdout, "./raw\n");
}

#[test]
fn a_shared_library_has_a_runtime_of_its_own() {
    let dir = Scratch::new();
    dir.write("library.c", "void step(void) {}");
    dir.write("main.c", "void step(void);\nint main(void) { step(); step(); }");
    let runtime = pgokit!().words("runtime-path --shared").run().stdout;
    dir.sh("clang-22 -fprofile-generate=raw -fPIC -c library.c").run();
    dir.cmd("clang-22").words("-shared -o library.so library.o").arg(runtime.trim()).run();
    dir.sh("clang-22 main.c ./library.so && ./a.out").run();
    assert_eq!(counts(&dir).function("step").counters, [2]);
}

#[rstest]
fn objects_for_correlation_get_a_message(#[values("debug-info", "binary")] kind: &str) {
    let dir = Scratch::new();
    dir.write("main.c", "int main(void) {}");
    let flags = format!("-g -fprofile-generate -mllvm -profile-correlate={kind}");
    let run = dir
        .sh(&format!("clang-22 {flags} -c main.c && clang-22 main.o {} && ./a.out", runtime()))
        .run();
    assert!(run.stderr.contains("link that compiler's own runtime"), "{}", run.stderr);
}
