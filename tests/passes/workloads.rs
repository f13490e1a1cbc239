//! Interchange with stock on real programs.

use crate::common::{instrument, merge, profile_use, tidied};
use crate::compare::{EXACT_STOCK, assert_same_ir, assert_same_profile, stock_counts, stock_use};
use pgokit_testkit::{
    Cmd, Input, Language, Scratch, TextProfile, Workload, in_each_clang, profdata,
};
use rstest::rstest;

fn build(workload: Workload, dir: &Scratch, version: u32, flags: &str) -> Cmd {
    // conda-forge's clangs have a root of their own, without the JSON library.
    let build = workload.build(dir, flags).env("CPPFLAGS", "-idirafter /usr/include");
    build.env("CC", format!("clang-{version}")).env("CXX", format!("clang++-{version}"))
}

/// Returns the folder, with our profile in `p.profdata` and stock's in `stock.profdata`.
fn train_both(workload: Workload, version: u32, unstable: &[&str]) -> (Scratch, String) {
    let dir = Scratch::new();
    workload.stage(&dir);
    let exact = if workload.language == Language::Rust {
        "-Cllvm-args=-do-counter-promotion=false"
    } else {
        EXACT_STOCK
    };
    let counting =
        format!("{}={} {exact}", workload.stock_instrument_flag(), dir.join("stock").display());
    build(workload, &dir, version, &counting).run();
    let expected = workload.command(&dir, Input::Tiny).run().stdout;
    let merger = if version == 22 { dir.llvm("llvm-profdata", 22) } else { profdata!(dir) };
    merger.words("merge stock -o stock.profdata").run();

    dir.sh(workload.clean_line()).run();
    instrument(&dir).wrap(build(workload, &dir, version, "")).run();
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);
    let ours = merge(&dir);
    assert_eq!(ours, tidied(TextProfile::read(dir.join("raw"))));
    assert_same_profile(&ours, &stock_counts(&dir, "stock", version), unstable);
    (dir, expected)
}

fn check_c_family(workload: Workload, unstable: &[&str], compile_one: &str) {
    let (dir, expected) = train_both(workload, 22, unstable);
    dir.sh(workload.clean_line()).run();
    workload
        .build(
            &dir,
            &format!("{} -Werror=backend-plugin", workload.stock_use_flag(&dir.join("p.profdata"))),
        )
        .run();
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);

    dir.sh(workload.clean_line()).run();
    dir.sh("cp stock.profdata p.profdata").run();
    profile_use(&dir, "--min-applied 100").wrap(workload.build(&dir, "")).run();
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);
    let stock = dir.sh(&format!("{compile_one} -S -emit-llvm -o - -fprofile-use=p.profdata")).run();
    let ours = profile_use(&dir, "--no-explain --tuning none")
        .words(compile_one)
        .words("-S -emit-llvm -o -")
        .run();
    assert_same_ir(&ours.stdout, &stock.stdout);
}

/// These use Lua's cache of C strings, which goes by their addresses.
const LUA_UNSTABLE: &[&str] = &["luaS_new", "luaS_clearcache"];

#[test]
fn lua() {
    check_c_family(
        Workload::LUA,
        LUA_UNSTABLE,
        "clang-22 -O2 -DLUA_USE_POSIX -include seeds.h package/lvm.c",
    );
}

in_each_clang!(lua_in_other_clangs except 22);
/// Every name, hash and count equals that of the compiler's own passes, and so does optimized IR.
fn lua_in_other_clangs(version: u32) {
    let (dir, _) = train_both(Workload::LUA, version, LUA_UNSTABLE);
    let compile = format!(
        "clang-{version} -O2 -DLUA_USE_POSIX -include seeds.h package/lvm.c -S -emit-llvm -o -"
    );
    let stock = dir.sh(&format!("{compile} {}", stock_use(&dir, version))).run();
    assert_same_ir(
        &profile_use(&dir, "--no-explain --tuning none").words(&compile).run().stdout,
        &stock.stdout,
    );
}

#[rstest]
#[ignore = "takes minutes; scripts/compiler-matrix runs it"]
fn cpp_in_other_clangs(#[values(16, 17, 18, 19, 20, 21, 23)] version: u32) {
    train_both(Workload::CPP, version, &["basic_stringIcSt11char_traitsIcESaIcEE"]);
}

#[test]
fn cpp_with_exceptions_templates_and_virtual_calls() {
    // The C++ library has its own copy, so only calls that were inlined are counted.
    check_c_family(
        Workload::CPP,
        &["basic_stringIcSt11char_traitsIcESaIcEE9push_back"],
        "clang++-22 -O2 -std=c++17 rules.cpp",
    );
}

#[test]
fn rust_with_dependencies() {
    let workload = Workload::RUST;
    // memchr takes other paths by the alignment of its buffers.
    let (dir, expected) = train_both(workload, 22, &["memchr"]);
    let stock = workload.build(&dir, &workload.stock_use_flag(&dir.join("p.profdata"))).run();
    stock.stderr_lacks("mismatch");
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);

    dir.sh("cp stock.profdata p.profdata").run();
    profile_use(&dir, "--exact --min-applied 100").wrap(workload.build(&dir, "")).run();
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);
}
