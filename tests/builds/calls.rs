//! The ways in which builds call a compiler.

use crate::common::{instrument, merge, profile_use};
use crate::project;
use pgokit_testkit::pgokit;
use rstest::rstest;

#[rstest]
#[case("cc '@my flags' && mv 'the program' program")]
#[case("clang-19 -O2 -Werror main.c steps.c extra.S -o program")]
#[case(
    "cc -Werror -E main.c -o main.i && cc -Werror -M main.c >deps && cc -Werror -O2 -S steps.c && cc -Werror -O2 -c steps.s main.i && cc -Werror main.o steps.o -o program"
)]
#[case(
    "cc -O2 -c main.c steps.c && cc -Werror -r main.o steps.o -o both.o && cc both.o -fuse-ld=gold -o program"
)]
#[case(
    "cc -O2 -c steps.c && rm -f libsteps.a && ar rc libsteps.a steps.o && cc -O2 -x c - -L. -lsteps -static -o program <main.c"
)]
#[case("cc -O2 -fPIC -shared steps.c -o steps.so && cc -O2 main.c ./steps.so -o program")]
#[case(
    "cc -O2 -ffunction-sections -c main.c steps.c && cc main.o steps.o -fuse-ld=gold -Wl,--gc-sections -o program"
)]
#[case(
    "cc -O2 -flto=thin -c main.c steps.c && cc -flto=thin -fuse-ld=lld-22 main.o steps.o -o program"
)]
#[case("cc -O2 -flto main.c steps.c -o program")]
#[case("cc -O2 -c main.c steps.c && gcc main.o steps.o -o program")]
fn each_way_to_build_gives_a_full_profile_and_takes_it(#[case] line: &str) {
    let dir = project();
    dir.write(
        "extra.S",
        "#define NAME extra\n.globl NAME\nNAME: ret\n.section .note.GNU-stack,\"\",@progbits\n",
    );
    dir.write("my flags", "-O2 \"-o\" 'the program'\r\nmain.c @inner");
    dir.write("inner", "steps.c");
    instrument(&dir).args(["sh", "-c", line]).run();
    assert_eq!(dir.sh("rm -rf raw; ./program").run().stderr, "");
    let profile = merge(&dir);
    assert!(profile.function("steps").counters.contains(&9) && profile.find("main").is_some());
    profile_use(&dir, "--min-applied 100").args(["sh", "-c", line]).run();
    assert_eq!(dir.cmd("./program").run().stdout, "61\n");
}

#[test]
fn a_wrapped_command_keeps_its_output_and_its_status() {
    let dir = project();
    let output = instrument(&dir).args(["sh", "-c", "echo out; echo err >&2; exit 7"]).output();
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(7), "out\n", "err\n")
    );
    let plain = dir.llvm("clang", 22).words("-E -P steps.c").run().stdout;
    assert_eq!(instrument(&dir).words("clang-22 -E -P steps.c").run().stdout, plain);
    instrument(&dir)
        .words("clang-22 -fprofile-generate -c steps.c")
        .fails()
        .stderr_has("take it out");
}

#[test]
fn folders_may_hold_spaces_and_percent_signs() {
    let dir = project();
    dir.sh("mkdir 'a %p b' && mv *.c Makefile 'a %p b'").run();
    let cache = dir.join("my cache");
    dir.write("a %p b/a.rs", "fn main() {}");
    let optimize = |build, train| {
        pgokit!(dir.join("a %p b"))
            .env("PGOKIT_CACHE_DIR", &cache)
            .args(["optimize", "--min-applied=100", "--build", build, "--train", train])
            .run()
    };
    optimize("make", "env -i ./program");
    optimize("rustc -O a.rs", "./a");
}

#[test]
fn the_summary_names_what_missed_and_another_programs_profile_is_an_error() {
    let dir = project();
    instrument(&dir).arg("make").run();
    dir.sh("./program 1000; make clean").run();
    merge(&dir);
    dir.write("steps.c", "volatile int v;\nint steps(int n) { while (n--) switch (v) { case 1: v++; case 5: v--; } return 0; }");
    let report = profile_use(&dir, "--json").arg("make").run().json();
    assert!(report["dropped_percent"].as_f64().unwrap() > 90.0);
    assert_eq!(report["missed"][0]["name"], "steps");
    profile_use(&dir, "--min-applied 50")
        .words("make -B")
        .fails()
        .stderr_has("below --min-applied 50");

    dir.write("other.c", "#include <stdio.h>\nint greet(void) { return puts(\"hello\"); }\nint main(void) { return greet(); }");
    profile_use(&dir, "").words("clang-22 other.c").fails().stderr_has("another program's profile");
    profile_use(&dir, "").words("clang-22 -c other.c").run();
}
