//! The runtime that instrumented programs link. Each executable and shared library, which we call
//! a *module*, has its own copy.
//!
//! Counts live in the raw file from the start. The file is a list of *segments*, each a whole
//! profile. One is mapped over the module's counters, and each further thread gets one more.
//! Nothing has to happen at exit, so nothing is lost without one.
//!
//! Each layer uses only those below it:
//!
//! | layer | job |
//! |---|---|
//! | `entry` | what the program, its instrumented code and the C library call, and the rules for that |
//! | `process` | the state behind the lock: threads, forks, and when counts are saved |
//! | `storage` | the raw file, its segments, and the memory that one thread counts in |
//! | `layout` | where everything lies in a segment |
//! | `sys` | the kernel, the linker and the processor |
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
