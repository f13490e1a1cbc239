//! The data that the driver and the compiler plugin exchange.
//!
//! [`settings`] go into the plugin, through a file beside it. What a build did comes back through
//! the [`build_log`]. Data that must stay with an object file, across compiler caches and links, is
//! kept in a [`section`] of that file.

#![forbid(unsafe_code)]

mod any_path;
pub mod applied;
pub mod build_log;
pub mod explain_data;
pub mod log;
pub mod lto;
pub mod options;
pub mod section;
pub mod settings;

pub use any_path::AnyPath;
