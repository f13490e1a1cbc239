//! The layout of a segment, and the operations on its contents. Nothing here deals with files or
//! threads. Offsets and lengths are in 64-bit words unless their names say bytes.

pub mod compact;
pub mod counts;
pub mod image;
pub mod import;
mod module;
pub mod signature;
pub mod site;
pub mod tables;

pub use module::{InspectError, Module, function_address, own_sites};
