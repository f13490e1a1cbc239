//! Adds globals and instructions to a module.

mod code;
mod hooks;
mod variables;

pub use code::{Builder, Phi};
pub use hooks::{Hook, Type};
pub use variables::{Constant, Group, Variable};
