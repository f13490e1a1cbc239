//! LTO by default, and the builds that it must leave alone.

use crate::{calls_step, cargo_project, optimize, project, symbols};

#[test]
fn it_reaches_a_link_that_has_no_flags_with_each_linker_that_can() {
    for (variables, options, has_lto) in [
        ("", "", true),
        ("CC=clang-19", "", true),
        ("LDFLAGS=-fuse-ld=bfd", "", true),
        ("LDFLAGS=-fuse-ld=gold", "", true),
        ("", "--tuning full-lto", true),
        ("", "--tuning thin-lto,ext-tsp,split-functions,order-functions", true),
        ("", "--tuning none", false),
        ("CFLAGS='-O2 -fno-lto'", "", false),
        ("LDFLAGS=-fuse-ld=mold", "", false),
    ] {
        let dir = project();
        let build = format!(
            "make {variables}{}",
            if options.contains("thin") { " AR=llvm-ar-22" } else { "" }
        );
        dir.write("Makefile", dir.read("Makefile").replace("\tar ", "\t$(AR) "));
        let said = optimize(&dir, &build).words(options).run().stderr;
        let loads_no_plugins = variables.ends_with("=bfd") || variables.ends_with("=gold");
        assert_eq!(said.contains("only lld makes fast paths"), loads_no_plugins, "{said}");
        assert_eq!(calls_step(&dir, "program"), !has_lto, "{variables} {options}");
        assert_eq!(dir.cmd("./program").run().stdout, "5416542\n");
    }
}

#[test]
fn a_link_that_fails_with_it_is_made_without() {
    let dir = project();
    // Once the modules are joined, the assembler sees this label twice.
    for file in ["main.c", "step.c"] {
        dir.write(file, dir.read(file) + "__asm__(\"twice:\");");
    }
    optimize(&dir, "make")
        .words("--tuning full-lto")
        .run()
        .stderr_has("a link failed with LTO, and was made without");
    assert!(calls_step(&dir, "program"));
}

/// conda-forge's clang comes with neither lld nor the plugin for other linkers.
#[test]
fn it_is_not_reported_where_no_linker_can_do_it() {
    let dir = project();
    let run = optimize(&dir, "make CC=clang-23").arg("--json").run();
    let report = run.stderr_has("building without LTO, since ld.lld 23 was not found").json();
    assert_eq!(report["tuning"], serde_json::json!(["specialize", "fast-paths"]));
}

#[test]
fn an_object_that_the_build_has_changed_is_linked_as_it_is() {
    let dir = project();
    let build = "make main.o step.o && objcopy --add-symbol added=.text:0,global step.o && make";
    optimize(&dir, build).run().stderr_has("was changed after it was compiled");
    assert!(symbols(&dir, "program").contains(" added"));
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
#[test]
fn functions_that_were_copied_for_their_arguments_keep_their_counts() {
    let dir = project();
    dir.write(
        "copied.c",
        "volatile int sink;
         static void up(void) { sink++; }
         static void down(void) { sink--; }
         __attribute__((noinline)) static void twice(void (*step)(void)) { step(), step(); }
         int main(void) { twice(up), twice(down); }",
    );
    for version in [16, 22, 23] {
        let force = if version == 16 { "function-specialization" } else { "specialization" };
        let build = format!("clang-{version} -O2 -mllvm -force-{force} copied.c -o program");
        optimize(&dir, &build).run();
        assert!(symbols(&dir, "program").contains(" twice."));
    }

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

#[test]
fn rust_gets_it_unless_the_project_says_otherwise() {
    for (profile, added) in [("", true), ("lto = false", false), ("lto = 'thin'", false)] {
        let dir = cargo_project(profile);
        optimize(&dir, "cargo build --release").env("PGOKIT_LOG", dir.join(".log")).run();
        assert_eq!(dir.read(".log").contains("-Clto=fat"), added, "{profile}");
        assert_eq!(dir.cmd("target/release/program").run().stdout, "207542\n");
    }
}

#[test]
fn a_project_around_the_workspace_has_no_say() {
    let dir = cargo_project("");
    dir.sh("mkdir inner && mv Cargo.toml src inner").run();
    dir.write("Cargo.toml", "[workspace]\n[profile.release]\nlto = false");
    optimize(&dir, "cd inner && cargo build --release --target-dir ../target")
        .env("PGOKIT_LOG", dir.join(".log"))
        .run();
    assert!(dir.read(".log").contains("-Clto=fat"));
}
