//! A profile from this machine applies to targets that have no runtime of ours.

use crate::common::{instrument, profile_use};
use crate::projects::{MACOS, WASM, WINDOWS, trained, trained_package, weights, with_other_rust};
use pgokit_testkit::{Scratch, pgokit, profdata};
use rstest::rstest;

const C: &str = "work.c main.c";
/// Links without a C library.
const WASM_LINK: &str = "clang-22 --target=wasm32 -nostdlib -Wl,--no-entry,--export-all";

fn ir(dir: &Scratch, options: &str, call: &str) -> String {
    profile_use(dir, options).words(call).words("-O2 -S -emit-llvm -o -").run().stdout
}

#[rstest]
fn c_gets_the_object_that_stock_makes_and_a_summary(
    #[values(
        WINDOWS,
        "i686-w64-mingw32",
        MACOS,
        WASM,
        "arm-linux-gnueabihf",
        "s390x-linux-gnu",
        "riscv64-linux-gnu",
        "thumbv7m-none-eabi",
        "x86_64-unknown-freebsd"
    )]
    target: &str,
) {
    let dir = trained(C);
    // COFF objects otherwise have a timestamp.
    let call = format!(
        "clang-22 --target={target} -O2 -w -mno-incremental-linker-compatible -c work.c -o"
    );
    dir.sh(&format!("{call} stock.o -fprofile-use=p.profdata")).run();
    profile_use(&dir, "--tuning none --exact").words(&call).arg("ours.o").run();
    assert!(dir.bytes("ours.o") == dir.bytes("stock.o"));
    let built = profile_use(&dir, "--min-applied 95").words(&call).arg("ours.o").run();
    built.stderr_has("of the compiled functions' counts on ").stderr_lacks("own passes");
}

#[rstest]
fn cxx_functions_get_their_own_counts_under_another_abi(
    #[values(
        WINDOWS,
        "i686-pc-windows-msvc",
        "x86_64-w64-mingw32",
        MACOS,
        WASM,
        "arm-linux-gnueabihf"
    )]
    target: &str,
) {
    let dir = trained("shapes.cpp");
    let profiles = |target: &str| {
        let call = format!("clang++-22 --target={target} shapes.cpp");
        let ir = ir(&dir, "--tuning none --min-applied 100", &call);
        // The virtual call is promoted.
        assert_eq!(
            ir.matches("if.true.direct_targ:").count() + ir.matches("icmp eq ptr").count(),
            1,
            "{ir}"
        );
        weights(&ir)
    };
    let (native, other) = (profiles("x86_64-linux-gnu"), profiles(target));
    let of = |all: &[(String, Vec<String>)], word: &str| {
        let named = all.iter().filter(|(name, _)| name.contains(word));
        Vec::from_iter(named.map(|(_, nodes)| nodes.clone()))
    };
    for word in ["record", "classify", "area", "measure"] {
        assert!(!of(&native, word).is_empty());
        assert_eq!(of(&other, word), of(&native, word), "{word}");
    }
}

#[rstest]
#[case("-stdlib=libstdc++", "-stdlib=libc++")]
#[case("-stdlib=libc++", "-stdlib=libstdc++")]
fn cxx_functions_are_found_with_another_standard_library(#[case] old: &str, #[case] new: &str) {
    let dir = Scratch::new();
    dir.write(
        "a.cpp",
        r#"#include <string>
        volatile int sink;
        [[gnu::noinline]] std::string *pick(std::string *a, std::string *b, int x) {
          for (int i = 0; i < 9; i++) if ((x + sink) % 10 == 0) sink = 0;
          return x ? a : b;
        }
        int main() { std::string a, b; for (int i = 0; i < 5000; i++) pick(&a, &b, i); }"#,
    );
    instrument(&dir).words("clang++-22 -O2 a.cpp -o app").arg(old).run();
    dir.sh("./app").run();
    profdata!(dir).words("merge raw --program app -o p.profdata").run();
    profile_use(&dir, "--min-applied 90")
        .words("clang++-22 -O2 a.cpp -o app")
        .arg(new)
        .run()
        .stderr_has("train with the same -stdlib");
}

#[test]
fn a_new_overload_on_the_trained_target_takes_no_counts() {
    let dir = trained("shapes.cpp");
    dir.write(
        "new.cpp",
        "volatile int s; namespace shapes { void record(unsigned x) { if (x % 100 < 97) s = 4; } }",
    );
    assert_eq!(weights(&ir(&dir, "", "clang++-22 new.cpp")), []);
}

#[test]
fn what_only_the_other_target_calls_is_not_cold() {
    let dir = trained(C);
    let profiles =
        weights(&ir(&dir, "--tuning none", &format!("clang-22 --target={WINDOWS} work.c")));
    let entry = |name: &str| profiles.iter().find(|it| it.0 == name).map(|it| &it.1[0][..]);
    assert_eq!(entry("fallback"), Some(r#"!{!"function_entry_count", i64 20000}"#));
    assert_eq!(entry("set_up"), None);
    assert_eq!(entry("unused"), Some(r#"!{!"function_entry_count", i64 0}"#));
}

#[rstest]
fn transforms_that_do_not_suit_a_target_are_left_out(
    #[values(WINDOWS, MACOS, WASM, "i686-linux-gnu", "x86_64-linux-gnux32")] target: &str,
) {
    let dir = trained(C);
    let options = "--cpu-clones --allocator mimalloc \
        --tuning lto,specialize,fast-paths,inline-std,split-functions,order-functions,ext-tsp,inline-more";
    let build = |target: &str| {
        let call = format!("clang-22 --target={target} -O2 -S work.c -o -");
        profile_use(&dir, options).words(&call).run()
    };
    build("x86_64-linux-gnu").stdout_has("lookup.cold").stdout_has("pgokit");
    let other = build(target)
        .stderr_has("do not suit: lto, specialize, fast-paths, inline-std, split-functions");
    assert!(
        !other.stdout.contains(".cold") && !other.stdout.contains("pgokit"),
        "{}",
        other.stdout
    );
}

#[rstest]
#[case(WINDOWS, "-Wl,-entry:main")]
#[case("x86_64-w64-mingw32", "-Wl,-e,main")]
#[case(MACOS, "-fno-stack-protector")]
#[case(WASM, "-Wl,--no-entry,--export-all")]
#[case("riscv32-none-elf", "-Wl,-e,main")]
fn the_builds_own_lto_links(#[case] target: &str, #[case] flags: &str) {
    let dir = trained(C);
    dir.write("library.c", "__attribute__((used)) void __main(void) {} void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) { return to; }");
    let call = format!("clang-22 --target={target} -O2 -flto=thin -fuse-ld=lld -nostdlib {flags}");
    let built = profile_use(&dir, "--min-applied 95")
        .words(&call)
        .words(C)
        .words("library.c -o other")
        .run();
    built.stderr_has("of the profile's counts").stderr_lacks("made without");
}

#[test]
fn cached_and_earlier_objects_stay_in_the_summary() {
    let dir = trained(C);
    let build = |steps: &str| {
        let script = format!("{steps} && {WASM_LINK} main.o libwork.a -o app.wasm");
        let build = profile_use(&dir, "--json").args(["sh", "-c", &script]);
        build.env("CCACHE_DIR", dir.join("ccache")).run().json()["applied_percent"]
            .as_f64()
            .unwrap()
    };
    let compile = "ccache clang-22 --target=wasm32 -mbulk-memory -O2 -c";
    let all = format!("{compile} main.c && {compile} work.c && llvm-ar-22 rc libwork.a work.o");
    let first = build(&all);
    assert!(first > 95.0);
    assert_eq!(build(&all), first);
    dir.sh("CCACHE_DIR=ccache ccache --print-stats").run().stdout_has("direct_cache_hit\t2");
    assert_eq!(build(&format!("{compile} main.c")), first);
}

#[test]
fn the_summary_is_that_of_the_target_with_the_least() {
    let dir = trained(C);
    dir.write("tool.c", "int a(void) { return 1; } int b(void) { return 2; } int main(void) {}");
    let wasm = format!("{WASM_LINK} -mbulk-memory -O2 {C} -o app.wasm");
    let build = |script: String| profile_use(&dir, "--min-applied 95").args(["sh", "-c", &script]);
    build(format!("clang-22 -O2 tool.c -o tool && {wasm}")).run().stderr_has("counts on wasm32");
    let without_work = format!("{WASM_LINK} -O2 main.c -Wl,--allow-undefined -o app.wasm");
    dir.write("main.c", dir.read("main.c") + "#ifdef __wasm__\nint lookup(__SIZE_TYPE__ x) { return x > 3 ? lookup(x / 2) + lookup(x - 1) : 1; }\n#endif");
    let both = build(format!("clang-22 -O2 {C} -o app && {without_work}")).fails();
    both.stderr_has("counts on wasm32").stderr_has("below --min-applied 95");
}

#[rstest]
#[case(WINDOWS, "app.exe")]
#[case(MACOS, "app")]
#[case(WASM, "app.wasm")]
fn cargo_builds_with_the_profile(#[case] target: &str, #[case] program: &str) {
    let dir = trained_package();
    let line = format!("cargo build --release --target {target}");
    let applied = |options: &str| {
        let build = profile_use(&dir, &format!("--json {options}")).words(&line);
        with_other_rust(build).run().json()["applied_percent"].as_f64().unwrap()
    };
    // The build for this machine must not count for the other target.
    with_other_rust(profile_use(&dir, "--exact")).words("cargo build --release").run();
    let exact = with_other_rust(profile_use(&dir, "--exact")).words(&line).output();
    exact.stderr_has("applied 0.0% of the profile's counts");
    let first = applied("");
    assert!(first > 90.0, "{first}");
    assert_eq!(applied(""), first, "with nothing to compile");
    dir.write("src/main.rs", dir.read("src/main.rs") + "\n");
    assert_eq!(applied(""), first, "with only the program to compile");

    let optimize = pgokit!(dir).words("optimize --profile p.profdata --min-applied 90 --build");
    with_other_rust(optimize.arg(&line)).run();
    assert!(dir.join(".pgokit/out/optimized").join(program).is_file());
}
