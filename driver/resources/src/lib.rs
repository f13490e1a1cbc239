//! Stack and register use over the call graph. Each function's own use comes from generated code.

#![forbid(unsafe_code)]

pub mod amdgpu;
mod components;
mod elf;
mod flags;
mod gpu;
mod graph;
mod observed;
mod report;
mod totals;

pub use elf::read as read_elf;
pub use graph::Unit;
pub use observed::Training;
pub use report::{Growth, Report};
