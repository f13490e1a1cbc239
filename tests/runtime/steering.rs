//! The less common functions of LLVM's interface answer and count as they do in its own runtime.

use crate::common::tidied;
use crate::{build_in, built, take_steps};
use pgokit_testkit::{Scratch, TextProfile};

/// What the runs print, the files that hold counts, and the count of `step`.
fn outcome(dir: &Scratch, program: &str, runs: &[&str]) -> (String, Vec<String>, u64) {
    dir.sh("rm -rf raw; mkdir raw").run();
    let run = |arguments: &&str| {
        dir.cmd(program).words(arguments).env("LLVM_PROFILE_FILE", "raw/a.profraw").run().stdout
    };
    let (printed, mut files, mut steps) = (runs.iter().map(run).collect(), Vec::new(), 0);
    for file in dir.files(".profraw").into_iter().filter(|file| !dir.bytes(file).is_empty()) {
        let count = tidied(TextProfile::read(&file)).function("step").counters[0];
        files.extend((count > 0).then(|| file.display().to_string()));
        steps += count;
    }
    (printed, files, steps)
}

#[test]
fn answers_and_counts_are_stocks() {
    let dir = Scratch::new();
    let automatic: &[(&[&str], u64)] = &[
        (&["5 names continuous format"], 5),
        (&["5 raw/b.profraw names setenv initialize 2"], 7),
        (&["5 setenv initialize names 2"], 7),
        (&["5 write 2 raw/b.profraw 1"], 13),
        (&["5 merge 1"], 11),
        (&["5 stream 2"], 7),
        (&["5 stream 2", "10 merging-stream 20"], 37),
    ];
    let manual: &[(&[&str], u64)] = &[
        (&["5"], 0),
        (&["5 initialize 2 write 100"], 7),
        (&["5 initialize at-exit 2"], 7),
        (&["5 raw/b.profraw write 2 write"], 7),
        (&["5 raw/b.profraw write 2 raw/c.profraw write"], 12),
    ];
    for (flags, cases) in [("", automatic), ("-DOWN", manual)] {
        build_in(&dir, "steering.c", &format!("{flags} -o program"));
        dir.sh(&format!("clang-22 -O2 -fprofile-generate {flags} steering.c -o stock")).run();
        for &(runs, steps) in cases {
            let (ours, stocks) = (outcome(&dir, "./program", runs), outcome(&dir, "./stock", runs));
            assert_eq!((&ours.0, &ours.1, ours.2), (&stocks.0, &stocks.1, steps), "{runs:?}");
        }
    }
}

#[test]
fn a_whole_raw_file_can_be_merged_with_its_values() {
    let dir = built("steering.c", "");
    dir.sh("LLVM_PROFILE_FILE=earlier ./program 30").run();
    dir.cmd("./program").words("4 merge-file").run().stdout_has("0");
    assert_eq!(take_steps(&dir), 34);
}

#[test]
fn the_pattern_sets_the_mode_and_the_program_that_of_folders() {
    let dir = built("steering.c", "");
    let run = dir.cmd("./program").words("continuous mode").env("LLVM_PROFILE_FILE", "%c.profraw");
    assert_eq!(run.run().stdout, "1\n40731\n");
}

#[test]
fn in_continuous_mode_a_merging_stream_keeps_counts_through_a_kill() {
    let dir = built("steering.c", "");
    dir.sh("mkdir raw && touch raw/stream.profraw").run();
    for _ in 0..2 {
        let run = dir.cmd("./program").words("5 merging-stream 2 kill");
        assert_eq!(run.env("LLVM_PROFILE_FILE", "%cfirst").output().stderr, "");
    }
    let count = |file| tidied(TextProfile::read(dir.join(file))).function("step").counters[0];
    assert_eq!(["first", "raw/stream.profraw"].map(count), [0, 14]);
}
