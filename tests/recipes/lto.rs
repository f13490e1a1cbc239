//! LTO as a part of `optimize`. `tests/lto` has what it must leave as it is.

use crate::{calls_step, cargo_project, optimize, project, symbols};
use rstest::rstest;

/// conda-forge's clang 23 comes with neither lld nor the plugin for other linkers.
#[rstest]
#[case("", "", true)]
#[case("CC=clang-23", "", true)]
#[case("", "--tuning full-lto", true)]
#[case("", "--tuning thin-lto,ext-tsp,split-functions", true)]
#[case("", "--tuning none", false)]
#[case("CFLAGS='-O2 -fno-lto'", "", false)]
#[case("LDFLAGS=-fno-lto", "", false)]
fn each_name_reaches_a_link_that_has_no_flags(
    #[case] variables: &str,
    #[case] options: &str,
    #[case] has_lto: bool,
) {
    let dir = project();
    optimize(&dir, &format!("make {variables}")).words(options).run().stderr_lacks("LTO");
    assert_eq!(calls_step(&dir, "program"), !has_lto, "{variables} {options}");
    assert_eq!(dir.cmd("./program").run().stdout, "5416542\n");
}

#[test]
fn it_is_dropped_if_the_output_differs() {
    let dir = project();
    let measure = "./program; objdump -d program | grep -c 'call.*<step>' || true";
    let report = optimize(&dir, "make").args(["--runs", "8", "--json", "--measure", measure]).run();
    let report = report.stderr_has("since with it the output differs").json();
    assert_eq!(
        (&report["tuning"][0], &report["measurement"]["output"]),
        (&"specialize".into(), &"agrees".into())
    );
}

#[test]
fn it_is_blamed_for_a_failure_only_if_the_baseline_has_none() {
    let dir = project();
    let measure = |command| optimize(&dir, "make").args(["--runs", "8", "--measure", command]);
    measure("./program && objdump -d program | grep -q 'call.*<step>'")
        .run()
        .stderr_has("falling back");
    let failed = measure("./program && false").fails().stderr_has("on the baseline build");
    assert!(!failed.stderr.contains("falling back"), "{}", failed.stderr);
}

/// Without LTO, LLVM makes these copies before it counts.
#[rstest]
fn functions_that_were_copied_for_their_arguments_keep_their_counts(
    #[values(16, 22, 23)] version: u32,
) {
    let dir = project();
    dir.write(
        "copied.c",
        "volatile int sink;
         static void up(void) { sink++; }
         static void down(void) { sink--; }
         __attribute__((noinline)) static void twice(void (*step)(void)) { step(), step(); }
         int main(void) { twice(up), twice(down); }",
    );
    let force = if version == 16 { "function-specialization" } else { "specialization" };
    let build = format!("clang-{version} -O2 -mllvm -force-{force} copied.c -o program");
    optimize(&dir, &build).run();
    assert!(symbols(&dir, "program").contains(" twice."));
}

#[test]
fn specialized_rust_functions_keep_their_counts() {
    let dir = cargo_project("codegen-units = 1");
    let copied = "#[inline(never)] fn twice(step: fn()) { step(); step() }
        fn up() { std::hint::black_box(1); }
        fn down() { std::hint::black_box(2); }";
    dir.write("src/lib.rs", format!("{copied} pub fn run() {{ twice(up); twice(down) }}"));
    dir.write(
        "src/main.rs",
        format!("{copied} fn main() {{ twice(up); twice(down); program::run() }}"),
    );
    optimize(&dir, "RUSTFLAGS=-Cllvm-args=-force-specialization cargo build --release").run();
    assert!(dir.sh("nm target/release/program").run().stdout.contains(".specialized."));
}
