//! However a program ends, what it counted stays.

use crate::common::counts;
use crate::{built, take_steps};
use pgokit_testkit::TextProfile;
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

#[rstest]
fn a_kill_in_a_loop_loses_at_most_65536_iterations(
    #[values("-O2", "-O3 -march=x86-64-v2", "-O2 -flto=thin -fuse-ld=lld-22")] flags: &str,
) {
    let dir = built("loops.c", flags);
    for name in ["up", "down", "constant", "uncounted", "nest", "walk"] {
        assert_eq!(dir.cmd("./program").args([name, "2999999999997"]).output().status.code(), None);
        let done = std::fs::read(dir.join("progress")).unwrap();
        let done = u64::from_le_bytes(done.try_into().unwrap());
        let counted = *counts(&dir).function(name).counters.iter().max().unwrap();
        assert!(done > 1 << 20 && done.abs_diff(counted) <= 1 << 16, "{name}: {counted} of {done}");
    }
}

#[rstest]
fn strip_mined_loops_compute_and_count_as_stocks_do(
    #[values("-O1", "-O2", "-O3", "-O2 -flto=thin -fuse-ld=lld-22")] flags: &str,
) {
    let dir = built("strips.c", flags);
    dir.llvm("clang", 22).words(&format!("{flags} -fprofile-generate=stock strips.c")).run();
    assert_eq!(dir.cmd("./program").run().stdout, dir.cmd("./a.out").run().stdout);
    let [ours, stocks] = [counts(&dir), TextProfile::read(dir.join("stock"))].map(|profile| {
        Vec::from_iter(profile.records.into_iter().map(|it| (it.name, it.counters)))
    });
    assert_eq!(ours, stocks);
}
