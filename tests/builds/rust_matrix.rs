//! Every kind of crate under every kind of LTO trains exactly, and gets its weights.

use crate::common::{instrument, merge, profile_use};
use pgokit_testkit::Scratch;
use rstest::rstest;

const WORK: &str = r#"
    #[inline(never)]
    #[unsafe(no_mangle)]
    pub extern "C" fn pick(n: u32) -> u32 {
        if n % 4 == 0 { helper::rare(n) } else { std::hint::black_box(n) }
    }
    #[unsafe(no_mangle)]
    pub extern "C" fn work() {
        let half = || (0..50).map(|n| pick(n)).sum::<u32>();
        println!("{}", std::thread::spawn(half).join().unwrap() + half());
    }"#;

fn check(kind: &str, lto: &str, units: u32, panic: &str) {
    eprintln!("{kind}, lto = {lto}, {units} units, panic = {panic}");
    let dir = Scratch::new();
    let package =
        |name| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n");
    let library =
        if kind == "bin" { String::new() } else { format!("[lib]\ncrate-type = ['{kind}']\n") };
    let profile =
        format!("[profile.release]\nlto = {lto}\ncodegen-units = {units}\npanic = '{panic}'\n");
    dir.write(
        "Cargo.toml",
        package("app")
            + "[dependencies]\nhelper.path = 'helper'\n[workspace]\n"
            + &library
            + &profile,
    );
    dir.write("helper/Cargo.toml", package("helper"));
    dir.write(
        "helper/src/lib.rs",
        "#[inline(never)]\npub fn rare(n: u32) -> u32 { std::hint::black_box(n) + 1 }",
    );
    dir.write("main.c", "void work(void);\nint main(void) { work(); }");
    let link = match kind {
        "bin" => "cp target/release/app program",
        "staticlib" => "cc main.c target/release/libapp.a -o program",
        _ => "cc main.c target/release/libapp.so -Wl,-rpath,target/release -o program",
    };
    match kind {
        "bin" => dir.write("src/main.rs", format!("{WORK}\nfn main() {{ work() }}")),
        _ => dir.write("src/lib.rs", WORK),
    };
    let build =
        format!("cargo rustc -q --release -- --emit=llvm-ir -Ccodegen-units={units} && {link}");
    assert_eq!(
        instrument(&dir)
            .args(["sh", "-c", &format!("cargo build -q --release && {link}")])
            .run()
            .stderr,
        ""
    );
    let trained = dir.cmd("./program").run();
    assert_eq!((&*trained.stdout, &*trained.stderr), ("2476\n", ""));
    let profile = merge(&dir);
    let mut counters = profile.function("pick").counters.clone();
    // One may be on the way to a panic.
    counters.retain(|&count| count > 0);
    counters.sort();
    assert!(counters == [26, 74] || counters == [26, 100], "{counters:?}");
    assert!(
        profile
            .records
            .iter()
            .any(|record| record.name.contains("4rare") && record.counters == [26])
    );
    assert!(!dir.read("program").contains("InstrProfilingFile"), "compiler-rt's runtime is linked");

    profile_use(&dir, "--exact --min-applied 100")
        .args(["sh", "-c", &build])
        .run()
        .stderr_lacks("did not run");
    assert_eq!(dir.cmd("./program").run().stdout, "2476\n");
    let optimized: String = dir.files(".ll").iter().map(|file| dir.read(file)).collect();
    assert!(optimized.contains("\"branch_weights\", i32 26, i32 74}"));
}

/// Each kind of crate meets each kind of LTO, and both meet each number of units and panic strategy.
#[rstest]
fn pairs_of_settings(#[values(0, 1, 2, 3)] kind: usize, #[values(0, 1, 2, 3)] lto: usize) {
    let (units, panic) =
        [(1, "unwind"), (16, "unwind"), (1, "abort"), (16, "abort")][(kind + lto) % 4];
    let kind = ["bin", "cdylib", "staticlib", "dylib"][kind];
    check(kind, ["false", "'off'", "'thin'", "'fat'"][lto], units, panic);
}

#[rstest]
#[ignore = "takes minutes; scripts/compiler-matrix runs it"]
fn every_combination(
    #[values("bin", "cdylib", "staticlib", "dylib")] kind: &str,
    #[values("false", "'off'", "'thin'", "'fat'")] lto: &str,
    #[values(1, 16)] units: u32,
    #[values("unwind", "abort")] panic: &str,
) {
    check(kind, lto, units, panic);
}

#[rstest]
#[case("-O")]
#[case("-Copt-level=0")]
#[case("-O -Clto")]
#[case("-O -Clink-arg=-fuse-ld=bfd")]
#[case("-O -Clink-arg=-fuse-ld=gold")]
fn a_program_that_calls_the_runtime_gets_ours_under_each_linker(#[case] flags: &str) {
    let dir = Scratch::new();
    dir.write(
        "a.rs",
        "unsafe extern \"C\" { safe fn __llvm_profile_reset_counters(); }\n\
         #[inline(never)] #[unsafe(no_mangle)] fn step() { std::hint::black_box(()) }\n\
         fn main() { step(); step(); __llvm_profile_reset_counters(); step(); std::process::abort() }",
    );
    instrument(&dir).words("rustc --edition=2024 a.rs").words(flags).run();
    // Only our runtime keeps the counts of a program that aborts.
    dir.sh("rm -rf raw; ./a").fails();
    assert_eq!(merge(&dir).function("step").counters, [1], "{flags}");
}

#[test]
fn counted_functions_are_inlined_across_the_units_of_a_crate() {
    let dir = Scratch::new();
    dir.write(
        "main.rs",
        "mod other { pub fn small_step(n: usize) -> usize { n.min(std::process::id() as usize) + 1 } }
        fn main() { println!(\"{}\", other::small_step(std::env::args().count())) }",
    );
    // An incremental build leaves all inlining to LLVM.
    instrument(&dir).words("rustc -O -Cincremental=kept -Ccodegen-units=64 main.rs").run();
    let code = dir.cmd("objdump").words("--disassemble main").run().stdout;
    assert!(!code.lines().any(|line| line.contains("call") && line.contains("small_step")));
    assert_eq!(dir.cmd("./main").run().stdout, "2\n");
}
