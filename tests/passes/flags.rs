//! The compilers' other PGO flags do under pgokit what they do with stock.

use crate::common::{counts, instrument, merge, profile_use, remarks, stage};
use crate::compare::{EXACT_STOCK, assert_same_ir, assert_same_profile, stock_counts, stock_use};
use pgokit_testkit::{Scratch, TextProfile, in_each_clang, pgokit, profdata};
use rstest::rstest;

const BRANCHES: &str = "clang-22 -O2 -Werror sub/dir/branches.c";

fn with_branches() -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "tests/passes/cases/branches.c");
    dir.sh("mkdir -p sub/dir && mv branches.c sub/dir").run();
    dir
}

/// Trains both ways, and returns the profile once it is known to equal stock's.
#[track_caller]
fn train_like_stock(dir: &Scratch, compile: &str) -> TextProfile {
    instrument(dir).words(compile).words("-o ours").run().stderr_lacks("pgokit");
    dir.sh(&format!("{compile} -fprofile-generate=stock {EXACT_STOCK} -o theirs")).run();
    dir.sh("rm -rf raw stock; ./ours; ./theirs").run();
    let ours = counts(dir);
    assert_same_profile(&ours, &stock_counts(dir, "stock", 22), &[]);
    ours
}

/// Returns the optimized IR once it is known to equal stock's.
#[track_caller]
fn use_like_stock(dir: &Scratch, compile: &str) -> String {
    let as_text = format!("{compile} -S -emit-llvm -o -");
    let stock = dir.sh(&format!("{as_text} -fprofile-use=p.profdata")).run().stdout;
    assert_same_ir(
        &profile_use(dir, "--no-explain --tuning none").words(&as_text).run().stdout,
        &stock,
    );
    stock
}

#[rstest]
#[case("-fprofile-list=list")]
#[case("-fprofile-list=only")]
#[case("-fprofile-function-groups=2 -fprofile-selected-function-group=1")]
#[case("-mllvm -disable-vp")]
#[case("-mllvm -pgo-instr-select=false")]
#[case("-mllvm -pgo-instr-memop=false")]
#[case("-mllvm -pgo-memop-optimize-memcmp-bcmp=false")]
#[case("-Xclang -mllvm -Xclang -pgo-instrument-entry")]
#[case("-mllvm -pgo-instrument-loop-entries")]
#[case("-mllvm -pgo-function-size-threshold=12")]
#[case("-mllvm -pgo-critical-edge-threshold=0")]
#[case("-mllvm -static-func-full-module-prefix=false")]
#[case("-mllvm -static-func-strip-dirname-prefix=1")]
fn flags_that_change_what_is_counted(#[case] flags: &str) {
    let dir = with_branches();
    dir.write("list", "[llvm]\nfunction:main=skip\ndefault:allow\n");
    dir.write("only", "fun:main\n");
    let usual = train_like_stock(&dir, BRANCHES);
    let compile = format!("{BRANCHES} -Wno-backend-plugin {flags}");
    assert!(train_like_stock(&dir, &compile) != usual);
    use_like_stock(&dir, &compile);
}

#[test]
fn disabling_the_preinliner_counts_as_with_stock() {
    train_like_stock(&with_branches(), &format!("{BRANCHES} -mllvm -disable-preinline"));
}

#[rstest]
#[case("-icp-max-annotations=1")]
#[case("-memop-max-annotations=1")]
#[case("-pgo-cold-func-opt=minsize")]
fn flags_that_change_what_a_profile_does(#[case] flags: &str) {
    let dir = with_branches();
    dir.write(
        "sub/dir/branches.c",
        dir.read("sub/dir/branches.c") + "int unused(int n) { return n * n; }",
    );
    train_like_stock(&dir, BRANCHES);
    let base = format!("{BRANCHES} -mllvm -disable-icp -mllvm -disable-memop-opt");
    let usual = use_like_stock(&dir, &base);
    assert!(use_like_stock(&dir, &format!("{base} -mllvm {flags}")) != usual, "{flags}");
}

#[test]
fn disabling_the_entry_count_fix_applies_as_with_stock() {
    let dir = with_branches();
    train_like_stock(&dir, BRANCHES);
    let flags = "-mllvm -disable-icp -mllvm -disable-memop-opt -mllvm -pgo-fix-entry-count=false";
    use_like_stock(&dir, &format!("{BRANCHES} {flags}"));
}

in_each_clang!(warnings_and_remarks_know_the_profile);
fn warnings_and_remarks_know_the_profile(version: u32) {
    let dir = Scratch::new();
    let source = "volatile int v;\n__attribute__((noinline)) void f(int n) { if (__builtin_expect(n >= 0, 0)) v++, v++; else v = 0; }\n\
                  static void g(int n) { f(n); }\nint main(void) { for (int i = 0; i < 9999; i++) g(i); }\n";
    dir.write("a.c", source);
    let compile = format!("clang-{version} -O2 -g a.c");
    instrument(&dir).words(&compile).run();
    dir.sh("rm -rf raw; ./a.out").run();
    merge(&dir);
    let flags = "-Wmisexpect -Rpass-missed=inline -fdiagnostics-show-hotness";
    let stock = dir.sh(&format!("{compile} {flags} {}", stock_use(&dir, version))).run();
    let stock = stock.stderr_has("[-Wmisexpect]").stderr_has("(hotness: 9999)");
    profile_use(&dir, "").words(&compile).words(flags).run().stderr_has(&stock.stderr);

    dir.write("a.c", format!("{source}void added(void) {{}}"));
    let warned =
        profile_use(&dir, "").words(&compile).words("-mllvm -pgo-warn-missing-function").run();
    warned.stderr_has("no profile data available for function added").stderr_lacks("function main");
}

#[rstest]
#[case("cc -O2 -Werror -include a.h a.c")]
#[case("cc -O2 -Werror -include a.h -E a.c -o a.i && cc -O2 -Werror a.i")]
#[case("cc -O2 -Werror -xc-header a.h -o a.pch && cc -O2 -Werror -include-pch a.pch a.c")]
#[case("cc -O2 -Werror -include a.h -save-temps a.c")]
#[case("cc -O2 -Werror -include a.h -fembed-bitcode=all a.c")]
fn macros_are_defined_wherever_source_is_read(#[case] line: &str) {
    let dir = Scratch::new();
    dir.write("a.h", "#include <profile/instr_prof_interface.h>\n#ifdef __LLVM_INSTR_PROFILE_USE\nint optimized;\n#endif\n");
    dir.write("a.c", "volatile int v;\n__attribute__((noinline)) void warm(void) { v++; }\nint main(void) { warm(); warm(); __llvm_profile_reset_counters(); warm(); }");
    assert_eq!(instrument(&dir).args(["sh", "-c", line]).run().stderr, "");
    dir.sh("rm -rf raw; ./a.out").run();
    assert_eq!(merge(&dir).function("warm").counters, [1]);
    profile_use(&dir, "--min-applied 100").args(["sh", "-c", line]).run();
    dir.cmd("nm").arg("a.out").run().stdout_has("optimized");
}

#[test]
fn a_file_may_opt_out_name_its_profile_or_use_gcov_too() {
    let dir = Scratch::new();
    dir.write("a.c", "char __llvm_profile_filename[] = \"raw/named.profraw\";\nint b(void);\nint main(void) { return b(); }");
    dir.write("b.c", "int b(void) { return 0; }");
    let line = "cc -c -fno-profile-generate -fno-profile-use b.c && cc --coverage a.c b.o";
    assert_eq!(instrument(&dir).args(["sh", "-c", line]).run().stderr, "");
    dir.cmd("./a.out").run();
    assert_eq!((dir.files("named.profraw").len(), dir.files(".gcda").len()), (1, 1));
    assert!(merge(&dir).find("b").is_none());
    profile_use(&dir, "--min-applied 100")
        .args(["sh", "-c", line])
        .run()
        .stderr_lacks("did not run");
    assert!(!dir.read("b.o").contains(".pgokit"));
}

in_each_clang!(cspgo_counts_and_applies_as_with_stock);
fn cspgo_counts_and_applies_as_with_stock(version: u32) {
    let dir = with_branches();
    let compile = format!("clang-{version} -O2 -Werror sub/dir/branches.c");
    instrument(&dir).words(&compile).run();
    dir.cmd("./a.out").run();
    merge(&dir);
    let first = stock_use(&dir, version);
    dir.sh(&format!("{compile} {first} -fcs-profile-generate=stock {EXACT_STOCK} && ./a.out"))
        .run();
    profile_use(&dir, "").words(&compile).arg("-fcs-profile-generate=second").run();
    dir.sh("./a.out && nm a.out").run().stdout_has("pgokit");
    let second = TextProfile::read(dir.join("second"));
    assert_eq!(second.flags, ["csir"]);
    assert_same_profile(&second, &stock_counts(&dir, "stock", version), &[]);

    profdata!(dir).words("merge p.profdata second -o p.profdata").run();
    let as_text = format!("{compile} -S -emit-llvm -o -");
    let stock = dir.sh(&format!("{as_text} {}", stock_use(&dir, version))).run();
    let ours =
        profile_use(&dir, "--no-explain --tuning none --min-applied 100").words(&as_text).run();
    assert_same_ir(&ours.stdout_has("CSProfileSummary").stdout, &stock.stdout);
}

#[test]
fn under_lto_the_linker_does_the_second_round() {
    let dir = with_branches();
    let compile = format!("{BRANCHES} -flto=thin -fuse-ld=lld-22");
    instrument(&dir).words(&compile).run();
    dir.cmd("./a.out").run();
    merge(&dir);
    profile_use(&dir, "")
        .words(&compile)
        .arg("-fcs-profile-generate=second")
        .run()
        .stderr_lacks("LLVM's own passes");
    dir.cmd("./a.out").run();
    profdata!(dir).words("merge p.profdata second -o p.profdata").run();
    let in_steps = format!(
        "{BRANCHES} -flto=thin -c && clang-22 -O2 -flto=thin -fuse-ld=lld-22 -Wl,--save-temps branches.o"
    );
    profile_use(&dir, "--min-applied 100").args(["sh", "-c", &in_steps]).run();
    let optimized = dir
        .llvm("llvm-dis", 22)
        .stdin(dir.bytes(dir.files("5.precodegen.bc").pop().unwrap()))
        .run();
    optimized.stdout_has("CSProfileSummary");
}

#[test]
fn vtables_are_profiled_on_request() {
    let dir = Scratch::new();
    dir.write(
        "v.cpp",
        "struct B { virtual int f(int) = 0; virtual int g(int n) { return n; } };\n\
         struct D : B { int f(int n) override; };\nint D::f(int n) { return n + 1; }\n\
         namespace { struct E : B { int f(int n) override { return n * 3; } }; }\n\
         __attribute__((noinline)) int call(B *b, int n) { return b->f(n) + b->g(n); }\n\
         int main() { B *volatile d = new D, *volatile e = new E; int s = 0;\n\
         for (int i = 0; i < 10000; i++) s += call(i % 3 ? d : e, i); return s == 1; }",
    );
    let compile = "clang++-22 -O2 -flto=thin -fwhole-program-vtables v.cpp";
    train_like_stock(
        &dir,
        &format!("{compile} -fuse-ld=lld-22 -mllvm -enable-vtable-value-profiling"),
    );
    profdata!(dir).words("merge raw --keep-vtable-symbols -o p.profdata").run();
    let shown =
        dir.llvm("llvm-profdata", 22).words("show --all-functions --show-vtables p.profdata").run();
    shown.stdout_has("_ZTV1D").stdout_has("v.cpp;_ZTVN12_GLOBAL__N_11EE");
    let flags = "-mllvm -enable-vtable-profile-use -mllvm -disable-icp";
    let optimized = use_like_stock(&dir, &format!("{compile} {flags}"));
    assert!(optimized.contains("!\"VP\", i32 2, i64 10000") && optimized.contains("!PGOName"));
}

#[test]
fn a_remapping_file_finds_renamed_functions() {
    let dir = Scratch::new();
    dir.write("a.cpp", "volatile int v;\nnamespace N { __attribute__((noinline)) void f(int n) { if (n & 3) v++; } }\nint main() { for (int i = 0; i < 99; i++) N::f(i); }");
    instrument(&dir).words("clang++-22 -O2 -DN=before a.cpp").run();
    dir.cmd("./a.out").run();
    merge(&dir);
    let compile = "clang++-22 -O2 -DN=after a.cpp -fprofile-remapping-file=map";
    dir.write("map", "# moved\nname 6before 5after\n");
    assert!(use_like_stock(&dir, compile).contains("\"function_entry_count\", i64 99}"));
    dir.write("map", "\u{feff}# moved\r\n\r\nname\t6before 5after \r\n");
    profile_use(&dir, "--exact --min-applied 100").words(compile).run();
    dir.write("map", "\nnamespace 6before 5after\n");
    profile_use(&dir, "").words(compile).fails().stderr_has("map:2: expected `name`");
}

#[rstest]
fn what_only_stock_can_do_is_left_to_it_and_said(#[values(22, 23)] version: u32) {
    let dir = with_branches();
    let line = format!(
        "clang-{version} -O2 -ftemporal-profile -c sub/dir/branches.c && clang-{version} branches.o"
    );
    let built = pgokit!(dir).words("instrument --raw-dir raw -- sh -c").arg(&line).run();
    assert!(remarks(&built).iter().any(|remark| remark.contains("-pgo-temporal-instrumentation")));
    dir.sh("rm -rf raw; ./a.out").run();
    assert_eq!(profdata!(dir).words("merge raw -o p.profdata").run().stderr, "");
    assert_eq!(
        profdata!(dir).words("show --json p.profdata").run().json()["kind"]["temporal"],
        true
    );
    instrument(&dir).args(["sh", "-c", &line]).fails().stderr_has("--passes auto");
}

#[rstest]
#[case(22, 16)]
#[case(16, 22)]
#[case(22, 23)]
#[case(23, 22)]
fn a_profile_applies_in_older_and_newer_clangs(#[case] trained: u32, #[case] used: u32) {
    let dir = with_branches();
    let compile = |version| format!("clang-{version} -O2 -Werror sub/dir/branches.c");
    instrument(&dir).words(&compile(trained)).run();
    dir.sh("rm -rf raw; ./a.out").run();
    profdata!(dir).words(&format!("merge raw --llvm-version {trained} -o p.profdata")).run();
    let applied = profile_use(&dir, "--min-applied 90")
        .words(&compile(used))
        .words("-Rpass=pgo-icall-prom")
        .run();
    applied.stderr_has("Promote indirect call");
    let older = pgokit!(dir)
        .words("profile-use --profile p.profdata -- clang-14 -O2 sub/dir/branches.c")
        .run();
    older.stderr_has("need LLVM 16 or later");
}

/// LLVM 23 numbers its branches in another way, and fingerprints must not follow it.
#[test]
fn fingerprints_from_clang_22_fit_in_clang_23() {
    let dir = with_branches();
    let shapes = [22, 23].map(|version| {
        instrument(&dir).words(&format!("clang-{version} -c sub/dir/branches.c")).run();
        dir.cmd("objcopy").words("--dump-section .pgokit.shapes=shapes branches.o").run();
        dir.bytes("shapes")
    });
    assert!(shapes[0] == shapes[1]);
}
