//! However a program ends, what it counted stays.

use crate::common::counts;
use crate::{built, take_steps};
use rstest::rstest;

#[rstest]
#[case("")]
#[case("-static")]
#[case("-static-pie")]
#[case("-fno-pie -no-pie -fuse-ld=gold")]
#[case("-flto -fuse-ld=lld-22 -Wl,--gc-sections")]
fn every_ending_keeps_edges_and_values(#[case] flags: &str) {
    let dir = built("endings.c", flags);
    for (ending, steps) in [
        ("return", 1010),
        ("chdir", 1010),
        ("_exit", 1000),
        ("quick_exit", 1000),
        ("abort", 1000),
        ("exec", 1000),
        ("exec-self", 2000),
        ("term", 1000),
        ("kill", 1000),
        ("segfault", 1000),
    ] {
        let output =
            dir.cmd("./program").arg(ending).env("LLVM_PROFILE_FILE", "raw/%m.profraw").output();
        assert_eq!((take_steps(&dir), output.stderr.as_str()), (steps, ""), "{ending} {flags}");
    }
}

#[test]
fn no_signal_handler_is_installed() {
    built("endings.c", "").cmd("./program").arg("handlers").run();
}

#[rstest]
#[case("endings.c", "exit-in-loop")]
#[case("endings.c", "jump-from-loop")]
#[case("throw.cpp", "")]
fn a_loop_that_is_left_from_a_call_keeps_its_counts(#[case] source: &str, #[case] ending: &str) {
    let dir = built(source, "");
    dir.cmd("./program").arg(ending).run();
    let hottest = *counts(&dir).function("loop").counters.iter().max().unwrap();
    assert!((999..=1000).contains(&hottest), "{ending}: {hottest}");
}
