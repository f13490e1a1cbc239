//! Stack and register use over the call graph. Each function's own use comes from generated code.

#![forbid(unsafe_code)]

pub mod amdgpu;
mod components;
mod graph;
mod observed;
mod report;
mod totals;
pub mod x86;

pub use graph::Unit;
pub use observed::Training;
pub use report::{Growth, Report};
