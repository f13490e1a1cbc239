//! Fresh profiles from each compiler, and our output back in its tools.

use crate::stock::{SAMPLE, indexed_version, merged, merged_by_stock};
use pgokit_profdata::IndexedProfile;
use pgokit_testkit::{Scratch, TextProfile, profdata, repository};
use rstest::rstest;

/// `long_one` has so many branches that its front-end hash differs from LLVM 22 on.
fn program() -> Scratch {
    let dir = Scratch::new();
    let source =
        std::fs::read_to_string(repository().join("tests/passes/cases/branches.c")).unwrap();
    let long_one = |name: u32| {
        format!(
            "int long_one{name}(int x) {{ {} return x; }}\n",
            "if (x > 3 && x != 9) x--;".repeat(6 + name as usize)
        )
    };
    dir.write("a.c", source + &(0..4).map(long_one).collect::<String>());
    dir
}

#[rstest]
#[case(13, [7, 7])]
#[case(14, [7, 7])]
#[case(16, [7, 7])]
#[case(19, [12, 12])]
#[case(22, [12, 12])]
fn each_clang_reads_what_we_make_of_its_profiles(#[case] version: u32, #[case] indexed: [u8; 2]) {
    let dir = program();
    for ((generate, apply), indexed) in
        [("generate", "use"), ("instr-generate", "instr-use")].into_iter().zip(indexed)
    {
        dir.sh(&format!(
            "rm -rf raw; clang-{version} -O2 -fprofile-{generate} a.c && ./a.out && ./a.out"
        ))
        .env("LLVM_PROFILE_FILE", "raw/%p")
        .run();
        assert_eq!(
            merged(&dir, "raw"),
            merged_by_stock(&dir, version, "raw"),
            "{version} {generate}"
        );
        assert_eq!(indexed_version(&dir, "ours.profdata"), indexed);
        dir.llvm("clang", version)
            .words(&format!("-O2 -Werror -fprofile-{apply}=ours.profdata -c a.c"))
            .run();
    }
}

/// With 24, 25 or 34 branches, the top four bits of clang 19's hash are clear.
#[rstest]
#[case(19, &[24], 12)]
#[case(19, &[25, 34], 12)]
#[case(22, &[24], 12)]
#[case(22, &[21, 22, 23, 26], 12)]
#[case(22, &[21, 22, 23, 24, 25, 26, 27, 28], 13)]
fn a_front_end_profile_fits_its_clang_however_few_long_functions_it_has(
    #[case] version: u32,
    #[case] branches: &[u32],
    #[case] indexed: u8,
) {
    let dir = Scratch::new();
    let function = |&count: &u32| {
        let tests = String::from_iter((1..=count).map(|value| format!("if (v == {value}) v++;")));
        format!("int f{count}(void) {{ {tests} return 0; }}")
    };
    let functions = String::from_iter(branches.iter().map(function));
    dir.write(
        "a.c",
        format!("volatile int v; {functions} int main(void) {{ f{}(); }}", branches[0]),
    );
    dir.sh(&format!("clang-{version} -fprofile-instr-generate -fcoverage-mapping a.c && ./a.out"))
        .env("LLVM_PROFILE_FILE", "raw/a")
        .run();
    assert_eq!(merged(&dir, "raw"), merged_by_stock(&dir, version, "raw"));
    assert_eq!(indexed_version(&dir, "ours.profdata"), indexed);
    dir.sh("mv ours.profdata first.profdata").run();
    assert_eq!(merged(&dir, "first.profdata"), merged_by_stock(&dir, version, "first.profdata"));
    for file in ["first.profdata", "ours.profdata"] {
        dir.llvm("clang", version)
            .words(&format!("-Werror -fprofile-instr-use={file} -c a.c"))
            .run();
        let report =
            dir.llvm("llvm-cov", version).words("report a.out -instr-profile").arg(file).run();
        assert_eq!(report.stderr, "");
        let opened = IndexedProfile::open(dir.join(file)).unwrap();
        assert_eq!(opened.get(format!("f{}", branches[0]).as_bytes()).unwrap().len(), 1);
    }
}

/// No `llvm-profdata` of LLVM 23 is packaged, so clang 23 is the judge: what it reads from our
/// profile must be what clang 22 reads from stock's.
#[rstest]
#[case("generate", "use")]
#[case("instr-generate -fcoverage-mapping -fcoverage-mcdc", "instr-use")]
fn clang_23_reads_what_we_make_of_its_profiles(#[case] generate: &str, #[case] apply: &str) {
    let dir = program();
    for version in [22, 23] {
        dir.sh(&format!(
            "rm -rf raw{version}; clang-{version} -fprofile-{generate} a.c && ./a.out"
        ))
        .env("LLVM_PROFILE_FILE", format!("raw{version}/one"))
        .run();
    }
    assert_eq!(dir.bytes("raw23/one")[8], 11);
    let expected = merged_by_stock(&dir, 22, "raw22 raw22");
    assert_eq!(merged(&dir, "raw23 raw23"), expected);
    profdata!(dir).words("merge raw23 --llvm-version 23 -o half").run();
    profdata!(dir).words("merge half half -o newest").run();
    assert_eq!(indexed_version(&dir, "newest"), 14);
    assert_eq!(merged(&dir, "newest --llvm-version 22"), expected);

    let weights = |version, profile: &str| {
        let flags = format!("-Werror -S -emit-llvm a.c -o - -fprofile-{apply}={profile}");
        let ir = dir.llvm("clang", version).words(&flags).run().stdout;
        let lines = ir.lines().filter_map(|line| Some(line.split_once(" = !{!\"")?.1));
        let counts = lines.filter(|line| line.starts_with("branch_w") || line.contains("entry_"));
        Vec::from_iter(counts.map(str::to_owned))
    };
    let expected = weights(22, "stock.profdata");
    assert!(expected.len() > 4, "{expected:?}");
    assert_eq!(weights(23, "newest"), expected);
    assert_eq!(weights(23, "ours.profdata"), expected);
}

/// The record is as LLVM 23's own writer stored it.
#[test]
fn version_14_packs_bitmaps() {
    let dir = Scratch::new();
    dir.write("in", "function\n119\n2\n17\n34\n$3\n0x1\n0x2\n0x3\n");
    profdata!(dir).words("merge in -o out --llvm-version 23").run();
    let record = [119_u64, 2, 17, 34, 3, 0x03_02_01, 0, 8].map(u64::to_le_bytes);
    let entry = [b"function", record.as_flattened()].concat();
    let mut file = dir.bytes("out");
    let start = file.windows(entry.len()).position(|window| window == entry).unwrap();
    assert_eq!(merged(&dir, "out --llvm-version 22"), TextProfile::read(dir.join("in")));

    file[start + 8 * 7] = 1;
    dir.write("gpu", file);
    profdata!(dir).words("merge gpu -o out").fails().stderr_has("gpu: GPU profiles");
}

#[rstest]
#[case("-fprofile-generate -mllvm -enable-name-compression=false")]
#[case("-fprofile-generate -mllvm -pgo-instrument-entry")]
#[case("-fprofile-generate -mllvm -pgo-instrument-loop-entries")]
#[case("-fprofile-generate -mllvm -pgo-block-coverage")]
#[case("-fprofile-generate -mllvm -pgo-function-entry-coverage")]
#[case("-fprofile-generate -mllvm -pgo-temporal-instrumentation")]
#[case("-fprofile-generate -mllvm -pgo-temporal-instrumentation -mllvm -pgo-block-coverage")]
#[case("-fprofile-generate -mllvm -enable-vtable-value-profiling")]
#[case("-fcs-profile-generate")]
#[case("-fprofile-instr-generate -fcoverage-mapping -mllvm -enable-single-byte-coverage")]
fn every_kind_of_instrumentation_merges_as_in_llvm(#[case] flags: &str) {
    let dir = Scratch::new();
    dir.write(
        "a.cpp",
        std::fs::read(repository().join("tests/passes/cases/exceptions.cpp")).unwrap(),
    );
    dir.sh(&format!("rm -rf raw; clang++-22 -O2 {flags} a.cpp && ./a.out && ./a.out"))
        .env("LLVM_PROFILE_FILE", "raw/%p")
        .run();
    let text = "merge --text --keep-vtable-symbols raw";
    assert_eq!(
        profdata!(dir).words(text).run().stdout,
        dir.llvm("llvm-profdata", 22).words(text).run().stdout,
        "{flags}"
    );
    profdata!(dir).words("merge --keep-vtable-symbols --llvm-version 22 raw -o ours").run();
    dir.llvm("llvm-profdata", 22).words("merge --keep-vtable-symbols raw -o stock").run();
    let show = |file| {
        dir.llvm("llvm-profdata", 22).words("show --all-functions --counts --show-vtables --temporal-profile-traces --binary-ids").arg(file).run()
    };
    // Functions that share a bucket of the hash table may come in any order.
    let [ours, stock] = ["ours", "stock"].map(|file| {
        let mut lines = Vec::from_iter(show(file).stdout.lines().map(str::to_owned));
        lines.sort();
        lines
    });
    assert_eq!(ours, stock, "{flags}");
}

#[rstest]
fn llvm_cov_reports_the_same_with_mcdc(#[values(19, 22)] version: u32) {
    let dir = program();
    dir.sh(&format!("clang-{version} -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc a.c -Dmain=work -c")).run();
    dir.write(
        "main.c",
        "int work(void), long_one0(int);\nint main(int n, char **v) { work(); long_one0(4 * n); }",
    );
    dir.sh(&format!(
        "clang-{version} -fprofile-instr-generate a.o main.c && ./a.out && ./a.out 1 2"
    ))
    .env("LLVM_PROFILE_FILE", "raw/%p")
    .run();
    assert_eq!(merged(&dir, "-sparse raw"), merged_by_stock(&dir, version, "-sparse raw"));
    let report = |profile| {
        dir.llvm("llvm-cov", version)
            .words("show a.out --show-mcdc --show-branches=count -instr-profile")
            .arg(profile)
            .run()
    };
    assert_eq!(
        report("ours.profdata").stdout_has("MC/DC Coverage for Decision: 50").stdout,
        report("stock.profdata").stdout
    );
}

#[test]
fn rustc_profiles_merge_and_apply() {
    let dir = Scratch::new();
    dir.write("a.rs", "fn main() { println!(\"{:?}\", (0..99).map(|n| n.to_string()).max()); }");
    for flag in ["-Cinstrument-coverage", "-Cprofile-generate"] {
        dir.sh(&format!("rm -rf raw; rustc -O {flag} a.rs && ./a && ./a"))
            .env("LLVM_PROFILE_FILE", "raw/%p")
            .run();
        assert_eq!(merged(&dir, "raw"), merged_by_stock(&dir, 22, "raw"));
    }
    assert_eq!(dir.sh("rustc -O -Cprofile-use=$PWD/ours.profdata a.rs").run().stderr, "");
}

#[rstest]
#[case(13, 7, 13)]
#[case(14, 7, 14)]
#[case(15, 8, 15)]
#[case(16, 9, 16)]
#[case(17, 10, 19)]
#[case(18, 11, 19)]
#[case(19, 12, 19)]
#[case(22, 13, 22)]
fn each_indexed_version_is_accepted_by_an_llvm_of_its_time(
    #[case] llvm: u32,
    #[case] indexed: u8,
    #[case] reader: u32,
) {
    let dir = Scratch::new();
    dir.write("in", ":ir\na\n1\n2\n10\n20\n1\n0\n1\n1\na:5\n");
    let expected = TextProfile::read(dir.join("in"));
    profdata!(dir).words(&format!("merge in -o out --llvm-version {llvm}")).run();
    assert_eq!(indexed_version(&dir, "out"), indexed);
    assert_eq!(
        (merged_by_stock(&dir, reader, "out"), merged(&dir, "out")),
        (expected.clone(), expected.clone())
    );
    assert_eq!(merged(&dir, "stock.profdata"), expected);
}

#[test]
fn the_indexed_version_is_the_oldest_that_holds_everything() {
    let dir = Scratch::new();
    dir.write("rich", SAMPLE);
    merged(&dir, "rich");
    assert_eq!(indexed_version(&dir, "ours.profdata"), 12);
    profdata!(dir)
        .words("merge rich --write-prev-version -o out")
        .run()
        .stderr_has("cannot hold all");
    assert_eq!(indexed_version(&dir, "out"), 11);
}
