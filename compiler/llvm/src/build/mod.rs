//! Adds globals and instructions to a module.

mod bytes;
mod call_versioning;
mod cloning;
mod code;
mod prototypes;
mod region;
mod strip_mining;
mod variables;

pub use bytes::Operation;
pub use call_versioning::{InlineCase, VersionedCall};
pub use code::{Builder, FastPath, Phi};
pub use prototypes::{Prototype, Type};
pub use strip_mining::Versions;
pub use variables::{Comdat, Constant, Variable};
