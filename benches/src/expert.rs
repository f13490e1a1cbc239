//! What experts script around stock PGO: full LTO, context-sensitive PGO, Ext-TSP and BOLT.

use std::path::Path;

use pgokit_testkit::{Cmd, Input, Language, Workload, llvm};

use crate::builds::sources_digest;
use crate::{Build, Variant, cached};

const EXT_TSP: &str = "-enable-ext-tsp-block-placement";
const BOLT_LAYOUT: &str = "-reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions \
    -split-all-cold -split-eh -no-huge-pages";

/// `stock_profile` is that of stock's usual instrumented build.
pub fn expert(workload: Workload, stock_profile: &Path) -> Build {
    let key = (sources_digest(workload), stock_profile);
    let dir = cached(&format!("{}-expert", workload.name), key, |dir| {
        eprintln!("building {} by the expert's recipe", workload.name);
        workload.stage(dir);
        match workload.language {
            Language::Rust => with_rustc(workload, dir),
            _ => with_clang(workload, dir, stock_profile),
        }
        with_bolt(workload, dir);
    });
    Build { workload, variant: Variant::plain(), dir }
}

fn train_and_merge(workload: Workload, dir: &Path, earlier: Option<&Path>) -> String {
    workload.command(dir, Input::Train).env("LLVM_PROFILE_FILE", dir.join("raw/%m.profraw")).run();
    llvm("llvm-profdata", 22).words("merge raw -o expert.profdata").args(earlier).dir(dir).run();
    Cmd::sh(workload.clean_line()).dir(dir).run();
    workload.stock_use_flag(&dir.join("expert.profdata"))
}

fn with_clang(workload: Workload, dir: &Path, regular: &Path) {
    let build = |flags: &str| {
        let flags = format!("-flto -fuse-ld=lld -Wno-unused-command-line-argument {flags}");
        workload.build(dir, &flags).env("LLVM_PROFILE_FILE", "/dev/null").run();
    };
    build(&format!("{} -fcs-profile-generate", workload.stock_use_flag(regular)));
    let with_cs_counts = train_and_merge(workload, dir, Some(regular));
    build(&format!("{with_cs_counts} -Wl,-mllvm,{EXT_TSP},--emit-relocs"));
}

/// rustc has no context-sensitive PGO, and its LTO settings change the names in a profile.
fn with_rustc(workload: Workload, dir: &Path) {
    let build = |flags: &str| {
        let command = workload.build(dir, flags).env("CARGO_PROFILE_RELEASE_LTO", "fat");
        command.env("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "1").run();
    };
    build(workload.stock_instrument_flag());
    let profile = train_and_merge(workload, dir, None);
    build(&format!("{profile} -Cllvm-args={EXT_TSP} -Clink-arg=-Wl,--emit-relocs"));
}

fn with_bolt(workload: Workload, dir: &Path) {
    let (program, counts) = (workload.program, dir.join("bolt.fdata"));
    let bolt =
        || Cmd::new("/usr/lib/llvm-22/bin/llvm-bolt").args(["linked", "-o", program]).dir(dir);
    Cmd::new("mv").args([program, "linked"]).dir(dir).run();
    bolt().args(["-instrument", "-instrumentation-file"]).arg(&counts).run();
    workload.command(dir, Input::Train).run();
    bolt().words(BOLT_LAYOUT).arg("-data").arg(counts).run();
}
