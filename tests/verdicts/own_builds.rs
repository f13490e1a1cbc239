//! Each side must run its own build.

use crate::{is_optimized, measure, project};
use pgokit_testkit::{Cmd, Scratch};
use rstest::rstest;

const BUILD: &str = "cc -O2 app.c -o app";

/// Prints which build lies at `program`, as a figure.
fn telling(program: &str) -> String {
    format!("{} && echo 1 || echo 2", is_optimized(program))
}

#[track_caller]
fn assert_both_ran(command: Cmd) {
    let report = command.words(r"--json --lower ^[12]$ --require faster").run().json();
    assert_eq!(report["measurement"]["own_builds"], "ran");
    assert_eq!(report["measurement"]["medians"], serde_json::json!([2.0, 1.0]));
}

fn cargo_project() -> Scratch {
    let dir = Scratch::new();
    dir.write(
        "Cargo.toml",
        "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2024'\n[workspace]",
    );
    dir.write(
        "src/main.rs",
        "fn main() { if std::env::args().count() > 5 { panic!() } println!(\"done\") }\n#[test] fn runs() { main() }",
    );
    dir
}

#[rstest]
#[case("cp app")]
#[case("strip --keep-section=.debug.pgokit.applied app -o")]
fn copies_that_the_build_installs_are_swapped_too(#[case] install: &str) {
    let (dir, prefix) = (project(), Scratch::new());
    let installed = prefix.join("renamed").display().to_string();
    // The section tells the builds apart.
    let build = format!("{BUILD} && {install} {installed}");
    let command = format!("{installed}; {}", telling(&installed));
    assert_both_ran(measure(&dir, &build, "./app", &command));
    dir.sh(&is_optimized(&installed)).run();
}

#[test]
fn an_installed_library_is_swapped_and_a_stale_one_is_no_proof() {
    let dir = project();
    dir.write(
        "main.c",
        "int start(int, char **); int main(int argc, char **argv) { return start(argc, argv); }",
    );
    let build =
        "cc -O2 -fPIC -shared -Dmain=start app.c -o libapp.so && cc -O2 main.c -L. -lapp -o app";
    let (train, command) = ("LD_LIBRARY_PATH=. ./app", "LD_LIBRARY_PATH=lib ./app");
    let installing = format!("{build} && mkdir -p lib && cp libapp.so lib");
    assert_both_ran(measure(
        &dir,
        &installing,
        train,
        &format!("{command}; {}", telling("lib/libapp.so")),
    ));
    dir.cmd("gcc").words("-fPIC -shared -Dmain=start app.c -o lib/libapp.so").run();
    measure(&dir, build, train, command)
        .words("--require same-output")
        .fails()
        .stdout_has("NO PROOF")
        .stderr_has("lib/libapp.so, which is not from this build");
}

#[test]
fn a_copy_that_the_build_did_not_make_is_refused_and_left_alone() {
    let dir = project();
    dir.sh("mkdir old && gcc app.c -o old/app").run();
    measure(&dir, BUILD, "./app", "old/app")
        .fails()
        .stderr_has("old/app, which is not from this build");
    // The same code as the next optimized build, but the user's file.
    dir.sh("cp app old/app").run();
    let before = dir.bytes("old/app");
    measure(&dir, BUILD, "./app", "old/app").fails().stderr_has("which is the optimized build's");
    assert_eq!(dir.bytes("old/app"), before);
    measure(&dir, BUILD, "./app", "test -e once || cp app once; ./once")
        .fails()
        .stderr_has("once, which is the baseline build's");
    dir.sh(&is_optimized("app")).run();
}

#[rstest]
#[case("", "the optimized")]
#[case("-Wl,-z,now", "another")]
fn a_command_that_rebuilds_the_program_is_refused(#[case] flag: &str, #[case] owner: &str) {
    let dir = project();
    dir.write("Makefile", "CFLAGS = -O2\napp: app.o\n\tclang-22 $(LINK) app.o -o app");
    measure(&dir, "make", "./app", &format!("make LINK={flag} && ./app"))
        .fails()
        .stderr_has(&format!("app with {owner} build's; leave building"));
}

#[test]
fn a_command_that_runs_nothing_of_the_build_passes_no_gate() {
    let dir = project();
    measure(&dir, BUILD, "./app", "echo").run().stdout_has("NO PROOF");
    measure(&dir, BUILD, "./app", "echo")
        .words("--require same-output")
        .fails()
        .stderr_has("ran nothing");
}

#[test]
fn cargo_runs_each_build_wherever_it_keeps_them() {
    let dir = cargo_project();
    dir.write(".cargo/config.toml", "[build]\nbuild-dir = 'elsewhere'");
    let (build, program) = ("cargo build --release", "target/release/app");
    for command in ["$PGOKIT_OUT/app", "cargo run --release"] {
        assert_both_ran(measure(&dir, build, program, &format!("{command}; {}", telling(program))));
    }
    // This compiles a program of its own, which both sides would share.
    measure(&dir, build, program, "cargo test --release >&2")
        .words("--require same-output")
        .fails()
        .stdout_has("pgokit explain target/release/app ")
        .stderr_has("ran nothing that the build made");
}

#[rstest]
fn what_tests_and_benches_count_reaches_the_library(#[values("unwind", "abort")] panic: &str) {
    let dir = cargo_project();
    dir.write("src/main.rs", "fn main() { let n = std::env::args().count() as u64; println!(\"{}\", app::unit(n) + app::both(n) + app::bench(n)) }");
    let function = |name| {
        format!(
            "#[inline(never)] pub fn {name}(n: u64) -> u64 {{ if n % 3 == 0 {{ std::hint::black_box(n) }} else {{ line!().into() }} }}\n"
        )
    };
    let calls =
        |count, name| format!("(0..{count}).for_each(|n| _ = std::hint::black_box({name}(n)));");
    let unit_test =
        format!("#[test] fn own() {{ {} {} }}", calls(7000, "unit"), calls(500, "both"));
    dir.write("src/lib.rs", ["unit", "both", "bench"].map(function).concat() + &unit_test);
    dir.write("tests/outer.rs", format!("#[test] fn outer() {{ {} }}", calls(30, "app::both")));
    dir.write("benches/speed.rs", format!("fn main() {{ {} }}", calls(900, "app::bench")));
    dir.write(
        "Cargo.toml",
        dir.read("Cargo.toml") + "\n[[bench]]\nname = 'speed'\nharness = false",
    );
    // With `abort`, tests build the library once more, under other names.
    crate::optimize(&dir, "cargo build --release", "cargo test --release && cargo bench")
        .env("CARGO_PROFILE_RELEASE_PANIC", panic)
        .run();
    for (name, count) in [("unit", "7000"), ("both", "~530"), ("bench", "900")] {
        pgokit_testkit::pgokit!(dir)
            .words("explain target/release/app --profile pgokit.profdata --function")
            .arg(format!("app::{name}"))
            .run()
            .stdout_has(&format!("entry count: {count}"));
    }
}
