//! Profiles that were merged over several versions of a program.

use crate::common::{instrument, profile_use};
use crate::{percent, summary};
use pgokit_testkit::{Scratch, TextProfile, profdata};
use rstest::rstest;

fn c_source(edit: &str) -> String {
    format!(
        "int puts(const char *), atoi(const char *), rand(void);
        __attribute__((noinline)) static unsigned handle(unsigned x) {{
          unsigned s = 0;
          for (unsigned i = 0; i < x % 20; i++) if ((s += x * i) % 97 == 0) s += rand();
          {edit}
          return s;
        }}
        int main(int argc, char **argv) {{
          unsigned s = 0;
          for (int i = atoi(argv[1]); i; i--) s += handle(i);
          return s == 1;
        }}"
    )
}

const RUST: &str = "#[inline(never)] fn handle<const N: u32>(x: u32) -> u32 {
        (0..x % N).fold(0, |s, i| if i % 7 == 0 { std::hint::black_box(s + i) } else { s ^ x })
    }
    fn main() {
        let n: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
        std::hint::black_box((0..n).fold(0, |s, x| s ^ handle::<20>(x) ^ handle::<3>(x)));
    }";

fn train(dir: &Scratch, compile: &str, runs: u32, profile: &str) {
    instrument(dir).words(compile).words("-o program").run();
    dir.sh(&format!("rm -rf raw; ./program {runs}")).run();
    profdata!(dir).words("merge raw --program program -o").arg(profile).run();
}

#[rstest]
#[case::edited("v1/s.c", "v1/s.c")]
#[case::edited_in_another_folder("v1/s.c", "v2/s.c")]
fn the_counts_of_all_versions_add_up(#[case] old: &str, #[case] new: &str) {
    let dir = Scratch::new();
    dir.write(old, c_source(""));
    train(&dir, &format!("clang-22 -O2 {old}"), 100_000, "old");
    dir.write(new, c_source("if (s == 54321) puts(\"new\");"));
    train(&dir, &format!("clang-22 -O2 {new}"), 100, "new");
    profdata!(dir).words("merge --weighted-input 0.5,old new -o p.profdata").run();
    // The third version has no record of its own.
    for edit in
        ["if (s == 54321) puts(\"new\");", "if (s == 54321) puts(\"new\"); if (x == 0) rand();"]
    {
        dir.write(new, c_source(edit));
        assert!(percent(&summary(&dir, "", &format!("clang-22 -O2 {new}")), "applied") > 95.0);
        profile_use(&dir, "").words("clang-22 -O2 -S -emit-llvm").arg(new).run();
        assert!(dir.read("s.ll").contains("\"function_entry_count\", i64 50100}"));
    }
}

#[test]
fn rust_versions_add_up_although_every_hash_has_changed() {
    let dir = Scratch::new();
    dir.write("s.rs", RUST);
    train(&dir, "rustc -O s.rs -Cmetadata=1", 100_000, "old");
    train(&dir, "rustc -O s.rs -Cmetadata=2", 100, "new");
    profdata!(dir).words("merge old new -o p.profdata").run();
    assert!(percent(&summary(&dir, "", "rustc -O s.rs -Cmetadata=2"), "applied") > 99.0);
}

#[test]
fn a_fraction_rounds_down_and_what_has_faded_is_dropped() {
    let dir = Scratch::new();
    dir.write("old", ":ir\nkept\n1\n2\n1001\n3\ngone\n2\n1\n1\n");
    dir.write("new", ":ir\nkept\n1\n2\n10\n0\nunused\n3\n1\n0\n");
    dir.write("list", "0.25,old\n1.5,new\n");
    profdata!(dir).words("merge -f list -o p.profdata").run();
    let merged = TextProfile::read(dir.join("p.profdata"));
    assert_eq!(merged.function("kept").counters, [265, 0]);
    assert!(merged.find("gone").is_none() && merged.find("unused").is_some());

    dir.write("s.c", c_source(""));
    train(&dir, "clang-22 -O2 s.c", 1000, "whole");
    for input in ["raw", "whole"] {
        profdata!(dir).words("merge -o tenth --weighted-input").arg(format!("0.1,{input}")).run();
        let [whole, tenth] = ["whole", "tenth"].map(|it| TextProfile::read(dir.join(it)));
        let expected = Vec::from_iter(whole.function("main").counters.iter().map(|it| it / 10));
        assert_eq!(tenth.function("main").counters, expected);
    }
}
