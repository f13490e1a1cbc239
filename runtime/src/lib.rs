//! The runtime that instrumented programs link. Each executable and shared library has its own copy.
//!
//! Counts live in the raw file from the start: a [`store`] of segments, one of which is mapped over
//! the module's counters, and one more for each thread. Nothing is left to do at exit, so nothing is
//! lost without one. `docs/runtime.md` describes the design and the file.
//!
//! All `unsafe` is in [`raw`]. Code here must not panic, allocate or change `errno`.
#![no_std]
#![deny(unsafe_code)]

pub mod abi;

#[cfg(feature = "standalone")]
mod counts;
#[cfg(feature = "standalone")]
mod image;
#[cfg(feature = "standalone")]
mod module;
#[cfg(feature = "standalone")]
mod process;
#[cfg(feature = "standalone")]
#[allow(unsafe_code)]
mod raw;
#[cfg(feature = "standalone")]
mod store;
#[cfg(feature = "standalone")]
mod text;
#[cfg(feature = "standalone")]
mod threads;
#[cfg(feature = "standalone")]
mod values;
