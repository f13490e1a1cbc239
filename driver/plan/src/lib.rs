//! Decides what to add to a compiler call. It is a pure function: it reads no file, runs no program
//! and prints nothing.
//!
//! [`plan_clang`] and [`plan_rustc`] take the parsed call and a [`Context`], which has the
//! [`Stage`], the [`Compiler`] and the [`Facts`] that the wrapper has looked up. They return a
//! [`Plan`], which `pgokit-wrap` carries out. The tables in `tests` show what each kind of call
//! gets.

#![forbid(unsafe_code)]

pub mod allocator;
mod clang;
mod clang_lto;
mod compiler;
mod context;
mod line_tables;
mod link_flags;
mod pgo_flags;
mod plan;
mod rustc;
mod rustc_lto;
mod stage;

pub use clang::{plan_backend, plan_clang};
pub use compiler::{Compiler, OLDEST_LLVM};
pub use context::{CargoFacts, Context, Facts, choose_passes};
pub use plan::{
    AllocatorFiles, Argument, CacheFile, LinkHook, Optional, Output, OutputKind, Plan, RuntimeFile,
};
pub use rustc::{HOST_CODEGEN_UNITS, plan_rustc};
pub use stage::{BoltStep, Passes, Stage};
