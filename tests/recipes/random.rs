//! Random programs print the checksum that they print without any of our work.

use pgokit_testkit::{Scratch, pgokit};

/// csmith's programs make no library calls of varying size, so this feeds their values into some.
const CALLS: &str = r#"
#include <csmith.h>
static void stir(uint64_t value, char *name, int flag) {
  static char a[160], b[160];
  for (int round = 0; round < 300; round++, value = value * 6364136223846793005u + 1) {
    size_t size = LEAST + (value >> 40) % (round % 8 ? LEAST + 3 : 70), at = (value >> 20) % 20;
    memset(a + at, value >> 56, size), memmove(a + size % 7, a + at, size), memcpy(b + at % 3, a + 5, size);
    transparent_crc((memcmp(a + at, b, size) > 0) + 2 * !memcmp(a + 5, b, size) + 4 * (strcmp(a, b) < 0), name, flag);
  }
}
#define transparent_crc stir
"#;

fn check(seeds: std::ops::Range<u32>) {
    let mut compared = 0;
    for seed in seeds.clone() {
        let dir = Scratch::new();
        dir.write("calls.h", CALLS);
        dir.sh(&format!("csmith --seed {seed} --max-funcs 4 --max-array-dim 2 >random.c")).run();
        let build = format!(
            "clang-22 -O2 -w -I/usr/include/csmith -DLEAST={} -include calls.h random.c",
            1 << (seed % 5)
        );
        // Some never end.
        let plain = dir.sh(&format!("{build} && timeout 2 ./a.out")).output();
        if plain.status.success() {
            let tuning =
                ["lto,specialize", "specialize,fast-paths,second-round,ext-tsp"][seed as usize % 2];
            pgokit!(dir)
                .args([
                    "optimize",
                    "--build",
                    &build,
                    "--train",
                    "./a.out",
                    "--tuning",
                    tuning,
                    "--cpu-clones",
                ])
                .run();
            assert_eq!(dir.cmd("./a.out").run().stdout, plain.stdout, "seed {seed}");
            compared += 1;
        }
    }
    assert!(compared > seeds.len() / 2);
}

#[test]
fn a_few() {
    check(1..7);
}

#[test]
#[ignore = "takes minutes"]
fn many() {
    check(7..207);
}
