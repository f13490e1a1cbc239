//! Interchange with stock on real programs.

use crate::common::{instrument, merge, profile_use, tidied};
use crate::compare::{EXACT_STOCK, assert_same_ir, assert_same_profile};
use pgokit_testkit::{Input, Language, Scratch, TextProfile, Workload};

/// Returns the folder, with our profile in `p.profdata` and stock's in `stock.profdata`.
fn train_both(workload: Workload, unstable: &[&str]) -> (Scratch, String) {
    let dir = Scratch::new();
    workload.stage(&dir);
    let exact = if workload.language == Language::Rust {
        "-Cllvm-args=-do-counter-promotion=false"
    } else {
        EXACT_STOCK
    };
    workload
        .build(
            &dir,
            &format!(
                "{}={} {exact}",
                workload.stock_instrument_flag(),
                dir.join("stock").display()
            ),
        )
        .run();
    let expected = workload.command(&dir, Input::Tiny).run().stdout;
    dir.llvm("llvm-profdata", 22).words("merge stock -o stock.profdata").run();

    dir.sh(workload.clean_line()).run();
    instrument(&dir).wrap(workload.build(&dir, "")).run();
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);
    let ours = merge(&dir);
    assert_eq!(ours, tidied(TextProfile::read(dir.join("raw"))));
    assert_same_profile(&ours, &TextProfile::read(dir.join("stock.profdata")), unstable);
    (dir, expected)
}

fn check_c_family(workload: Workload, unstable: &[&str], compile_one: &str) {
    let (dir, expected) = train_both(workload, unstable);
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
    let ours =
        profile_use(&dir, "--no-explain").words(compile_one).words("-S -emit-llvm -o -").run();
    assert_same_ir(&ours.stdout, &stock.stdout);
}

#[test]
fn lua() {
    // Tables hash pointers, and the cache of C strings goes by address.
    check_c_family(
        Workload::LUA,
        &["luaS_new"],
        "clang-22 -O2 -DLUA_USE_POSIX -include seeds.h package/lvm.c",
    );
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
    let (dir, expected) = train_both(workload, &["memchr"]);
    let stock = workload.build(&dir, &workload.stock_use_flag(&dir.join("p.profdata"))).run();
    stock.stderr_lacks("mismatch");
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);

    dir.sh("cp stock.profdata p.profdata").run();
    profile_use(&dir, "--exact --min-applied 100").wrap(workload.build(&dir, "")).run();
    assert_eq!(workload.command(&dir, Input::Tiny).run().stdout, expected);
}
