//! Where everything lies in a segment, and the work on a segment's words that follows from that.
//! Nothing here knows of files or threads. Offsets and lengths are in words unless they say bytes.

pub mod counts;
pub mod image;
pub mod import;
mod module;
pub mod signature;
pub mod site;
pub mod tables;

pub use module::{Module, Refusal, own_sites};
