//! LLVM's text profiles.

mod read;
mod symbols;
mod trailer;
mod write;

pub(crate) use read::read;
pub use write::write;
pub use {symbols::Symbols, trailer::write as write_trailer, write::write_record};
