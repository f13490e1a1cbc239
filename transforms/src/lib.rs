//! The optimizations that a recipe can add to a profile, in one table.
//!
//! The command line, `pgokit.toml`, the wrappers, the search of `--tune` and the plugin all read
//! that table. A transform that only sets flags is one row. One with a pass of ours also has a
//! module with a `register` function, which its row names after `in`.

#![forbid(unsafe_code)]

#[cfg(feature = "passes")]
mod eligibility;
#[cfg(feature = "passes")]
mod fast_paths;
#[cfg(feature = "passes")]
mod multiversioning;
pub mod recipe;
mod row;
mod safeguard_options;
#[cfg(feature = "passes")]
pub mod safeguards;
#[cfg(feature = "passes")]
mod specialize;
#[cfg(feature = "passes")]
pub mod standard_library;

pub use row::{Phase, Row, Selection};

row::table! {
    Lto = Row {
        name: "lto",
        about: "Link-time optimization: pgokit's ThinLTO in clang, and fat LTO in rustc",
        phase: Phase::Lto,
        selection: Selection::OptimizeDefault,
        // rustc's thin LTO gains little over what Cargo does anyway.
        rustc_flags: &["-Clto=fat"],
        ..Row::EMPTY
    };
    ThinLto = Row {
        name: "thin-lto",
        about: "ThinLTO in rustc too",
        phase: Phase::Lto,
        rustc_flags: &["-Clto=thin"],
        ..Row::EMPTY
    };
    FullLto = Row {
        name: "full-lto",
        about: "LTO without a limit on the size of imported functions",
        phase: Phase::Lto,
        selection: Selection::Bundled,
        rustc_flags: &["-Clto=fat"],
        ..Row::EMPTY
    };
    Specialize in specialize = Row {
        name: "specialize",
        about: "Inline the common cases of hot memcpy, memcmp, dynamic_cast and the like, and bypass the PLT",
        phase: Phase::Ir { in_linker: false },
        selection: Selection::Default,
        ..Row::EMPTY
    };
    FastPaths in fast_paths = Row {
        name: "fast-paths",
        about: "Outline slow paths, so that early returns skip the prologue where shrink-wrapping fails",
        phase: Phase::Ir { in_linker: true },
        selection: Selection::Default,
        ..Row::EMPTY
    };
    InlineStd = Row {
        name: "inline-std",
        about: "Give hot calls of std::string and the streams a profiled copy of the library's code",
        phase: Phase::Ir { in_linker: false },
        selection: Selection::Default,
        ..Row::EMPTY
    };
    Cspgo = Row {
        name: "second-round",
        about: "Context-sensitive PGO (CSPGO): instrument and train again after inlining",
        phase: Phase::ContextSensitive,
        selection: Selection::Bundled,
        is_portable: true,
        ..Row::EMPTY
    };
    InlineMore = Row {
        name: "inline-more",
        about: "Raise the inliner's threshold for hot call sites",
        selection: Selection::Bundled,
        llvm_options: &["-hot-callsite-threshold=12000", "-inline-enable-cost-benefit-analysis=false"],
        is_portable: true,
        ..Row::EMPTY
    };
    ExtTsp = Row {
        name: "ext-tsp",
        about: "Place blocks by the ext-TSP model",
        selection: Selection::Bundled,
        llvm_options: &["-enable-ext-tsp-block-placement"],
        is_portable: true,
        ..Row::EMPTY
    };
    SplitFunctions = Row {
        name: "split-functions",
        about: "Move cold blocks out of their functions (machine function splitting)",
        llvm_options: &["-enable-split-machine-functions"],
        ..Row::EMPTY
    };
    OrderFunctions = Row {
        name: "order-functions",
        about: "Have lld place the hottest functions first",
        clang_flags: &["-ffunction-sections"],
        ..Row::EMPTY
    };
    AlignBranches = Row {
        name: "align-branches",
        about: "Keep x86 branches within 32-byte boundaries",
        llvm_options: &["-x86-branches-within-32B-boundaries"],
        is_portable: true,
        ..Row::EMPTY
    };
    Bolt = Row {
        name: "bolt",
        about: "Train again, and have BOLT lay out the linked program",
        phase: Phase::PostLink,
        selection: Selection::Bundled,
        ..Row::EMPTY
    };
    ColdForSize = Row {
        name: "cold-for-size",
        about: "Optimize for size what training ran seldom or never, as LLVM's own PGO does",
        is_portable: true,
        ..Row::EMPTY
    };
    Mimalloc = Row {
        name: "mimalloc",
        about: "Link mimalloc into programs, and inline its fast paths under LTO",
        phase: Phase::ProgramLink,
        selection: Selection::Extra,
        ..Row::EMPTY
    };
    HugeHeap = Row {
        name: "huge-heap",
        about: "Have mimalloc ask for transparent huge pages",
        phase: Phase::ProgramLink,
        ..Row::EMPTY
    };
    Multiversioning in multiversioning = Row {
        name: "cpu-clones",
        about: "Function multiversioning: add AVX2 versions of hot functions",
        phase: Phase::Ir { in_linker: false },
        selection: Selection::Extra,
        ..Row::EMPTY
    };
}
