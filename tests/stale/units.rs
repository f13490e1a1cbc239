//! Rust crates whose codegen units, generic instances or unwinding differ from those of training.

use crate::common::profile_use;
use crate::{percent, summary, train};
use pgokit_testkit::Scratch;
use rstest::rstest;

/// With this many units, each module has its own.
const COMPILE: &str = "rustc -O a.rs -Ccodegen-units=16";

const MODULES: &str = r#"
    use std::hint::black_box;
    mod rule {
        pub fn step(number: u64) -> u64 {
            if number % 50 == 0 { super::rare::note(number) } else { number + 1 }
        }
    }
    mod rare {
        #[inline(never)]
        pub fn note(number: u64) -> u64 { std::hint::black_box(number) }
    }
    /* module */
    fn main() {
        let mut sum = 0;
        for number in 0..black_box(100_000) { sum += rule::step(number); }
        black_box(sum);
    }"#;

fn trained(source: &str) -> Scratch {
    let dir = Scratch::new();
    dir.write("a.rs", source);
    train(&dir, &format!("{COMPILE} -Cmetadata=one"), "--program program");
    dir
}

/// The optimized IR of all units.
fn ir(dir: &Scratch, flags: &str) -> String {
    profile_use(dir, "").words(COMPILE).words("--emit=llvm-ir").words(flags).run();
    dir.files(".ll").into_iter().map(|file| dir.read(file)).collect()
}

#[rstest]
fn a_function_that_joins_its_callers_unit_gets_its_counts_and_is_then_inlined(
    #[values("one", "two")] metadata: &str,
) {
    let dir = trained(MODULES);
    let compile = format!("{COMPILE} -Cmetadata={metadata} -Ccodegen-units=1");
    let report = summary(&dir, "", &compile);
    assert!(percent(&report, "applied") > 99.0, "{report}");
    dir.sh("nm optimized").run().stdout_has("4note");
    dir.sh("nm optimized | grep 4rule4step").fails();
    // An export has to fit what the compiler does by itself.
    assert!(percent(&summary(&dir, "--export out.profdata", &compile), "applied") < 70.0);
}

#[test]
fn a_new_function_has_its_hot_callees_imported() {
    let dir = trained(MODULES);
    let between =
        "mod between { #[inline(never)] pub fn step(n: u64) -> u64 { super::rule::step(n) ^ 1 } }";
    let edited = MODULES.replace("+= rule::", "+= between::").replace("/* module */", between);
    dir.write("a.rs", edited);
    assert!(ir(&dir, "-Cmetadata=two").contains(r#"!{!"function_entry_count", i64 -1, i64 "#));
}

#[test]
fn a_fresh_profile_gives_the_same_code_with_and_without_matching() {
    let dir = trained(MODULES);
    let [exact, matching] = ["--exact", ""].map(|options| {
        profile_use(&dir, options).words(COMPILE).words("-Cmetadata=one -o optimized").run();
        dir.sh("objcopy -O binary -j .text optimized code").run();
        dir.bytes("code")
    });
    assert!(exact == matching);
}

#[test]
fn a_function_that_no_longer_unwinds_keeps_its_weights() {
    let dir = trained(
        r#"
        #[inline(never)]
        fn check<const N: u64>(number: u64) { assert!(number != std::hint::black_box(u64::MAX - N)); }
        #[inline(never)]
        fn work(rounds: u64) {
            let guard = std::hint::black_box(String::from("dropped while unwinding"));
            for number in 0..rounds {
                check::<1>(number); check::<2>(number); check::<3>(number); check::<4>(number);
                if number % 100 < 7 { check::<5>(number); check::<6>(number); }
            }
            drop(guard);
        }
        fn main() { work(std::hint::black_box(10_000)); }"#,
    );
    let report = summary(&dir, "", &format!("{COMPILE} -Cpanic=abort"));
    assert!(percent(&report, "applied") > 99.0, "{report}");
    assert!(ir(&dir, "-Cpanic=abort").contains("i32 700, i32 9300}"));
}

#[test]
fn a_rewritten_instance_is_not_taken_for_a_sibling_that_hardly_ran() {
    let source = |rare: String, usual: String| {
        format!(
            "use std::hint::black_box;
            use scanner::scan;
            mod scanner {{
                use super::black_box;
                #[inline(never)]
                pub fn scan<const PRETTY: bool>(n: u64) {{ if PRETTY {{ {rare} }} else {{ {usual} }} }}
            }}
            fn main() {{
                for n in 0..black_box(100_000) {{ scan::<false>(n); }}
                scan::<true>(black_box(1));
            }}"
        )
    };
    let tests = |operator: &str, count: u64| {
        let test = |it| format!("if n {operator} {} == 1 {{ black_box(n + {it}); }}", it + 3);
        String::from_iter((0..count).map(test))
    };
    let dir = trained(&source(tests("%", 5), tests("%", 2)));
    // Each instance is now more like the other one was, but the hot one is not much like either.
    let rewritten = tests("%", 4) + &tests("/", 6).replace("n +", "black_box(n) *");
    dir.write("a.rs", source(tests("%", 1), rewritten));
    let ir = ir(&dir, "-Cmetadata=two");
    let mut bodies = ir.split("\ndefine ");
    let header = bodies.find(|it| it.contains(" mul ")).unwrap().lines().next().unwrap();
    let id = header.rsplit("!prof ").next().unwrap().split(' ').next().unwrap();
    assert!(ir.contains(&format!("{id} = !{{!\"function_entry_count\", i64 10000")), "{ir}");
}
