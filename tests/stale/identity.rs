//! Functions are found again under other names, with stock's profiles too.

use crate::common::profile_use;
use crate::{percent, summary, train};
use pgokit_testkit::{Input, Scratch, Workload};
use rstest::rstest;

const LIBRARY: &str = "static volatile int sink;\n\
    __attribute__((noinline)) static void helper(int x) { if (x % 7) sink++; }\n\
    static void (*volatile hook)(int) = helper;\n\
    void NAME(int n) { while (n--) hook(n); }";

fn sources(dir: &Scratch, paths: [&str; 2]) -> String {
    dir.write(paths[0], LIBRARY.replace("NAME", "first"));
    dir.write(paths[1], LIBRARY.replace("NAME", "second"));
    dir.write(
        "main.c",
        "void first(int), second(int);\nint main(void) { first(5000), second(70000); }",
    );
    format!("clang-22 -O2 main.c {}", paths.join(" "))
}

#[rstest]
fn a_moved_folder_applies_all_of_a_stock_profile_and_still_promotes_calls(
    #[values("", "-sparse")] sparse: &str,
) {
    let dir = Scratch::new();
    let compile = sources(&dir, ["old/a/util.c", "old/b/util.c"]);
    dir.sh(&format!("{compile} -fprofile-generate=raw && ./a.out && llvm-profdata-22 merge {sparse} raw -o p.profdata")).run();
    let compile = sources(&dir, ["new/place/a/util.c", "new/place/b/util.c"]);
    assert_eq!(percent(&summary(&dir, "", &compile), "applied"), 100.0);
    let exact = summary(&dir, "--exact", &compile);
    assert!(
        percent(&exact, "dropped") > 30.0
            && exact["missed"][0]["reason"].as_str().unwrap().contains("--exact")
    );
    let ir = profile_use(&dir, "")
        .words("clang-22 -O2 -S -emit-llvm new/place/b/util.c -o -")
        .run()
        .stdout;
    assert!(
        ir.contains("\"function_entry_count\", i64 70000}") && ir.contains("call void @helper"),
        "{ir}"
    );
}

#[test]
fn a_renamed_file_is_followed_unless_two_fit_equally() {
    let dir = Scratch::new();
    train(&dir, &sources(&dir, ["a.c", "b.c"]), "");
    let report = summary(&dir, "", &sources(&dir, ["c.c", "d.c"]));
    assert!(report["missed"][0]["reason"].as_str().unwrap().contains("equally well"), "{report}");

    dir.write("one.c", LIBRARY.replace("NAME", "first") + "int main(void) { first(100); }");
    train(&dir, "clang-22 -O2 one.c", "");
    dir.sh("mv one.c two.c").run();
    assert_eq!(percent(&summary(&dir, "", "clang-22 -O2 two.c"), "applied"), 100.0);
}

const RUST: &str = r#"
    trait Shape { fn area(&self, x: u64) -> u64; }
    struct Square;
    impl Shape for Square { #[inline(never)] fn area(&self, x: u64) -> u64 { if x % 3 == 0 { x * x } else { x } } }
    mod sums {
        #[inline(never)]
        pub fn total<T: Into<u64> + Copy>(items: &[T], shape: &dyn super::Shape) -> u64 {
            items.iter().fold(0, |sum, &item| sum ^ shape.area(item.into()))
        }
    }
    fn main() {
        use std::hint::black_box;
        let shape: &dyn Shape = black_box(&Square);
        let small = (0..300).map(|_| sums::total(black_box(&[1_u8; 900]), shape)).sum::<u64>();
        black_box(small + (0..7).map(|_| sums::total(black_box(&[3_u32; 50]), shape)).sum::<u64>());
    }"#;

#[rstest]
#[case("-Cmetadata=two")]
#[case("-Cmetadata=two -Csymbol-mangling-version=v0")]
#[case("-Cmetadata=one -Ccodegen-units=1")]
fn rust_functions_are_found_despite_hashes_units_and_mangling(#[case] flags: &str) {
    let dir = Scratch::new();
    dir.write("a.rs", RUST);
    train(&dir, "rustc -O a.rs -Cmetadata=one", "");
    let report = summary(&dir, "", &format!("rustc -O a.rs {flags}"));
    assert!(
        percent(&report, "applied") >= if flags == "-Cmetadata=two" { 100.0 } else { 99.0 },
        "{flags}: {report}"
    );
    let explained = pgokit_testkit::pgokit!(dir).words("explain optimized --json").run().json();
    assert!(explained["promoted_calls"][0]["target"].as_str().unwrap().contains("area"), "{flags}");
}

/// The two instances of `scan` have the same blocks, and their callers are in another unit.
const TWINS: &str = r#"
    use std::hint::black_box;
    mod twins {
        #[inline(never)]
        pub fn scan<T>(numbers: &[u64]) {
            for &number in numbers { if number == 0 { std::hint::black_box(number); } }
        }
    }
    fn main() {
        twins::scan::<u8>(black_box(&[1; 9000]));
        twins::scan::<i8>(black_box(&[SECOND; 7000]));
    }"#;

#[rstest]
#[case("1", true)]
#[case("0", false)]
fn instances_that_nothing_tells_apart_share_their_counts_only_if_they_agree(
    #[case] second: &str,
    #[case] agree: bool,
) {
    let dir = Scratch::new();
    dir.write("a.rs", TWINS.replace("SECOND", second));
    // Incremental builds keep one unit for each module.
    let compile = "rustc -O a.rs -Cincremental=state -Ccodegen-units=256";
    train(&dir, &format!("{compile} -Cmetadata=one"), "");
    let report = summary(&dir, "", &format!("{compile} -Cmetadata=two"));
    if agree {
        assert_eq!(percent(&report, "applied"), 100.0, "{report}");
    } else {
        assert!(report["missed"][0]["reason"].as_str().unwrap().contains("equally"), "{report}");
    }
}

#[test]
fn a_fresh_profile_gives_the_same_code_with_and_without_matching() {
    let (dir, lua) = (Scratch::new(), Workload::LUA);
    lua.stage(&dir);
    crate::common::instrument(&dir).wrap(lua.build(&dir, "")).run();
    lua.command(&dir, Input::Tiny).run();
    let merge = |options| {
        pgokit_testkit::profdata!(dir).words("merge raw -o p.profdata").words(options).run()
    };
    merge("");
    let without_shapes = dir.bytes("p.profdata").len();
    merge("--program lua");
    assert!((without_shapes + 1000..2 * without_shapes).contains(&dir.bytes("p.profdata").len()));
    merge("--program lua --sparse");
    let [exact, matching] = ["--exact", ""].map(|options| {
        profile_use(&dir, options)
            .args(["sh", "-c", "make clean && make"])
            .run()
            .stderr_has("100.0% exactly");
        dir.bytes("lua")
    });
    assert!(exact == matching);
}
