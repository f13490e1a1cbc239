//! Finds the profile records that may belong to each function: by its name, or failing that by its
//! shape.

mod names;
mod other_abi;
mod renames;

pub use names::{Candidates, Identities, identify};
pub use other_abi::OldSymbols;
pub use renames::find_renamed;
