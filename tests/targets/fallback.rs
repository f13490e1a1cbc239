//! Targets that have no runtime of ours.

use pgokit_testkit::{Scratch, pgokit};

#[test]
fn the_compilers_passes_count_where_it_has_a_runtime_and_that_is_said() {
    let dir = Scratch::new();
    dir.write("a.c", "int f(int n) { return n > 3 ? n / 3 : 1; }");
    let counts = |options: &str, target: &str, remark: &str| {
        let call = pgokit!(dir)
            .words(&format!("instrument {options} -- clang-22 -O2 {target} -S a.c -o -"));
        call.run().stderr_has(remark).stdout.contains("__profc_f")
    };
    assert!(counts("", "-m32", "using clang-22's own passes for i386-"));
    assert!(!counts("--passes own", "-m32", "--passes is own"));
    assert!(!counts("", "--target=riscv64-linux-gnu", "nor the compiler has a profile runtime"));
    assert!(!counts("", "--target=bpf", "bpf was left as it is"));
    pgokit!(dir).words("runtime-path --target riscv64-linux-gnu").fails().stderr_has("no runtime");
}
