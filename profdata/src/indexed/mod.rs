//! Indexed profiles: what compilers and `llvm-cov` read.

mod encode;
mod header;
mod read;
mod table;
mod write;
mod write_table;

pub(crate) use encode::MAX_SITE_VALUES;
pub use read::IndexedProfile;
pub(crate) use read::read;
pub(crate) use table::PlainRecord;
pub use write::write;
