//! `pgokit compare` and `optimize --measure`: verdicts, and what they rest on.
//!
//! No test here depends on how fast the machine is. Verdicts come from printed figures, from
//! instruction counts, or from differences of many times over.

mod compare;
mod own_builds;
mod reports;
mod schedules;
mod servers;
mod stripping;

use pgokit_testkit::{Cmd, Scratch, pgokit};

/// Loops as often as its argument says.
const APP: &str = r#"
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) unsigned work(unsigned count) {
  unsigned hash = 1;
  for (unsigned i = 0; i < count; i++) {
    if (i % 64 == 0) fflush(stdout), hash = hash * 31 + i;
    else hash ^= hash >> 3;
  }
  return hash;
}
int main(int argc, char **argv) {
  if (argc < 9) printf("%u\n", work(argc > 1 ? atoi(argv[1]) : 100000));
  else perror("usage"), abort();
  return 0;
}
"#;

fn project() -> Scratch {
    let dir = Scratch::new();
    dir.write("app.c", APP);
    dir
}

fn compare(dir: &Scratch, options: &str, first: &str, second: &str) -> Cmd {
    pgokit!(dir).arg("compare").words(options).args([first, second])
}

fn optimize(dir: &Scratch, build: &str, train: &str) -> Cmd {
    pgokit!(dir).args(["optimize", "--build", build, "--train", train])
}

fn measure(dir: &Scratch, build: &str, train: &str, measure: &str) -> Cmd {
    optimize(dir, build, train).args(["--runs", "8", "--measure", measure])
}

/// A shell test that succeeds on a program that was built with the profile.
fn is_optimized(program: &str) -> String {
    format!("grep -q pgokit.applied {program}")
}
