//! Every way to link a program with a library. Wherever stock builds and counts, our counts are exact.

use crate::common::{instrument, merge};
use pgokit_testkit::{Cmd, Scratch, TextProfile};
use std::collections::BTreeSet;

const DIMENSIONS: [&[&str]; 6] = [
    &["c", "c++", "rust"],
    &["bfd", "gold", "lld", "mold"],
    &["pie", "no-pie", "static", "shared", "dlopen"],
    &["no-lto", "thin", "full"],
    &["arguments", "response-file"],
    &["lenient", "strict"],
];
/// Four threads call each function this often.
const CALLS: u64 = 200_000;
const STRICT: &str = "-Wl,--as-needed,--gc-sections,-z,defs,-z,now,-z,relro,--fatal-warnings";

const C_LIBRARY: &str = r#"
#ifdef __cplusplus
extern "C"
#endif
__attribute__((noinline)) void in_library(void) { __asm__ volatile(""); }
"#;
const C_PROGRAM: &str = r#"
#include <dlfcn.h>
#include <pthread.h>
#ifdef __cplusplus
#include <string>
extern "C" {
#endif
void in_library(void);
__attribute__((noinline)) void in_program(void) { __asm__ volatile(""); }
#ifdef __cplusplus
}
#endif
static void *run(void *function) {
#ifdef __cplusplus
  try { throw std::string(40, 'x'); } catch (std::string &) {}
#endif
  for (int i = 0; i < CALLS; i++) in_program(), ((void (*)(void))function)();
  return 0;
}
int main(void) {
  pthread_t threads[4];
  void *function = LIBRARY;
  for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, run, function);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
}
"#;
const RUST_LIBRARY: &str =
    r#"#[inline(never)] #[no_mangle] pub extern "C" fn in_library() { std::hint::black_box(1); }"#;
const RUST_PROGRAM: &str = r#"
#![allow(dead_code)]
extern "C" {
    fn in_library();
    fn dlopen(name: *const u8, flags: i32) -> usize;
    fn dlsym(library: usize, name: *const u8) -> unsafe extern "C" fn();
}
#[inline(never)] #[no_mangle] extern "C" fn in_program() { std::hint::black_box(2); }
fn main() {
    let function: unsafe extern "C" fn() = std::hint::black_box(LIBRARY);
    let run = || (0..CALLS).for_each(|_| unsafe { in_program(); function() });
    std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(run))));
}
"#;

type Cell = [&'static str; 6];

/// Writes the sources, and returns each call of the build: its compiler and its arguments.
fn prepare(
    dir: &Scratch,
    [language, linker, form, lto, _, strictness]: Cell,
) -> Vec<(&'static str, String)> {
    let is_shared = ["shared", "dlopen"].contains(&form);
    let source = |text: &str, library: &str| {
        text.replace("CALLS", &CALLS.to_string()).replace("LIBRARY", library)
    };
    let strict = if strictness == "strict" { STRICT } else { "" };
    if language == "rust" {
        let lto = lto.replace("no-lto", "off").replace("full", "fat");
        let strict = strict.replace("-Wl", "-Clink-arg=-Wl");
        let common = format!("-O --edition=2021 -Clto={lto} -Clink-arg=-fuse-ld={linker} {strict}");
        let (function, flags) = match form {
            "dlopen" => (
                r#"unsafe { dlsym(dlopen(b"./libpart.so\0".as_ptr(), 2), b"in_library\0".as_ptr()) }"#,
                "",
            ),
            "shared" => ("in_library", "-L. -lpart"),
            "static" => {
                ("part::in_library", "--extern=part=libpart.rlib -Ctarget-feature=+crt-static")
            }
            "no-pie" => {
                ("part::in_library", "--extern=part=libpart.rlib -Crelocation-model=static")
            }
            _ => ("part::in_library", "--extern=part=libpart.rlib"),
        };
        dir.write("part.rs", RUST_LIBRARY);
        dir.write("program.rs", source(RUST_PROGRAM, function));
        let kind = if is_shared { "cdylib" } else { "rlib" };
        return vec![
            ("rustc", format!("{common} --crate-type={kind} part.rs")),
            ("rustc", format!("{common} {flags} program.rs")),
        ];
    }
    let driver = if language == "c" { "clang-22" } else { "clang++-22" };
    let function = if form == "dlopen" {
        r#"dlsym(dlopen("./libpart.so", RTLD_NOW), "in_library")"#
    } else {
        "(void *)in_library"
    };
    dir.write("part.c", C_LIBRARY);
    dir.write("program.c", source(C_PROGRAM, function));
    dir.write("exports", "V1 { global: in_library; local: *; };");
    let lto = if lto == "no-lto" { String::new() } else { format!("-flto={lto}") };
    let code = if form == "no-pie" { "-fno-pie" } else { "-fPIE" };
    let compile = |file, code| {
        (
            driver,
            format!("-O2 {lto} {code} -ffunction-sections -fdata-sections -x{language} -c {file}"),
        )
    };
    let link = format!("-O2 {lto} -fuse-ld={linker} {strict}");
    let exports = if strict.is_empty() { "" } else { "-Wl,--version-script=exports" };
    let library = match is_shared {
        true => (driver, format!("{link} {exports} -shared part.o -o libpart.so")),
        false => ("llvm-ar-22", "rc libpart.a part.o".into()),
    };
    let rest = match form {
        "dlopen" => String::new(),
        "shared" => "-L. -lpart".into(),
        _ => format!("-{form} -L. -lpart"),
    };
    let program = (driver, format!("{link} program.o {rest} -o program"));
    vec![
        compile("part.c", if is_shared { "-fPIC" } else { code }),
        compile("program.c", code),
        library,
        program,
    ]
}

/// Builds and runs, with each compiler call made by `compile`. The error is what was printed.
fn build_and_run(dir: &Scratch, cell: Cell, compile: impl Fn(&str) -> Cmd) -> Result<(), String> {
    let succeed = |command: Cmd| {
        let output = command.output();
        if output.status.success() {
            Ok(())
        } else {
            Err(format!("{command}: {}\n{}", output.status, output.stderr))
        }
    };
    for (tool, arguments) in prepare(dir, cell) {
        let command = if tool.contains("-ar-") { dir.cmd(tool) } else { compile(tool) };
        dir.write("arguments", Vec::from_iter(arguments.split_whitespace()).join("\n"));
        succeed(command.words(if cell[4] == "response-file" { "@arguments" } else { &arguments }))?;
    }
    succeed(
        dir.cmd("./program").env("LD_LIBRARY_PATH", ".").env("LLVM_PROFILE_FILE", "raw/%m.profraw"),
    )
}

fn calls(profile: &TextProfile) -> [Option<Vec<u64>>; 2] {
    ["in_program", "in_library"]
        .map(|name| profile.find(name).map(|record| record.counters.clone()))
}

fn stock_counts(cell: Cell) -> bool {
    let dir = Scratch::new();
    let compile = |tool: &str| {
        dir.cmd(tool).arg(if tool == "rustc" { "-Cprofile-generate" } else { "-fprofile-generate" })
    };
    build_and_run(&dir, cell, compile).is_ok()
        && dir.llvm("llvm-profdata", 22).words("merge raw -o p.profdata").output().status.success()
        && calls(&TextProfile::read(dir.join("p.profdata")))
            .iter()
            .flatten()
            .flatten()
            .filter(|&&count| count > 0)
            .count()
            == 2
}

fn check(cells: &[Cell]) {
    let (mut exact, mut faults) = (0, Vec::new());
    for &cell in cells {
        let dir = Scratch::new();
        let counted = build_and_run(&dir, cell, |tool| instrument(&dir).arg(tool))
            .map(|()| calls(&merge(&dir)));
        if counted == Ok([(); 2].map(|()| Some(vec![4 * CALLS]))) {
            exact += 1;
        } else if stock_counts(cell) {
            faults.push(format!(
                "{cell:?}: {}",
                counted.map_or_else(|error| error, |counts| format!("{counts:?}"))
            ));
        } else {
            println!("stock fails too: {cell:?}");
        }
    }
    println!("{exact} of {} are exact", cells.len());
    assert!(faults.is_empty() && exact > cells.len() * 3 / 4, "{}", faults.join("\n"));
}

fn all_cells() -> Vec<Cell> {
    let extend = |cells: Vec<Vec<&'static str>>, values: &&[&'static str]| {
        cells
            .iter()
            .flat_map(|cell| values.iter().map(|value| [cell, &[*value][..]].concat()))
            .collect()
    };
    DIMENSIONS
        .iter()
        .fold(vec![Vec::new()], extend)
        .into_iter()
        .map(|cell| cell.try_into().unwrap())
        .collect()
}

#[test]
fn each_pair_of_choices() {
    let pairs = |cell: &Cell| BTreeSet::from_iter(cell.iter().flat_map(|&a| cell.map(|b| (a, b))));
    let (all, mut chosen, mut covered) = (all_cells(), Vec::new(), BTreeSet::new());
    loop {
        let best = all.iter().max_by_key(|cell| pairs(cell).difference(&covered).count()).unwrap();
        if pairs(best).is_subset(&covered) {
            return check(&chosen);
        }
        covered.extend(pairs(best));
        chosen.push(*best);
    }
}

/// glibc warns of functions that the standard library names, unless they are collected as unused.
#[test]
fn rustc_keeps_the_users_gc_sections() {
    check(&[["rust", "gold", "static", "no-lto", "arguments", "strict"]]);
}

#[test]
#[ignore = "scripts/link-matrix runs it"]
fn all_in_c_and_cpp() {
    check(&Vec::from_iter(all_cells().into_iter().filter(|cell| cell[0] != "rust")));
}

#[test]
#[ignore = "scripts/link-matrix runs it"]
fn all_in_rust() {
    check(&Vec::from_iter(all_cells().into_iter().filter(|cell| cell[0] == "rust")));
}
