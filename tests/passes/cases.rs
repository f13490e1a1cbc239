//! Each file in `cases` goes through both loops, with each set of flags. A first line of
//! `// flags: ...` adds flags of its own.

use crate::common::{counts, driver, instrument, profile_use, stage};
use crate::compare::{EXACT_STOCK, assert_same_ir, assert_same_profile, stock_counts, stock_use};
use pgokit_testkit::{Scratch, in_each_clang, pgokit};
use rstest::rstest;
use std::path::{Path, PathBuf};

fn check(file: &Path, version: u32, flags: &str) {
    let dir = Scratch::new();
    let source = stage(&dir, file);
    let text = dir.read(&source);
    let own_flags =
        text.lines().next().and_then(|line| line.strip_prefix("// flags:")).unwrap_or_default();
    // Before that, clang always verifies.
    let verify = if version >= 18 { "-fverify-intermediate-code" } else { "" };
    let compile =
        format!("{} {source} -Werror {verify} {flags} {own_flags}", driver(&source, version));
    let link =
        if flags.contains("-flto") { format!("-fuse-ld=lld-{version}") } else { String::new() };

    instrument(&dir).words(&format!("{compile} {link} -o ours")).run();
    dir.sh(&format!("{compile} {link} -fprofile-generate=stock {EXACT_STOCK} -o stock-program"))
        .run();
    let (ours, stock) = (dir.cmd("./ours").run(), dir.cmd("./stock-program").run());
    assert_eq!((&ours.stdout, ours.stderr.as_str()), (&stock.stdout, ""));
    assert_same_profile(&counts(&dir), &stock_counts(&dir, "stock", version), &[]);

    // A mismatch would be a warning, and so an error.
    // Clang 19 crashes when it prints ThinLTO's summary itself.
    let as_text = if flags.contains("-flto") {
        format!("{compile} -c -o - PROFILE | llvm-dis-22")
    } else {
        format!("{compile} -S -emit-llvm -o - PROFILE")
    };
    let ours = profile_use(&dir, "--no-explain --tuning none --min-applied 100");
    let ours = ours.args(["sh", "-c", &as_text.replace("PROFILE", "")]).run();
    // Stock 18 gives a coroutine's switches one weight too few, which its own verifier refuses.
    if (source.as_str(), version) != ("coroutines.cpp", 18) {
        let theirs = dir.sh(&as_text.replace("PROFILE", stock_use(&dir, version))).run();
        assert_same_ir(&ours.stdout, &theirs.stdout);
    }
    profile_use(&dir, "--min-applied 100").words(&format!("{compile} {link} -o optimized")).run();
    assert_eq!(dir.cmd("./optimized").run().stdout, stock.stdout);
}

#[rstest]
#[case::o0(22, "-O0")]
#[case::o1(22, "-O1")]
#[case::o2_with_debug_info(22, "-O2 -g")]
#[case::o3_collecting_sections(
    22,
    "-O3 -ffunction-sections -fdata-sections -Wl,--gc-sections -Qunused-arguments"
)]
#[case::os(22, "-Os")]
#[case::oz(22, "-Oz")]
#[case::thin_lto(22, "-O2 -flto=thin")]
#[case::full_lto(22, "-O2 -flto")]
#[case::clang_19_thin_lto(19, "-O2 -flto=thin")]
fn with(#[case] version: u32, #[case] flags: &str, #[files("tests/passes/cases/*")] file: PathBuf) {
    check(&file, version, flags);
}

#[rstest]
fn in_clang(
    #[values(16, 19, 23)] version: u32,
    #[values("-O0 -g", "-O2 -g")] flags: &str,
    #[files("tests/passes/cases/*")] file: PathBuf,
) {
    check(&file, version, flags);
}

#[rstest]
#[ignore = "scripts/compiler-matrix runs it"]
fn in_the_other_clangs(
    #[values(17, 18, 20, 21)] version: u32,
    #[values("-O0 -g", "-O2 -g")] flags: &str,
    #[files("tests/passes/cases/*")] file: PathBuf,
) {
    check(&file, version, flags);
}

/// Library code reaches its counters in another way, and each mode lowers them in its own.
#[rstest]
fn every_lowering_counts_alike_and_verifies(#[files("tests/passes/cases/*")] file: PathBuf) {
    let dir = Scratch::new();
    let source = stage(&dir, file);
    let compiler = driver(&source, 22);
    let standard = if source.ends_with(".cpp") { "-std=c++20" } else { "" };
    let profiles = ["per-thread -fPIE", "per-thread -fPIC", "shared -fPIC", "atomic -fPIE"].map(|variant| {
            let (counters, model) = variant.split_once(' ').unwrap();
            let ours = || pgokit!(dir).words("instrument --passes own --raw-dir raw --counters").args([counters, "--", &compiler]);
            ours().words(&format!("-O2 -g {model} {standard} -fverify-intermediate-code -Xclang -llvm-verify-each -c {source} -o case.o")).run();
            ours().words("case.o -o program").run();
            dir.sh("rm -rf raw; ./program").run();
            counts(&dir)
        });
    assert!(profiles.iter().all(|profile| *profile == profiles[0]));
}

#[rstest]
fn inline_functions_of_a_library_and_its_program_add_up_under_each_linker(
    #[values("bfd", "gold", "lld-22")] linker: &str,
) {
    let dir = Scratch::new();
    dir.write("twice.h", "template <class T> __attribute__((noinline)) T twice(T (*f)(T), T x) { return x > 2 ? f(x) : x; }\ninline int same(int x) { return x; }\n");
    dir.write("a.cpp", "#include \"twice.h\"\nint a(int x) { return twice(same, x); }\nint unused(int x) { return x ? twice<long>(nullptr, x) : 1; }");
    dir.write("b.cpp", "#include \"twice.h\"\nint b(int x) { return twice(same, x); }");
    dir.write("main.cpp", "#include \"twice.h\"\nint a(int), b(int);\nint main() { for (int i = 0; i < 5; i++) a(i), b(i), twice(same, i); }");
    let flags = format!(
        "-O1 -fno-inline -ffunction-sections -fvisibility-inlines-hidden -Wl,--gc-sections -fuse-ld={linker}"
    );
    let library = format!("clang++-22 {flags} -Wl,-Bsymbolic -fPIC -shared b.cpp -o libb.so");
    let program = format!("clang++-22 {flags} a.cpp main.cpp ./libb.so -o program");
    instrument(&dir).args(["sh", "-c", &format!("{library} && {program}")]).run();
    dir.sh("rm -rf raw; ./program").run();
    let profile = counts(&dir);
    let twice = profile.function("_Z5twiceIiET_PFS0_S0_ES0_");
    assert_eq!(twice.counters, [15, 6], "{linker}: {twice:?}");
    assert_eq!(twice.call_sites[0]["_Z4samei"], 6);
}

in_each_clang!(counting_a_loop_does_not_narrow_its_vectors);
fn counting_a_loop_does_not_narrow_its_vectors(version: u32) {
    let dir = Scratch::new();
    let source = stage(&dir, "tests/passes/cases/loops.c");
    let compile = format!("clang-{version} -O2 -S -emit-llvm -o - {source}");
    instrument(&dir).words(&compile).run().stdout_has("store <4 x float>");
}
