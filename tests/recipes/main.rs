//! What an optimized build does besides applying the profile. None of it may change a result.

mod allocator;
#[path = "../common/mod.rs"]
mod common;
mod cspgo_and_bolt;
mod fast_paths;
mod lto;
mod multiversioning;
mod random;
mod safeguards;
mod specialize;
mod standard_library;

use pgokit_testkit::{Cmd, Scratch, pgokit};

/// `step` is called once for each of 1000 rounds, from another file than its own.
fn project() -> Scratch {
    let dir = Scratch::new();
    dir.write(
        "step.c",
        "volatile int sink;\nint step(int n) { if (n % 8) return n / 3; return sink += n; }\n",
    );
    dir.write("main.c", "#include <stdio.h>\nint step(int);\nint main(int argc, char **argv) {\n  long sum = 0;\n  for (int n = 1000 * argc; n; n--) sum += step(n);\n  printf(\"%ld\\n\", sum);\n}\n");
    dir.write("Makefile", "CFLAGS = -O2 -Werror\nprogram: main.o libstep.a\n\t$(CC) $(LDFLAGS) -o $@ $^\nlibstep.a: step.o\n\tar rc $@ $^\n");
    dir
}

fn cargo_project(profile: &str) -> Scratch {
    let dir = Scratch::new();
    dir.write("Cargo.toml", format!("[package]\nname = 'program'\nversion = '0.1.0'\nedition = '2024'\n[workspace]\n[profile.release]\n{profile}"));
    dir.write("src/lib.rs", "pub fn step(n: u64) -> u64 { if n.is_multiple_of(8) { std::hint::black_box(n) } else { other(n) } }\n#[inline(never)]\nfn other(n: u64) -> u64 { std::hint::black_box(n / 3) }");
    dir.write("src/main.rs", "fn main() { println!(\"{}\", (0..1000 * std::env::args().count() as u64).map(program::step).sum::<u64>()) }");
    dir
}

fn optimize(dir: &Scratch, build: &str) -> Cmd {
    let train = "\"$PGOKIT_OUT\"/program";
    pgokit!(dir).args([
        "optimize",
        "--passes",
        "own",
        "--min-applied",
        "100",
        "--build",
        build,
        "--train",
        train,
    ])
}

fn symbols(dir: &Scratch, file: &str) -> String {
    dir.cmd("nm").args(["-C", file]).run().stdout
}

/// Only LTO can inline `step`.
fn calls_step(dir: &Scratch, program: &str) -> bool {
    let code = dir.cmd("objdump").args(["-dC", program]).run().stdout;
    code.lines().any(|line| line.ends_with("step>") && line.contains("call"))
}
