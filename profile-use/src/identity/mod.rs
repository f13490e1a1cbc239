//! Finds the records that may be a function's: by its name, or else by its shape.

mod names;
mod renames;

pub use names::{Candidates, Identities, identify};
pub use renames::find_renamed;
