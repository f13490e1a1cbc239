//! LLVM's text profiles.

mod read;
mod symbols;
mod trailer;
mod write;

pub(crate) use read::read;
pub(crate) use write::write;
#[cfg(feature = "cli")]
pub(crate) use {symbols::Symbols, trailer::write as write_trailer, write::write_record};
