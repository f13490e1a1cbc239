//! `profdata rename`, on text profiles. `tests/targets` has it between real builds.

use pgokit_testkit::{Scratch, TextProfile, profdata};
use rstest::rstest;

/// A name, a CFG hash and counters.
type Function<'a> = (&'a str, u64, &'a [u64]);

fn text(functions: &[Function]) -> String {
    let record = |(name, hash, counters): &Function| {
        let lines = String::from_iter(counters.iter().map(|count| format!("{count}\n")));
        format!("{name}\n{hash}\n{}\n{lines}\n", counters.len())
    };
    format!(":ir\n{}", String::from_iter(functions.iter().map(record)))
}

fn rename(old: &[Function], new: &[Function]) -> (Scratch, pgokit_testkit::Cmd) {
    let dir = Scratch::new();
    dir.write("old", text(old));
    dir.write("new", text(new));
    let command = profdata!(dir).words("rename old --like new -o out");
    (dir, command)
}

const A: &str = "_ZN3app4sort17h000000000000000aE";
const B: &str = "_ZN3app4sort17h000000000000000bE";
const C: &str = "_ZN3app4sort17h000000000000000cE";

#[rstest]
#[case::windows_path(
    &[("src/a.c;f", 1, &[9, 1][..]), ("lib/a.c;f", 1, &[5, 5])],
    (r"C:\ci\src\a.c;f", 1, &[0, 0][..]),
    Some(vec![9, 1])
)]
#[case::another_files_function(&[("a.c;f", 1, &[9, 1][..])], ("b.c;f", 1, &[0, 0][..]), None)]
#[case::other_control_flow(&[("f", 1, &[9, 1][..])], ("f", 2, &[0, 0][..]), None)]
#[case::cxx_abi(&[("_Z1fm", 1, &[9, 1][..])], ("?f@@YAX_K@Z", 1, &[0, 0][..]), Some(vec![9, 1]))]
#[case::alike_instances(&[(A, 1, &[90, 10][..]), (B, 1, &[9, 1])], (C, 1, &[0, 0][..]), Some(vec![99, 11]))]
#[case::told_apart(&[(A, 1, &[90, 10][..]), (B, 1, &[10, 90])], (C, 1, &[0, 2][..]), Some(vec![10, 90]))]
#[case::not_told_apart(&[(A, 1, &[90, 10][..]), (B, 1, &[10, 90])], (C, 1, &[0, 0][..]), None)]
fn a_function_gets_the_counts_that_are_its_own(
    #[case] old: &[Function],
    #[case] new: Function,
    #[case] expected: Option<Vec<u64>>,
) {
    let main: Function = ("main", 7, &[1]);
    let (dir, command) = rename(&[old, &[main]].concat(), &[new, main]);
    command.run();
    let renamed = TextProfile::read(dir.join("out"));
    let record = renamed.records.iter().find(|record| record.name == new.0);
    assert_eq!(record.map(|record| record.counters.clone()), expected);
}

#[test]
fn a_poor_fit_is_a_warning() {
    let (_dir, command) =
        rename(&[("f", 1, &[3]), ("g", 1, &[1])], &[("f", 2, &[0]), ("g", 1, &[0])]);
    command.run().stderr_has("warning: only 25.0% of the counts fit");
}

#[test]
fn another_programs_profile_is_an_error() {
    let (dir, command) = rename(&[("f", 1, &[3])], &[("g", 1, &[1])]);
    command.fails().stderr_has("none of its counts fit");
    assert!(!dir.join("out").exists());
}
