//! The runtime that instrumented programs link. Each executable and shared library, which we call
//! a *module*, has its own copy.
//!
//! Counts live in the raw file from the start, as in LLVM's continuous mode. The file is a sequence
//! of *segments*, each a complete profile. One is mapped over the module's counters, and each
//! further thread gets its own. Nothing has to be written at exit, so no counts are lost if the
//! process is killed.
//!
//! Each layer uses only those below it:
//!
//! | layer | job |
//! |---|---|
//! | `entry` | what the program, its instrumented code and the C library call, and the rules for that |
//! | `process` | the state behind the lock: threads, forks, and when counts are saved |
//! | `storage` | the raw file, its segments, and the memory that one thread counts in |
//! | `layout` | where everything lies in a segment |
//! | `sys` | system calls, linker-defined symbols and architecture-specific code |
//!
//! [`abi`] is what the instrumenting pass needs to know. `unsafe` is confined to `entry` and `sys`.
//! `docs/runtime.md` describes the behaviour and the file.
#![no_std]
#![deny(unsafe_code)]

pub mod abi;

#[cfg(feature = "standalone")]
#[allow(unsafe_code)]
mod entry;
#[cfg(feature = "standalone")]
mod layout;
#[cfg(feature = "standalone")]
mod process;
#[cfg(feature = "standalone")]
mod storage;
#[cfg(feature = "standalone")]
#[allow(unsafe_code)]
mod sys;
