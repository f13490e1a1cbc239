//! Runs passes inside the pipeline that the compiler has built for itself.

mod plugin;
mod registry;
mod stand_in;

pub use registry::Registry;
