//! File names, and files that are old, damaged or cannot be written.

use crate::common::{counts, remarks};
use crate::{build_in, built, steps_in, take_steps};
use pgokit_testkit::Scratch;
use rstest::rstest;

fn run(dir: &Scratch, pattern: &str) -> pgokit_testkit::Output {
    dir.cmd("./program").arg("return").env("LLVM_PROFILE_FILE", pattern).run()
}

#[test]
fn patterns_are_expanded_and_runs_add_up() {
    let dir = built("endings.c", "");
    let host = dir.cmd("uname").arg("-n").run().stdout;
    let process = dir
        .sh("echo $$; exec ./program return")
        .env("TMPDIR", dir.join("raw"))
        .env("LLVM_PROFILE_FILE", "%t/a b/%h-%p%c-%%.profraw")
        .run();
    assert_eq!(
        dir.files(".profraw"),
        [dir.join(format!("raw/a b/{}-{}-%.profraw", host.trim(), process.stdout.trim()))]
    );
    assert_eq!(take_steps(&dir), 1010);
    for (pattern, most_files) in
        [("raw/%m.profraw", 1), ("raw/%3m.profraw", 3), ("raw/plain.profraw", 1), ("", 1)]
    {
        (0..8).for_each(|_| drop(run(&dir, pattern)));
        assert!(dir.files(".profraw").len() <= most_files);
        assert_eq!(take_steps(&dir), 8080, "{pattern}");
    }
    assert_eq!(run(&dir, "/dev/null").stderr, "");
}

#[test]
fn an_older_build_neither_swallows_runs_nor_adds_to_them() {
    let dir = built("endings.c", "");
    run(&dir, "raw/one.profraw");
    build_in(&dir, "processes.c", "-o other");
    dir.cmd("./other").words("work 5").env("LLVM_PROFILE_FILE", "raw/one.profraw").run();
    assert_eq!(steps_in(&counts(&dir)), 5);
    run(&dir, "raw/one.profraw");
    build_in(&dir, "endings.c", "-O1 -o program");
    run(&dir, "raw/one.profraw");
    assert_eq!(take_steps(&dir), 1010);
}

#[test]
fn a_damaged_file_is_dropped_with_one_line() {
    let dir = built("endings.c", "");
    run(&dir, "raw/%m.profraw");
    let file = dir.files(".profraw").remove(0);
    let whole = dir.bytes(&file);
    let flipped =
        |offset: usize| [&whole[..offset], &[!whole[offset]], &whole[offset + 1..]].concat();
    // The magic, the segment's cover, its header, a function's record, the names.
    let names = whole.iter().rposition(|&byte| byte != 0).unwrap() / 4096 * 4096;
    let mut damages =
        [0, 4096 + 24, 4096 + 256 + 24, 4096 + 256 + 128 + 64, names].map(flipped).to_vec();
    damages.extend([whole[..whole.len() - 100].to_vec(), b"not a profile".to_vec()]);
    for (index, damaged) in damages.iter().enumerate() {
        dir.write(&file, damaged);
        assert_eq!(remarks(&run(&dir, "raw/%m.profraw")).len(), 1, "{index}");
        assert_eq!(take_steps(&dir), 1010, "{index}");
    }
    for (tail, lines) in [(&[0; 5000][..], 0), (b"trailing junk", 1)] {
        dir.write(&file, [&whole, tail].concat());
        assert_eq!(remarks(&run(&dir, "raw/%m.profraw")).len(), lines);
        assert_eq!(take_steps(&dir), 2020);
    }
}

#[rstest]
#[case("LLVM_PROFILE_FILE=file/%m.profraw")]
#[case("LLVM_PROFILE_FILE=/proc/a/b")]
#[case("ulimit -f 9;")]
#[case("ulimit -f 0;")]
fn a_file_that_cannot_be_written_costs_one_line_and_nothing_else(#[case] line: &str) {
    let dir = built("endings.c", "");
    dir.write("file", "");
    let output =
        dir.sh(&format!("{line} ./program status")).output().stderr_has("cannot write the profile");
    assert_eq!((output.status.code(), output.stderr.lines().count()), (Some(7), 1), "{output}");
    assert!(dir.files(".profraw").is_empty());
}

#[rstest]
fn planted_links_are_not_followed(#[values("ln -sf \"$PWD/victim\"", "ln -f victim")] link: &str) {
    let dir = built("endings.c", "");
    run(&dir, "raw/%m.profraw");
    let name = dir.files(".profraw").remove(0);
    dir.write("victim", "precious");
    dir.sh(&format!("mkdir -p raw; {link} {}", name.display())).run();
    run(&dir, "raw/%m.profraw");
    dir.sh("find raw -type l -delete").run();
    assert_eq!((take_steps(&dir), dir.read("victim").as_str()), (1010, "precious"));
    dir.sh("ln -s absent plain.profraw").run();
    run(&dir, "plain.profraw").stderr_has("symbolic link");
    assert!(!dir.join("absent").exists());
}

#[test]
fn a_file_that_was_deleted_under_the_program_is_written_again() {
    let dir = built("endings.c", "");
    dir.sh("./program return; ./program delete").run();
    assert_eq!(take_steps(&dir), 1010);
}
