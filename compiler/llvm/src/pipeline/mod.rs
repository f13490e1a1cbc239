//! Runs passes inside the pipeline that the compiler has built for itself.

mod interpose;
mod plugin;
mod registry;

pub use registry::Registry;
