//! Profiles from timer samples: recording, importing and applying them.
//!
//! Samples are random, so the programs have branches and calls that are far from even.

mod apply;
#[path = "../common/mod.rs"]
mod common;
mod import;
#[path = "../profdata/random.rs"]
#[allow(dead_code)]
mod random;
mod record;

use pgokit_testkit::{Output, Scratch, pgokit};

const CLANG: &str = "clang-22 -O2 -g -fdebug-info-for-profiling";

/// Builds `app` from one of the programs.
fn built(source: &str, compile: &str) -> Scratch {
    let dir = Scratch::new();
    common::stage(&dir, format!("tests/samples/programs/{source}"));
    dir.sh(&format!("{compile} {source} -o app")).run();
    dir
}

/// Samples some tenths of a second of `app` into `p.profdata`.
fn record(dir: &Scratch) -> Output {
    pgokit!(dir).words("record --rate 20000 -o p.profdata -- ./app 60").run()
}

/// The profile as LLVM reads it.
fn as_text(dir: &Scratch) -> String {
    dir.llvm("llvm-profdata", 22).words("merge --sample --text p.profdata").run().stdout
}

/// The sum of the function's counts, or zero.
fn total_of(profile: &str, function: &str) -> u64 {
    let total = |line: &str| {
        line.strip_prefix(function)?.strip_prefix(':')?.split(':').next()?.parse().ok()
    };
    profile.lines().find_map(total).unwrap_or(0)
}

/// The IR of the function whose symbol contains `name`, with each `!prof` node written in its place.
fn annotated(ir: &str, name: &str) -> String {
    let body = ir.split("\ndefine ").skip(1).find(|it| it.lines().next().unwrap().contains(name));
    let with_node = |line: &str| {
        let Some((_, rest)) = line.split_once("!prof ") else { return format!("{line}\n") };
        let key = format!("{} = ", rest.split([' ', ',']).next().unwrap());
        format!("{line} {}\n", ir.lines().find_map(|it| it.strip_prefix(&key)).unwrap())
    };
    body.unwrap().split("\n}").next().unwrap().lines().map(with_node).collect()
}

/// The probability of each conditional branch's first successor.
fn probabilities(function: &str) -> Vec<f64> {
    let of_line = |line: &str| {
        let weights = line.split_once("\"branch_weights\", i32 ")?.1.trim_end_matches('}');
        let (yes, no) = weights.split_once(", i32 ")?;
        let [yes, no] = [yes, no].map(|it| f64::from(it.parse::<i64>().unwrap() as u32));
        Some(yes / (yes + no))
    };
    function.lines().filter_map(of_line).collect()
}

/// Applies `p.profdata` to `work.c`, checks what it must say about that, and returns the summary.
#[track_caller]
fn assert_guides_work(dir: &Scratch) -> serde_json::Value {
    let compile = "clang-22 -O2 -Werror -S -emit-llvm work.c";
    let summary = common::profile_use(dir, "--json --tuning none --min-applied 85")
        .words(compile)
        .run()
        .json();
    let step = annotated(&dir.read("work.ll"), "@step(");
    let all = probabilities(&step);
    // Both are seldom true. The second never is, but that must not make it impossible.
    assert!([all[0], all[all.len() - 1]].iter().all(|it| (1e-9..0.2).contains(it)), "{step}");
    let never = annotated(&dir.read("work.ll"), "@never(");
    assert!(!never.contains("function_entry_count"), "{never}");
    summary
}
