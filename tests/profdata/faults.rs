//! Impossible counts, outputs that would destroy inputs, and options without effect.

use pgokit_profdata::{Format, Profile};
use pgokit_testkit::{Scratch, profdata, repository};
use rstest::rstest;

use crate::stock::{SAMPLE, merged, stock};

const HUGE: u64 = 3 << 62;

#[test]
fn an_impossible_count_costs_only_its_own_record() {
    let dir = Scratch::new();
    dir.write(
        "a.c",
        "volatile int sink; void (*volatile hook)(void);\nvoid work(void) { sink++; }\n\
         void call(void) { hook(); }\nvoid idle(void) {}\n\
         int main(void) { for (int i = 0; i < 12345; i++) work(); hook = idle; for (int i = 0; i < 777; i++) call(); }",
    );
    dir.sh("clang-22 -fprofile-generate a.c && ./a.out").env("LLVM_PROFILE_FILE", "good").run();
    let good = dir.bytes("good");
    let poisoned = |place: Option<usize>| {
        let mut words = good.as_chunks::<8>().0.to_vec();
        words[place.unwrap()] = HUGE.to_le_bytes();
        words.concat()
    };
    let holds = |count: u64| move |word: &[u8]| word == count.to_le_bytes();
    dir.write("counter", poisoned(good.chunks(8).position(holds(12345))));
    dir.write("value", poisoned(good.chunks(8).rposition(holds(777))));
    for (name, format) in [("text", Format::Text), ("indexed", Format::Indexed(12))] {
        Profile::read(dir.join("counter")).unwrap().write(dir.join(name), format).unwrap();
    }
    for (file, function) in
        [("counter", "work"), ("value", "call"), ("text", "work"), ("indexed", "work")]
    {
        let report =
            format!("warning: {file}: {function}: no run could have reached the count {HUGE}");
        for line in ["merge -o out", "show", "overlap good", "diff good"] {
            profdata!(dir).words(line).arg(file).run().stderr_has(&report);
        }
        stock(&dir, &format!("merge good --no-function=^{function}$ -o rest"));
        assert_eq!(merged(&dir, file), merged(&dir, "rest"));
        assert_eq!(merged(&dir, &format!("good {file} -j1")), merged(&dir, "good rest"));
    }

    dir.write("sampled", format!("f:9:1\n 1: 9\ng:9:1\n 1: h:1\n  1: {HUGE}\n"));
    let output = profdata!(dir).words("merge --sample --text sampled").run();
    assert_eq!(output.stderr_has("sampled: g: no run could").stdout, "f:9:1\n 1: 9\n");

    dir.write("lone", format!(":ir\nf\n1\n1\n{HUGE}\n"));
    profdata!(dir).words("merge good lone -o out").run().stderr_has("lone: f: no run could");

    dir.write("no-small", format!(":ir\nf\n1\n1\n{HUGE}\ng\n1\n1\n1000000\n"));
    profdata!(dir).words("merge no-small -o out").run().stderr_has("no-small: f: no run could");

    // A weight makes all counts large alike, which is no fault.
    profdata!(dir).words("merge --weighted-input=100000000000000,good -o heavy").run();
    assert_eq!(profdata!(dir).words("merge heavy -o out").run().stderr, "");
}

#[rstest]
#[case("show a -o a")]
#[case("show a -o d/../link")]
#[case("show twin -o a")]
#[case("show - -o a <a")]
#[case("show a >>a")]
#[case("show --debug-info=b -o b")]
#[case("show --sample sampled -o sampled")]
#[case("overlap a b -o b")]
#[case("order a -o a")]
#[case("diff a b -o a")]
#[case("diff a d -o d/c")]
#[case("merge -f list -o list")]
#[case("merge @words -o words")]
#[case("merge a -r renames -o renames")]
#[case("merge a --program b -o b")]
#[case("merge a --binary-file b -o b")]
#[case("merge a --supplement-instr-with-sample sampled -o sampled")]
#[case("merge --sample sampled --prof-sym-list list -o list")]
#[case("merge a --text >>a")]
#[case("merge a broken --failure-mode=all -o broken")]
#[case("merge --sample sampled a --failure-mode=all -o a")]
fn no_command_destroys_an_input(#[case] line: &str) {
    let dir = Scratch::new();
    let files = [
        ("a", SAMPLE),
        ("b", SAMPLE),
        ("d/c", SAMPLE),
        ("list", "a"),
        ("renames", "a b"),
        ("words", "a"),
        ("sampled", "f:1:1\n 1: 1\n"),
        ("broken", ":ir\nf\n1\n2\n"),
    ];
    files.iter().for_each(|(name, text)| drop(dir.write(name, text)));
    dir.sh("ln -s a link && ln a twin").run();
    let output = dir.sh(&format!("{} {line}", env!("CARGO_BIN_EXE_profdata"))).fails();
    output.stderr_has("also the output");
    assert!(files.iter().all(|(name, text)| dir.read(name) == *text), "{line}");
}

#[test]
fn a_merge_may_replace_one_of_its_inputs() {
    let dir = Scratch::new();
    ["a", "b", "d/c"].iter().for_each(|name| drop(dir.write(name, SAMPLE)));
    dir.sh("ln -s a link").run();
    let once = merged(&dir, "a").total();
    assert_eq!(profdata!(dir).words("merge a b -o link").run().stderr, "");
    assert!(dir.join("link").is_symlink());
    profdata!(dir).words("merge a d -o d/c").run().stderr_has("old counts are added");
    assert_eq!(merged(&dir, "d").total(), 3 * once);
}

#[rstest]
#[case("merge a -use-md5", "--use-md5 has no effect without --sample")]
#[case("merge a --memprof-version=3", "--memprof-version has no effect")]
#[case("merge a --zero-counter-threshold=1", "without --supplement-instr-with-sample")]
#[case("merge --sample s -sparse", "--sparse has no effect on sample profiles")]
#[case("merge --sample s --text --compress-all-sections", "without --extbinary")]
#[case("merge --sample s --sample-trim-cold-context", "without contexts")]
#[case("show a --show-sec-info-only", "without --sample")]
#[case("show --sample s --counts", "on sample profiles")]
#[case("overlap a a --similarity-cutoff=1", "without --sample")]
fn an_option_without_effect_is_named(#[case] line: &str, #[case] said: &str) {
    let dir = Scratch::new();
    dir.write("a", SAMPLE);
    dir.write("s", "f:1:1\n 1: 1\n");
    profdata!(dir).words(line).words("-o out").run().stderr_has(said);
    assert_eq!(profdata!(dir).words("merge -sparse -instr -j2 a -o out").run().stderr, "");
}

#[rstest]
fn every_option_of_llvm_is_known_and_in_the_manual(
    #[values("merge", "show", "overlap", "order")] command: &str,
) {
    let manual = std::fs::read_to_string(repository().join("docs/profdata.md")).unwrap();
    let (dir, ours) = (Scratch::new(), pgokit_profdata_command::command());
    let table =
        manual.split("\n### ").find(|part| part.starts_with(&format!("`{command}`"))).unwrap();
    let help = stock(&dir, &format!("{command} --help-hidden"));
    let (own, _generic) = help.split_once("Generic Options").unwrap();
    let options =
        own.lines().filter_map(|line| line.trim().strip_prefix("--")?.split([' ', '=']).next());
    let options = Vec::from_iter(options);
    assert!(options.contains(&"output"));
    for option in options {
        let mut known = ours.find_subcommand(command).unwrap().get_arguments();
        assert!(known.any(|known| known.get_long() == Some(option)), "{command} --{option}");
        assert!(
            table.contains(&format!("`--{option}`")),
            "{command} --{option} is not in the manual"
        );
    }
}
