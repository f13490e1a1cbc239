//! Finds the profile records that may belong to each function: by its name, or failing that by its
//! shape.

mod names;
mod renames;

pub use names::{Candidates, Identities, identify};
pub use renames::find_renamed;
