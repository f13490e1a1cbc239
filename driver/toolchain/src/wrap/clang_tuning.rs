//! The flags of a clang call that are not for PGO itself: tunings, and block maps for `explain`.

use super::call::{ANALYSIS_MAP, Call, EXT_TSP, SPLIT_FUNCTIONS, within_build_script};
use super::clang_call::{ClangCall, Goal};
use super::gold;
use crate::compiler::Compiler;
use crate::llvm;
use crate::process::joined;
use crate::stage::Tuning;
use anyhow::Result;
use std::ffi::OsString;

#[derive(Default)]
struct Flags(Vec<OsString>);

impl Flags {
    fn add(&mut self, flags: &[&str]) {
        self.0.extend(flags.iter().map(OsString::from));
    }

    /// The driver refuses flags for code generation beside `-fembed-bitcode`, but passes them on.
    fn add_for_code(&mut self, parsed: &ClangCall, flags: &[&str]) {
        for flag in flags {
            self.add(if parsed.embeds_bitcode { &["-Xclang"] } else { &[] });
            self.add(&[flag]);
        }
    }
}

/// rustc links what a build script compiles, and would not know what to do with bitcode.
fn adds_thin_lto(call: &Call, parsed: &ClangCall) -> bool {
    call.brief.stage.tuning.contains(&Tuning::ThinLto)
        && parsed.goal > Goal::Assembly
        && !within_build_script()
}

/// Whether the linker will do the optimizing.
pub fn has_lto(call: &Call, parsed: &ClangCall) -> bool {
    parsed.lto || adds_thin_lto(call, parsed)
}

pub fn block_maps(call: &Call, parsed: &ClangCall) -> Vec<OsString> {
    let mut flags = Flags::default();
    if gold::rejects_block_maps(parsed) {
        call.remark(gold::REMARK);
        return flags.0;
    }
    // GNU as, which may be given this assembly, does not know the section's type.
    if parsed.compiles() && parsed.goal != Goal::Assembly && !parsed.external_assembler {
        flags.add_for_code(parsed, &["-fbasic-block-address-map", "-mllvm", ANALYSIS_MAP]);
    }
    if parsed.links() && has_lto(call, parsed) {
        if parsed.uses_linker("lld") || adds_thin_lto(call, parsed) {
            flags.add(&["-Wl,--lto-basic-block-address-map"]);
            flags.add(&["-Xlinker", "-mllvm", "-Xlinker", ANALYSIS_MAP]);
        } else {
            call.remark("only lld keeps the block maps for `pgokit explain` under LTO; link with -fuse-ld=lld to have them");
        }
    }
    flags.0
}

pub fn tunings(call: &Call, compiler: &Compiler, parsed: &ClangCall) -> Result<Vec<OsString>> {
    let mut flags = Flags::default();
    let stage = &call.brief.stage;
    let has = |tuning| stage.tuning.contains(&tuning);
    let thin_lto = adds_thin_lto(call, parsed);
    let (compiles, links) = (parsed.compiles(), parsed.goal >= Goal::Relocatable);
    if thin_lto && !parsed.lto && (compiles || links) {
        flags.add(&["-flto=thin"]);
    }
    if links && (thin_lto || has(Tuning::OrderFunctions)) {
        flags.add(&["-fuse-ld=lld"]);
        flags.0.push(joined("--ld-path=", llvm::tool("ld.lld", compiler.llvm)?));
    }
    for (tuning, option) in [(Tuning::ExtTsp, EXT_TSP), (Tuning::SplitFunctions, SPLIT_FUNCTIONS)] {
        if has(tuning) && compiles {
            flags.add_for_code(parsed, &["-mllvm", option]);
        }
        if has(tuning) && links && has_lto(call, parsed) {
            flags.0.push(joined("-Wl,-plugin-opt=", option));
        }
    }
    if has(Tuning::OrderFunctions) && compiles {
        flags.add_for_code(parsed, &["-ffunction-sections"]);
    }
    if has(Tuning::OrderFunctions) && parsed.links() {
        flags.add(&["-Wl,--no-warn-symbol-ordering", "-Xlinker"]);
        flags.0.push(joined("--symbol-ordering-file=", stage.order_file()));
    }
    Ok(flags.0)
}
