//! Function multiversioning is added only on request, and suggested where it would pay.

use crate::{optimize, symbols};
use pgokit_testkit::Scratch;

const BUILD: &str = "cc -O2 program.c -o program";

#[test]
fn clones_give_the_same_numbers_on_an_old_cpu_and_on_a_new_one() {
    let dir = Scratch::new();
    dir.write("program.c", r#"
        #include <stdio.h>
        double a[999], b[999];
        __attribute__((noinline)) void mix(double by) { for (int i = 0; i < 999; i++) a[i] = a[i] * by + b[i] / 3; }
        int main(void) {
          for (int i = 0; i < 999; i++) b[i] = 1.0 / (i + 7);
          for (int round = 0; round < 300; round++) mix(0.99 + round * 1e-5);
          for (int i = 0; i < 999; i++) printf("%a\n", a[i]);
        }"#);
    optimize(&dir, BUILD).run().stdout_has("try:       --cpu-clones");
    let expected = dir.cmd("./program").run().stdout;
    optimize(&dir, BUILD).arg("--cpu-clones").run();
    assert!(symbols(&dir, "program").contains("mix.avx2"));
    for (cpu, is_new) in [("Nehalem", false), ("Haswell", true)] {
        let run = dir
            .cmd("qemu-x86_64")
            .args(["-cpu", cpu, "-d", "in_asm", "-D", "code", "./program"])
            .run();
        assert_eq!((&run.stdout, dir.read("code").contains("IN: mix.avx2")), (&expected, is_new));
    }
}

#[test]
fn only_code_that_a_newer_cpu_runs_better_is_cloned() {
    let dir = Scratch::new();
    dir.write("program.c", r#"
        int a[999], b[999];
        volatile int seen;
        __attribute__((noinline)) void multiplies(void) { for (int i = 0; i < 999; i++) a[i] = a[i] * b[i] + i; }
        __attribute__((noinline)) void branches(void) { for (int i = 0; i < 999; i++) if (a[i] % 2) seen = i; }
        int main(void) { for (int round = 0; round < 300; round++) b[round] = round, multiplies(), branches(); }"#);
    optimize(&dir, BUILD).arg("--cpu-clones").run();
    let symbols = symbols(&dir, "program");
    assert!(symbols.contains("multiplies.avx2") && !symbols.contains("branches.avx2"), "{symbols}");
}
