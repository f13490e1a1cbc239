//! Random programs print the checksum that they print without any of our work.

use pgokit_testkit::{Scratch, pgokit};
use std::collections::BTreeSet;

/// csmith's programs have no hot library calls, early returns or bit operations. So this feeds their
/// values into some.
const STIR: &str = r#"
#include <stdint.h>
#include <string.h>
static char a[160], b[160];
static volatile int rare;
__attribute__((noinline)) void note(int *place) { *place += rare++; }
int mostly_quick(uint64_t value) {
  if (value >> 60) return value & 7;
  /* No function that calls itself is inlined. */
  int kept = mostly_quick(~value);
  for (int again = 0; again < 3 + rare % 2; again++) note(&kept), kept ^= value >> again, note(&kept);
  return kept + (value >> 9);
}
uint64_t stir(uint64_t value) {
  uint64_t sum = 0;
  for (int round = 0; round < 300; round++, value = value * 6364136223846793005u + 1) {
    size_t size = LEAST + (value >> 40) % (round % 8 ? LEAST + 3 : 70), at = (value >> 20) % 20;
    memset(a + at, value >> 56, size), memmove(a + size % 7, a + at, size), memcpy(b + at % 3, a + 5, size);
    sum = sum * 9 + (memcmp(a + at, b, size) > 0) + 2 * !memcmp(a + 5, b, size) + 4 * (strcmp(a, b) < 0);
    sum += mostly_quick(value) + __builtin_popcountll(value);
  }
  return sum;
}
"#;

const HEADER: &str = r#"
#include <csmith.h>
uint64_t stir(uint64_t);
#define transparent_crc(value, name, flag) transparent_crc(stir(value), name, flag)
"#;

/// The first is the default recipe.
const OPTIONS: [&str; 3] = [
    "",
    "--tuning full-lto,specialize,fast-paths,second-round --cpu-clones",
    "--tuning specialize,fast-paths,second-round,ext-tsp --cpu-clones",
];

/// What the log says when each transform changes some code.
const TRANSFORMS: [&str; 5] =
    [" imports ", " is inlined for ", " gets a fast path ", " gets an AVX2 version", " (CSPGO): "];

/// Deals the functions of csmith's one file out to two, so that there are calls between modules.
fn split(program: &str) -> [String; 2] {
    let (types, rest) = program.split_once("/* --- GLOBAL VARIABLES --- */").unwrap();
    let rest = rest.replace("\nstatic ", "\n");
    let (variables, rest) = rest.split_once("/* --- FORWARD DECLARATIONS --- */").unwrap();
    let (prototypes, functions) = rest.split_once("/* --- FUNCTIONS --- */").unwrap();
    let declarations = variables.lines().filter_map(|line| line.split_once(" = "));
    let declarations = String::from_iter(declarations.map(|(it, _)| format!("extern {it};\n")));
    let mut files = [variables, &declarations].map(|own| format!("{types}{own}{prototypes}"));
    for (number, function) in functions.split("\n/* ----------").enumerate().skip(1) {
        files[number % 2] += &format!("\n/* {function}");
    }
    files
}

fn check(seeds: std::ops::Range<usize>) {
    let (mut compared, mut fired) = (0, BTreeSet::new());
    for seed in seeds.clone() {
        let dir = Scratch::new();
        let options = "--max-funcs 6 --max-array-dim 2";
        let [one, two] =
            split(&dir.cmd("csmith").words(&format!("--seed {seed} {options}")).run().stdout);
        for (name, text) in [("one.c", &*one), ("two.c", &*two), ("stir.c", STIR), ("it.h", HEADER)]
        {
            dir.write(name, text);
        }
        let least = 1 << (seed % 5);
        let build =
            format!("clang-22 -O2 -w -I/usr/include/csmith -DLEAST={least} -include it.h *.c");
        // Some never end. Optimization may delete such a loop, which a build with counters keeps.
        dir.sh(&format!("{build} -O0")).run();
        let plain = dir.sh("timeout 2 ./a.out").output();
        if !plain.status.success() {
            continue;
        }
        let optimize =
            pgokit!(dir).words("optimize --passes own --min-applied 100 --train ./a.out");
        let optimize = optimize.args(["--build", &build]).words(OPTIONS[seed % OPTIONS.len()]);
        optimize.env("PGOKIT_LOG", dir.join(".log")).run().stderr_lacks("without");
        assert_eq!(dir.cmd("./a.out").run().stdout, plain.stdout, "seed {seed}");
        let log = dir.read(".log");
        fired.extend(TRANSFORMS.into_iter().filter(|line| log.contains(line)));
        compared += 1;
    }
    assert!(compared > seeds.len() / 2);
    assert_eq!(fired, BTreeSet::from(TRANSFORMS));
}

#[test]
fn a_few() {
    check(1..7);
}

#[test]
#[ignore = "takes minutes; scripts/compiler-matrix runs it"]
fn many() {
    check(7..207);
}
