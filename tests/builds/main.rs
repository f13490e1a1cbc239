//! Whole builds through pgokit, with the real build tools.

mod caches;
mod calls;
mod cargo;
mod cargo_settings;
#[path = "../common/mod.rs"]
mod common;
mod distcc;
mod full_paths;
mod incremental;
mod install;
mod leftovers;
mod link_matrix;
mod other_tools;
mod plugin_loading;
mod recovery;
mod rust_matrix;
mod sealed;
mod systems;
mod the_loop;

use pgokit_testkit::{Cmd, Scratch, pgokit};

/// A library and a program that prints a number.
fn project() -> Scratch {
    let dir = Scratch::new();
    dir.write("steps.c", "static int next(int n) { return n % 2 ? 3 * n + 1 : n / 2; }\nint steps(int n) { int count = 0; for (; n > 1; count++) n = next(n); return count; }\n");
    dir.write("main.c", "#include <stdio.h>\n#include <stdlib.h>\nint steps(int);\nint main(int argc, char **argv) {\n  long sum = 0;\n  for (int n = argc > 1 ? atoi(argv[1]) : 9; n; n--) sum += steps(n);\n  printf(\"%ld\\n\", sum);\n}\n");
    dir.write("Makefile", "CFLAGS = -O2 -Wall -Werror\nprogram: main.o steps.o\n\t$(CC) -o $@ $^\nclean:\n\trm -f program *.o\n");
    dir
}

fn optimize(dir: &Scratch, build: &str, train: &str) -> Cmd {
    pgokit!(dir).args(["optimize", "--build", build, "--train", train])
}

fn wait_for(dir: &Scratch, file: &str) {
    wait_until(6000, || dir.join(file).exists());
}

fn wait_until(attempts: u32, is_ready: impl Fn() -> bool) {
    assert!((0..attempts).any(|_| is_ready() || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        false
    }));
}

fn has_section(dir: &Scratch, file: &str, section: &str) -> bool {
    dir.cmd("readelf").args(["-SW", file]).run().stdout.contains(section)
}

/// The loop ran with our passes, applied all counts, and left the optimized program in place.
#[track_caller]
fn assert_optimized(dir: &Scratch, command: Cmd, program: &str) -> serde_json::Value {
    let report = command.arg("--json").run().json();
    assert_eq!(report["summary"]["exact_percent"], 100.0, "{report}");
    assert!(
        has_section(dir, program, ".pgokit.applied") && !has_section(dir, program, "__llvm_prf")
    );
    report
}

fn entries(dir: &Scratch, function: &str) -> u64 {
    *pgokit_testkit::TextProfile::read(dir.join("pgokit.profdata"))
        .function(function)
        .counters
        .iter()
        .max()
        .unwrap()
}
