//! LLVM's text profiles.

mod read;
mod symbols;
mod trailer;
mod write;

pub(crate) use read::read;
pub use symbols::Symbols;
pub use trailer::write as write_trailer;
pub(crate) use write::write;
pub use write::write_record;
