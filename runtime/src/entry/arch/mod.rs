//! The entry points that are written in assembly, with one file for each architecture.
//!
//! Instrumented code calls hooks by the `preserve_most` convention, so that its fast paths need not
//! save registers. Each hook saves those that the Rust function behind it may change.

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;
