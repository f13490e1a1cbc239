//! Totals beside the stack that programs really use.

use crate::common::{instrument, merge, profile_use, stage};
use crate::usage;
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

fn number(value: &serde_json::Value) -> u64 {
    value.as_u64().unwrap()
}

fn distance(dir: &Scratch, case: &str) -> String {
    let symbols = dir.llvm("llvm-nm", 22).arg("program").run().stdout;
    let address = |name: &str| {
        i64::from_str_radix(
            &symbols.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap()[..16],
            16,
        )
        .unwrap()
    };
    (address(case) - address("first_target")).to_string()
}

#[rstest]
#[case("-O2")]
#[case("-O0")]
#[case("-O2 -fno-pie -no-pie -fno-omit-frame-pointer")]
#[case("-Os -fstack-clash-protection -fcf-protection")]
#[case("--target=aarch64-linux-gnu -fuse-ld=lld -O2")]
#[case("--target=aarch64-linux-gnu -fuse-ld=lld -O0 -fno-pie -no-pie")]
#[case(
    "--target=aarch64-linux-gnu -fuse-ld=lld -Os -fstack-clash-protection -mbranch-protection=standard"
)]
fn totals_cover_the_painted_stack_and_frames_cover_what_the_compiler_says(#[case] flags: &str) {
    let dir = Scratch::new();
    stage(&dir, "tests/resources/painted.c");
    dir.sh(&format!(
        "clang-22 {flags} -w -fstack-usage -c painted.c && clang-22 {flags} -w painted.o -o program"
    ))
    .run();
    let (program, object) = (usage(&dir, "program"), usage(&dir, "painted.o"));
    for line in dir.read("painted.su").lines() {
        let [place, bytes, _] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let name = place.rsplit(':').next().unwrap();
        assert!(number(&program[name]["own_stack"]) >= bytes.parse().unwrap(), "{flags}: {line}");
        assert_eq!(program[name]["total_stack"], object[name]["total_stack"], "{flags} {name}");
    }
    let runner =
        if flags.contains("aarch64") { "qemu-aarch64 -L /usr/aarch64-linux-gnu" } else { "" };
    for case in ["red_zone", "pushes", "large", "tail", "aligned", "cases"] {
        let used: u64 = dir
            .sh(&format!("{runner} ./program {}", distance(&dir, case)))
            .run()
            .stdout
            .trim()
            .parse()
            .unwrap();
        let total = number(&program[case]["total_stack"]);
        assert!(
            total >= used && total <= used + 16.max(used / 10) && program[case]["exact"] == true,
            "{flags}: {used} in {}",
            program[case]
        );
    }
    assert!(number(&program["indirect"]["total_stack"]) > 50_000);
    for (name, flag) in [
        ("indirect", "has_indirect_call"),
        ("sized", "has_dynamic_stack"),
        ("recursive", "has_recursion"),
        ("main", "has_unknown_callee"),
    ] {
        assert_eq!(
            (&program[name][flag], &program[name]["exact"]),
            (&true.into(), &false.into()),
            "{flags} {name}"
        );
    }
}

#[test]
fn a_profile_narrows_indirect_calls_and_builds_can_be_compared() {
    let dir = Scratch::new();
    stage(&dir, "tests/resources/painted.c");
    instrument(&dir).words("clang-22 -O2 painted.c -o program").run();
    dir.cmd("./program").arg(distance(&dir, "indirect")).run();
    merge(&dir);
    profile_use(&dir, "").words("clang-22 -O2 painted.c -o program").run();
    let indirect = &usage(&dir, "program --profile p.profdata")["indirect"];
    assert!(
        (780..1000).contains(&number(&indirect["observed_stack"]))
            && number(&indirect["total_stack"]) > 50_000,
        "{indirect}"
    );
    pgokit!(dir)
        .words("resources program --profile p.profdata")
        .run()
        .stdout_has("observed in training, which is no bound")
        .stdout_has("  large\n");

    dir.sh("sed 's/(300)/(700)/' painted.c | clang-22 -O2 -xc - -o grown").run();
    pgokit!(dir)
        .words("resources grown --against program")
        .run()
        .stdout_has("the frame of many grew most");
    pgokit!(dir)
        .words("resources program --max-stack 60000")
        .fails()
        .stderr_has("above --max-stack");
    pgokit!(dir).words("resources program --max-stack 80000").run().stderr_has("lower bounds");
}

#[test]
fn calls_are_followed_between_ir_files_and_through_rust_and_cpp() {
    let dir = Scratch::new();
    dir.write("a.c", "void deep(void);\nvoid top(void) { volatile char room[500]; __asm__(\"\" :: \"r\"(room)); deep(); room[1] = 0; }");
    dir.write("b.c", "void deep(void) { volatile char room[4000]; __asm__(\"\" :: \"r\"(room)); }");
    dir.sh("clang-22 -O2 -S -emit-llvm a.c && clang-22 -O2 -c -emit-llvm b.c").run();
    assert_eq!(usage(&dir, "a.ll")["top"]["exact"], false);
    let top = &usage(&dir, "a.ll b.bc")["top"];
    assert!(top["exact"] == true && (4500..4560).contains(&number(&top["total_stack"])), "{top}");

    dir.write("a.rs", "#[inline(never)]\nfn deep() { std::hint::black_box(&mut [0_u8; 90_000]); }\nfn main() { deep(); deep(); }");
    dir.write("a.cpp", "[[gnu::noinline]] void deep() { volatile char room[7000]; __asm__(\"\" :: \"r\"(room)); }\nint main(int n, char **) { try { if (n) throw n; } catch (int) { deep(); } }");
    dir.sh("rustc -O a.rs -o rust && clang++-22 -O2 a.cpp -o cpp").run();
    let rust = usage(&dir, "rust");
    let (_, main) = rust.iter().find(|(name, _)| name.starts_with("_ZN1a4main")).unwrap();
    assert!(
        (90_000..90_100).contains(&number(&main["total_stack"]))
            && main["has_dynamic_stack"] == false,
        "{main}"
    );
    assert!((7000..7100).contains(&number(&usage(&dir, "cpp")["main"]["total_stack"])));

    dir.sh("strip cpp").run();
    for (arguments, fix) in [
        ("cpp", "before stripping"),
        ("a.c", "name a program"),
        ("a.ll --target riscv64-linux-gnu", "pass --target"),
    ] {
        pgokit!(dir).arg("resources").words(arguments).fails().stderr_has(fix);
    }
}

#[test]
fn a_chain_of_100000_functions_needs_no_deep_stack() {
    let dir = Scratch::new();
    let function = |index| {
        format!(
            ".type f{index},@function\nf{index}: push %rax\ncall f{}\npop %rax\nret\n.size f{index},.-f{index}\n",
            index + 1
        )
    };
    dir.write("chain.s", (0..100_000).map(function).collect::<String>());
    dir.llvm("clang", 22).words("-c chain.s").run();
    pgokit!(dir)
        .words("resources chain.o")
        .run()
        .stdout_has("f0: 1600000 bytes")
        .stdout_has("and 99970 more");
}
