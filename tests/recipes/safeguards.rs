//! A profile takes nothing from the kernels of `benches/workloads/slowdowns` that makes them fast
//! without one. Each check also shows that LLVM's own PGO, which `--tuning none` equals, does.

use crate::common::{instrument, merge, profile_use, stage};
use pgokit_testkit::{Scratch, in_each_clang, pgokit};
use rstest::rstest;
use std::sync::LazyLock;

/// The disassembly of each build.
struct Builds {
    plain: String,
    ours: String,
    like_stock: String,
    for_size: String,
}

impl Builds {
    fn of(dir: &Scratch, compile: &str, train: &str) -> Self {
        let code = || dir.cmd("objdump").words("-dC --no-show-raw-insn program").run().stdout;
        let compile = format!("{compile} -o program");
        dir.sh(&compile).run();
        let (plain, expected) = (code(), dir.sh(&train.replace("trained", "other")).run().stdout);
        instrument(dir).words(&compile).run();
        dir.sh(train).run();
        merge(dir);
        let [ours, like_stock, for_size] =
            ["", "--tuning none", "--tuning cold-for-size"].map(|options| {
                profile_use(dir, options).words(&compile).run();
                assert_eq!(dir.sh(&train.replace("trained", "other")).run().stdout, expected);
                code()
            });
        Self { plain, ours, like_stock, for_size }
    }

    fn of_kernels(compiler: &str, file: &str) -> Self {
        let dir = Scratch::new();
        stage(&dir, format!("benches/workloads/slowdowns/{file}"));
        // The list comes from a run too, so its counts go nowhere.
        let train =
            "for k in $(LLVM_PROFILE_FILE=/dev/null ./program); do ./program $k trained 20; done";
        Self::of(&dir, &format!("{compiler} {file}"), train)
    }

    /// Whether the function has `text`: in the plain build, in ours, and in one like stock's.
    fn having(&self, function: &str, text: &str) -> [bool; 3] {
        [&self.plain, &self.ours, &self.like_stock].map(|code| body(code, function).contains(text))
    }
}

fn body<'a>(code: &'a str, function: &str) -> &'a str {
    let (_, rest) = code.split_once(&format!("<{function}>:\n")).expect(function);
    rest.split("\n\n").next().unwrap()
}

static C: LazyLock<Builds> = LazyLock::new(|| Builds::of_kernels("clang-22 -O2", "kernels.c"));
static RUST: LazyLock<Builds> =
    LazyLock::new(|| Builds::of_kernels("rustc -Copt-level=3 --edition=2024", "kernels.rs"));

#[rstest]
#[case::short_loop(&C, "blend_rows", "pavgb")]
#[case::mixed_trip_counts(&C, "count_bytes", "paddd")]
#[case::untrained_branch(&C, "fold", "psrad")]
#[case::untrained_function(&C, "brighten", "padd")]
#[case::untrained_case(&C, "convert", "cvttps2dq")]
#[case::inlining_of_the_only_call(&C, "stir_all", "psrld")]
#[case::select(&C, "search", "cmov")]
#[case::chain_of_selects(&C, "apply_flags", "cmov")]
#[case::rust_short_loop(&RUST, "kernels::distance", "psadbw")]
#[case::rust_untrained_arm(&RUST, "kernels::reduce", "pmuludq")]
#[case::rust_unswitching(&RUST, "kernels::apply", "psrld")]
#[case::rust_select(&RUST, "kernels::walk", "cmov")]
fn keeps(#[case] builds: &Builds, #[case] function: &str, #[case] instruction: &str) {
    assert_eq!(builds.having(function, instruction), [true, true, false]);
}

#[test]
fn an_untrained_copy_uses_no_string_instruction() {
    assert_eq!(C.having("reorder", "rep movs"), [false, false, true]);
}

#[test]
fn invariant_divisions_stay_ahead_of_the_loop() {
    let is_ahead = |code: &String| {
        let code = body(code, "normalize");
        code.find("divsd").unwrap() < code.find("cmpb").unwrap()
    };
    assert_eq!([&C.plain, &C.ours, &C.like_stock].map(is_ahead), [true, true, false]);
}

#[test]
fn an_untrained_path_stays_within_its_small_loop() {
    let is_within = |code: &String| {
        let code = body(code, "normalize");
        code.find("mulsd").unwrap() < code.find("ret").unwrap()
    };
    assert_eq!([&C.plain, &C.ours, &C.like_stock].map(is_within), [true, true, false]);
}

#[test]
fn an_untrained_function_has_the_instructions_of_the_plain_build() {
    let mnemonics = |code| {
        Vec::from_iter(body(code, "brighten").lines().map(|line| line.split_whitespace().nth(1)))
    };
    assert_eq!(mnemonics(&C.ours), mnemonics(&C.plain));
}

#[test]
fn cold_for_size_shrinks_only_the_cold_code() {
    assert!(!body(&C.for_size, "brighten").contains("padd"));
    assert!(body(&C.for_size, "blend_rows").contains("pavgb"));
}

in_each_clang!(loops_and_selects_are_kept except 22);
fn loops_and_selects_are_kept(version: u32) {
    let builds = Builds::of_kernels(&format!("clang-{version} -O2"), "kernels.c");
    for (function, text) in [("blend_rows", "pavgb"), ("fold", "psrad"), ("pick", "cmov")] {
        assert_eq!(builds.having(function, text)[..2], [true, true], "{function}");
    }
}

#[rstest]
fn the_builds_own_lto_keeps_them_too(
    #[values("-flto=thin -fuse-ld=lld-22", "-flto -fuse-ld=lld-22", "-flto=thin -fuse-ld=gold")]
    flags: &str,
) {
    let builds = Builds::of_kernels(&format!("clang-22 -O2 {flags}"), "kernels.c");
    assert_eq!(builds.having("fold", "psrad"), [true, true, false]);
    assert_eq!(builds.having("search", "cmov"), [true, true, false]);
}

#[test]
fn a_branch_that_the_source_expects_stays_one() {
    let dir = Scratch::new();
    dir.write(
        "a.c",
        "__attribute__((noinline)) int pick(int n) { return __builtin_expect(n > 0, 1) ? n * 3 : n >> 4; }
         int main(int count, char **words) { int sum = 0; for (int n = 1; n < 999; n++) sum += pick(n * count); return !sum; }",
    );
    assert_eq!(
        Builds::of(&dir, "clang-22 -O2 a.c", "./program").having("pick", "cmov"),
        [false; 3]
    );
}

#[test]
fn explain_still_shows_what_training_saw() {
    let dir = Scratch::new();
    dir.write(
        "a.c",
        "int unused(int n) { return n * n; }
         __attribute__((noinline)) int pick(int n, int *from) { return n > 0 ? n : *from; }
         int main(int count, char **words) { int sum = 0; for (int n = 1; n < 999; n++) sum += pick(n * count, &count); return !sum; }",
    );
    crate::optimize(&dir, "clang-22 -O2 a.c -o program").run();
    let explain = |name| pgokit!(dir).args(["explain", "program", "--function", name]).run();
    explain("pick").stdout_has("weight 998");
    explain("unused").stdout_has("entry count: 0");
}

#[test]
fn a_function_that_the_source_marks_cold_is_not_inlined() {
    let dir = Scratch::new();
    let stores = "sink = n++;".repeat(20);
    dir.write(
        "a.c",
        format!(
            "volatile int sink; __attribute__((cold)) void slow(int n) {{ {stores} }}
             __attribute__((noinline)) void fast(int n) {{ if (n < 0) slow(n); sink = 1; }}
             int main(int count, char **words) {{ for (int n = 0; n < 999; n++) fast(n * count); }}"
        ),
    );
    assert_eq!(
        Builds::of(&dir, "clang-22 -O2 a.c", "./program").having("fast", "<slow>"),
        [true; 3]
    );
}

#[test]
fn an_option_for_cold_functions_still_acts() {
    let builds = Builds::of_kernels("clang-22 -O2 -mllvm -pgo-cold-func-opt=minsize", "kernels.c");
    assert_eq!(builds.having("brighten", "padd"), [true, false, false]);
}
