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
        selection: Selection::Searched { rank: 1, in_bundle: true },
        rustc_flags: &["-Clto=fat"],
        ..Row::EMPTY
    };
    Specialize in specialize = Row {
        name: "specialize",
        about: "Inline the common sizes of hot memcpy, memcmp and the like, and bypass the PLT",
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
    Cspgo = Row {
        name: "second-round",
        about: "Context-sensitive PGO (CSPGO): instrument and train again after inlining",
        phase: Phase::ContextSensitive,
        selection: Selection::Searched { rank: 2, in_bundle: true },
        ..Row::EMPTY
    };
    InlineMore = Row {
        name: "inline-more",
        about: "Raise the inliner's threshold for hot call sites",
        selection: Selection::Searched { rank: 4, in_bundle: true },
        llvm_options: &["-hot-callsite-threshold=12000", "-inline-enable-cost-benefit-analysis=false"],
        ..Row::EMPTY
    };
    ExtTsp = Row {
        name: "ext-tsp",
        about: "Place blocks by the ext-TSP model",
        selection: Selection::Searched { rank: 6, in_bundle: true },
        llvm_options: &["-enable-ext-tsp-block-placement"],
        ..Row::EMPTY
    };
    SplitFunctions = Row {
        name: "split-functions",
        about: "Move cold blocks out of their functions (machine function splitting)",
        selection: Selection::Searched { rank: 7, in_bundle: false },
        llvm_options: &["-enable-split-machine-functions"],
        ..Row::EMPTY
    };
    OrderFunctions = Row {
        name: "order-functions",
        about: "Have lld place the hottest functions first",
        selection: Selection::Searched { rank: 8, in_bundle: false },
        clang_flags: &["-ffunction-sections"],
        ..Row::EMPTY
    };
    AlignBranches = Row {
        name: "align-branches",
        about: "Keep x86 branches within 32-byte boundaries",
        selection: Selection::Searched { rank: 5, in_bundle: false },
        llvm_options: &["-x86-branches-within-32B-boundaries"],
        ..Row::EMPTY
    };
    Bolt = Row {
        name: "bolt",
        about: "Train again, and have BOLT lay out the linked program",
        phase: Phase::PostLink,
        selection: Selection::Searched { rank: 3, in_bundle: true },
        ..Row::EMPTY
    };
    ColdForSize = Row {
        name: "cold-for-size",
        about: "Optimize for size what training ran seldom or never, as LLVM's own PGO does",
        ..Row::EMPTY
    };
    Mimalloc = Row {
        name: "mimalloc",
        about: "Link programs with the mimalloc allocator",
        phase: Phase::ProgramLink,
        selection: Selection::Extra,
        // A C++ program may call only `new`, which the library replaces too.
        clang_flags: &["-Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state"],
        // Unlike `-Clink-arg`, this puts the library before libc on the linker's command line.
        rustc_flags: &["-ldylib=mimalloc"],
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
