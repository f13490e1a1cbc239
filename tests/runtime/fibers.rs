//! A fiber counts for whichever thread runs it.

use crate::common::{counts, stage};
use crate::segments;
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

/// The threads run no other instrumented code, so each has a segment only if its fiber has noticed the move.
#[rstest]
#[case::before_a_branch("hop(); if (!sink) { TEST; TEST; }")]
#[case::through_a_pointer("pointer(); LOOP")]
#[case::inside_a_loop("for (int i = 0; i < 2000000; i++) { if (i == sink) hop(); TEST; }")]
#[case::on_one_path("if (!sink) hop(); else sink = 2; LOOP")]
#[case::before_a_switch(
    "hop(); switch (sink) { case 0: LOOP; case 1: TEST; case 2: TEST; case 5: TEST; }"
)]
#[case::before_a_local_call("hop(); loops()")]
#[case::in_a_callee("two_deep(); LOOP")]
#[case::in_an_inline_function("in_header(); LOOP")]
#[case::in_recursion("recurses(sink + 3); LOOP")]
#[case::before_an_exception("try { throws(); } catch (int) { LOOP; }")]
#[case::before_a_caught_exception("catches(); LOOP")]
#[case::before_a_jump("void *to[5]; if (!__builtin_setjmp(to)) jumps(to); LOOP")]
#[case::in_a_naked_function("naked(); LOOP")]
#[case::in_assembly("in_assembly(); LOOP")]
fn fibers_that_change_threads_are_exact(
    #[case] body: &str,
    #[values("-O2", "-O2 -fPIC", "-O0 -fPIC")] flags: &str,
) {
    let dir = Scratch::new();
    stage(&dir, "tests/runtime/programs/fibers.cpp");
    stage(&dir, "tests/runtime/programs/wander.cpp");
    dir.sh("clang++-22 -c fibers.cpp").run();
    let [atomic, ours] = ["atomic", "per-thread"].map(|counters| {
        let compile = format!("clang++-22 {flags} -mno-red-zone wander.cpp fibers.o");
        pgokit!(dir)
            .words(&format!("instrument --raw-dir raw --counters {counters} -- {compile}"))
            .arg(format!("-DBODY={body}"))
            .run();
        assert_eq!(dir.sh("rm -rf raw; exec ./a.out").output().stderr, "");
        counts(&dir)
    });
    assert!(ours.function("_Z6wanderv").counters.iter().any(|&count| count >= 3));
    assert_eq!((ours, segments(&dir)), (atomic, 4));
}
