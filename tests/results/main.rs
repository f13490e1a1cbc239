//! What `optimize` leaves is checked, fit to ship, and can be built again from its profile.

mod bolt;
mod checks;
mod package;
mod reproducible;
mod shipping;
mod users_files;

use pgokit_testkit::{Cmd, Scratch, pgokit};

/// `step` is in a file of its own, and calls a static function.
const STEP: &str = "__attribute__((noinline)) static int rare(int n) { return n / 7; }
int step(int n) { return n % 1000 ? n & 3 : rare(n); }
";
const MAIN: &str = r#"#include <stdio.h>
int step(int);
int main(int argc, char **argv) {
  int sum = 0;
  for (int n = 200000 * argc; n; n--) sum += step(n);
  printf("%d\n", sum);
}
"#;
const SUM: &str = "3171342\n";
const BUILD: &str = "cc -O2 -c step.c main.c && cc step.o main.o -o app";

fn project() -> Scratch {
    let dir = Scratch::new();
    dir.write("step.c", STEP);
    dir.write("main.c", MAIN);
    dir
}

fn cargo_project(profile: &str) -> Scratch {
    let dir = Scratch::new();
    let package = "[package]\nname = 'my-app'\nversion = '1.0.0'\nedition = '2021'\n[workspace]";
    dir.write("Cargo.toml", format!("{package}\n[profile.release]\n{profile}"));
    dir.write(
        "src/main.rs",
        r#"#[inline(never)] fn step(n: u32) -> u32 { if n % 1000 > 0 { n & 3 } else { std::hint::black_box(n) / 7 } }
        fn main() { println!("{}", (1..=std::hint::black_box(200000)).map(step).sum::<u32>()); }"#,
    );
    dir
}

/// With the settings of the folder's `pgokit.toml`.
fn optimize_as_set(dir: &Scratch) -> Cmd {
    pgokit!(dir).words("optimize --passes own").env("CC", "clang-22")
}

fn optimize(dir: &Scratch, build: &str) -> Cmd {
    optimize_as_set(dir).args(["--build", build, "--train", "./app"])
}

fn is_optimized(dir: &Scratch, file: &str) -> bool {
    sections(dir, file).contains("pgokit.applied")
}

fn sections(dir: &Scratch, file: &str) -> String {
    dir.cmd("readelf").args(["-SW", file]).run().stdout
}
