//! LLVM's text profiles.

mod read;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;
#[cfg(feature = "cli")]
pub(crate) use write::{Symbols, write_record};

/// Stands for a call target or a vtable whose name is not known.
const UNKNOWN_SYMBOL: &[u8] = b"** External Symbol **";
