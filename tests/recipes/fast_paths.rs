//! A function that is split into a fast path and a whole copy does all that it did, and once.

use crate::common::{instrument, merge, profile_use, stage};
use pgokit_testkit::{Scratch, in_each_clang, pgokit};
use rstest::rstest;
use std::fmt::Write;

/// Trains on `./a.out`, and gives what the plain program prints with `arguments`.
fn train(dir: &Scratch, build: &str, arguments: &str) -> String {
    instrument(dir).args(["sh", "-c", build]).run();
    dir.cmd("./a.out").run();
    merge(dir);
    dir.sh(build).run();
    dir.cmd("./a.out").words(arguments).run().stdout
}

fn split_functions(dir: &Scratch, file: &str) -> Vec<String> {
    let symbols = dir.cmd("llvm-nm-22").args(["--just-symbol-name", file]).run().stdout;
    symbols.lines().filter_map(|name| name.strip_suffix(".whole")).map(str::to_owned).collect()
}

fn build_of_paths(compiler: &str) -> String {
    format!("{compiler} -O2 -DFUNCTIONS -c paths.c && {compiler} -O2 paths.c paths.o")
}

const AARCH64: &str = "--target=aarch64-linux-gnu -fuse-ld=lld -static -w";

in_each_clang!(with_debug_information);
fn with_debug_information(version: u32) {
    only_restartable_functions_are_split(version, "-g", "");
}

#[rstest]
#[case(22, "-g -fstack-protector-strong -fverify-intermediate-code", "")]
#[case(22, "", AARCH64)]
#[case(19, "-fPIC", "")]
#[case(23, "-g -fverify-intermediate-code", "")]
fn only_restartable_functions_are_split(
    #[case] version: u32,
    #[case] flags: &str,
    #[case] target: &str,
) {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/paths.c");
    let compiler = format!("clang-{version} {flags}");
    let expected = train(&dir, &build_of_paths(&compiler), "");
    let build = build_of_paths(&format!("{compiler} {target}"));
    profile_use(&dir, "").args(["sh", "-c", &build]).run();
    let runner = if target.is_empty() { "" } else { "qemu-aarch64" };
    assert_eq!(dir.sh(&format!("{runner} ./a.out")).run().stdout, expected, "{build}");
    let mut split = split_functions(&dir, "paths.o");
    // There it is passed by its address.
    split.retain(|name| target.is_empty() || name != "kept_takes_large");
    let wanted = ["gives_large", "has_buffer", "loops", "reads", "takes_many", "writes_last"];
    assert_eq!(split, wanted.map(|name| format!("split_{name}")), "{build}");
}

#[test]
fn the_path_has_no_frame_and_the_copy_only_the_other_calls() {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/paths.c");
    train(&dir, &build_of_paths("clang-22"), "");
    let compile = |options, flags| {
        let line = "clang-22 -O2 -DFUNCTIONS -S paths.c -o -";
        profile_use(&dir, options).words(line).words(flags).run().stdout
    };
    let assembly = compile("", "");
    let (_, path) = assembly.split_once("\nsplit_has_buffer:").unwrap();
    let (path, _) = path.split_once(".cfi_endproc").unwrap();
    assert!(path.contains("split_has_buffer.whole") && !path.contains("%rsp"), "{path}");
    assert!(!path.contains("push") && !path.contains("call"), "{path}");

    let ir = compile("", "-emit-llvm");
    let head = ir.lines().find(|it| it.starts_with("define") && it.contains("@split_reads.whole"));
    let node = head.unwrap().split("!prof ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(ir.contains(&format!("\n{node} = !{{!\"function_entry_count\", i64 100}}")));

    assert!(!compile("--tuning specialize", "").contains(".whole"));
    assert!(!compile("", "-pg").contains(".whole"));
}

/// The linker keeps one of the two definitions, and drops the other with its copy.
#[rstest]
fn an_inline_function_that_throws_from_its_copy(
    #[values("fast-paths", "fast-paths,full-lto", "fast-paths,lto")] tuning: &str,
) {
    let dir = Scratch::new();
    dir.write(
        "checked.h",
        r#"#include <stdexcept>
        #include <string>
        inline int checked(int n) {
          if (n % 64) return n;
          throw std::range_error(std::to_string(n) + " is out of range");
        }"#,
    );
    dir.write("other.cpp", "#include \"checked.h\"\nint (*volatile other)(int) = checked;");
    dir.write(
        "main.cpp",
        r#"#include "checked.h"
        extern int (*volatile other)(int);
        int (*volatile own)(int) = checked;
        int main() {
          long sum = own == other;
          for (int n = 0; n < 6400; n++)
            try { sum += other(n); } catch (std::range_error &error) { sum += error.what()[0]; }
          printf("%ld", sum);
        }"#,
    );
    let build = "clang++-22 -O2 -mllvm -disable-icp -c main.cpp other.cpp &&
        clang++-22 main.o other.o -fuse-ld=lld-22 -Wl,-mllvm,-disable-icp";
    let expected = train(&dir, build, "");
    profile_use(&dir, &format!("--tuning {tuning}")).args(["sh", "-c", build]).run();
    assert_eq!(dir.cmd("./a.out").run().stdout, expected);
    assert_eq!(split_functions(&dir, "a.out"), ["_Z7checkedi"], "{tuning}");
}

#[test]
fn a_linker_that_refuses_plugins_still_does_lto() {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/paths.c");
    let expected = train(&dir, &build_of_paths("clang-22"), "");
    // To an lld before 15, this is such an option.
    let renames = "$(echo \"$@\" | sed s/--load-pass-plugin/--unknown/)";
    dir.write("old-lld", format!("#!/bin/sh\nexec ld.lld-22 {renames}"));
    dir.sh("chmod +x old-lld").run();
    let build =
        format!("{} -fuse-ld=lld --ld-path=./old-lld", build_of_paths("clang-22 -flto=thin"));
    let run = profile_use(&dir, "").args(["sh", "-c", &build]).run();
    let said = run.stderr_has("the link lacks fast-paths").stderr;
    assert!(!said.contains("failed with LTO"), "{said}");
    assert_eq!(dir.cmd("./a.out").run().stdout, expected);

    let broken = format!("{build} -lmissing");
    let said = profile_use(&dir, "").args(["sh", "-c", &broken]).fails().stderr;
    assert_eq!(said.matches("unable to find library").count(), 1, "{said}");
    assert!(!said.contains("--unknown"), "{said}");
}

#[test]
fn in_rust() {
    let dir = Scratch::new();
    dir.write(
        "a.rs",
        r#"fn label(n: u64, labels: &mut Vec<String>) -> usize {
            if n % 64 == 0 { labels.push(format!("{n:x}")) }
            labels.len()
        }
        fn main() {
            let (label, mut labels) = (std::hint::black_box(label as fn(u64, &mut _) -> _), Vec::new());
            println!("{} {labels:?}", (0..6400).map(|n| label(n, &mut labels)).sum::<usize>());
        }"#,
    );
    let build = "rustc -O -g -Cllvm-args=-disable-icp a.rs -o a.out";
    let expected = train(&dir, build, "");
    profile_use(&dir, "").words(build).run();
    assert_eq!(dir.cmd("./a.out").run().stdout, expected);
    assert!(split_functions(&dir, "a.out").iter().any(|name| name.contains("label")));
    let report = pgokit!(dir).words("explain a.out --json").run().json();
    let functions = report["functions"].as_array().unwrap();
    let place = |end| {
        let mut symbols = functions.iter().map(|function| function["symbol"].as_str().unwrap());
        symbols.position(|symbol| symbol.contains("label") && symbol.ends_with(end)).unwrap()
    };
    assert!(place("E") < place(".whole"), "the copy does less work");
}

/// Few of csmith's functions are hot and return early, so these are made here.
fn random_statements(random: &mut fastrand::Rng, depth: u32, code: &mut String) {
    for _ in 0..random.u32(1..4) {
        let (cell, number) = (random.u32(..8), random.u32(3..90));
        let head = match random.u32(..if depth < 3 { 16 } else { 8 }) {
            0..2 => format!("x = x * {number} + cells[(x + {cell}) % 8];"),
            2 => random.choice(["y = x;", "x += y;"]).unwrap().to_owned(),
            3 => format!("cells[{cell}] += x;"),
            4 => format!("if (x % {number} == 1) x += device++;"),
            5 => format!("if (x % {number} == 2) {{ mix(&y); mix(&y); x += y; }}"),
            6 => format!("if ((x ^ n) % {number}) return x;"),
            7 => format!("if (n % {number} == 3) {{ mix(cells + {cell}); goto end; }}"),
            8..12 => format!("if ((x + n) % {number} == 0) {{"),
            12..14 => format!("if (x >> {cell} & 1) {{"),
            _ => "for (unsigned i = n % 3; i--;) {".to_owned(),
        };
        code.push_str(&head);
        if head.ends_with('{') {
            random_statements(random, depth + 1, code);
            code.push('}');
        }
    }
}

#[test]
fn random_functions() {
    const FUNCTIONS: usize = 300;
    let (dir, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let mut code = "unsigned cells[8]; volatile unsigned device; void mix(unsigned *);".to_owned();
    for index in 0..FUNCTIONS {
        write!(code, "\nstatic unsigned f{index}(unsigned n) {{ unsigned x = n, y = n * 3;")
            .unwrap();
        (0..2).for_each(|_| random_statements(&mut random, 0, &mut code));
        code.push_str("end: return x + n; }");
    }
    let all = String::from_iter((0..FUNCTIONS).map(|index| format!("f{index},")));
    dir.write("random.c", format!("{code}\nunsigned (*all[])(unsigned) = {{ {all} 0 }};"));
    dir.write(
        "main.c",
        r#"#include <stdio.h>
        extern unsigned cells[8], (*all[])(unsigned);
        extern volatile unsigned device;
        static unsigned mixed;
        void mix(unsigned *value) { *value = mixed = mixed * 31 + *value; }
        int main(int argc, char **argv) {
          for (int f = 0; all[f]; f++) {
            unsigned sum = 0;
            for (unsigned n = 0; n < (argc > 1 ? 30000 : 1000); n++) sum = sum * 7 + all[f](n);
            for (int i = 0; i < 8; i++) sum = sum * 7 + cells[i];
            printf("%d %u %u %u\n", f, sum, mixed, device);
          }
        }"#,
    );
    let build = "clang-22 -O2 -w -fverify-intermediate-code main.c random.c";
    let expected = train(&dir, build, "more");
    for (options, flags) in [
        ("", ""),
        ("--tuning fast-paths,lto", ""),
        ("--tuning fast-paths,full-lto", "-g"),
        ("", "-flto=thin -fuse-ld=lld-22 -g"),
    ] {
        profile_use(&dir, options).words(build).words(flags).run();
        assert_eq!(dir.cmd("./a.out").arg("more").run().stdout, expected, "{options} {flags}");
        let split = split_functions(&dir, "a.out").len();
        assert!(split >= FUNCTIONS / 15, "{options} {flags}: {split}");
    }
}
