//! Adds globals and instructions to a module.

mod bypass;
mod bytes;
mod code;
mod copies;
mod hooks;
mod variables;

pub use bypass::{Bypass, Way};
pub use bytes::Operation;
pub use code::{Builder, Phi};
pub use hooks::{Hook, Type};
pub use variables::{Constant, Group, Variable};
