//! Sealed stages: folders that hold all that a stage needs, for builds that give a compiler no
//! environment and nowhere to write.
//!
//! A sealed stage has a copy of pgokit. Each call of it makes a cache and a build log in a temporary
//! folder, and is then planned like any other call.

mod description;
mod open;
mod write;

pub use open::open;
pub use write::{SealedStage, seal};
