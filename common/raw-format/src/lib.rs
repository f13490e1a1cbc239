//! The layout of a raw profile. It is shared by the instrumentation pass, which emits the
//! per-function records, the runtime, which writes the profile, and the reader. It must agree with
//! LLVM's `InstrProfData.inc`.
//!
//! The structs are those of raw version 10 on a 64-bit target, in the machine's byte order. A
//! profile holds, in this order and each padded to eight bytes:
//!
//! | part | type |
//! |---|---|
//! | header | [`Header`] |
//! | binary IDs | for each, its length in 64 bits and its bytes |
//! | functions | [`ProfileData`]s |
//! | counters, then bitmaps | 64-bit counts, or bytes; then bits |
//! | names | blocks of names, which may be compressed |
//! | vtables, then their names | [`VTableRecord`]s; blocks of names |
//! | value data | for each function that has value sites, in order: see [`values`] |
//!
//! A raw file is any number of profiles, optionally separated by zero padding. pgokit's runtime
//! wraps each profile in a [`segment`].
#![no_std]
#![forbid(unsafe_code)]

mod profile;
pub mod segment;
pub mod values;

pub use profile::{Header, MAGIC, ProfileData, VERSION, VTableRecord, flag};
