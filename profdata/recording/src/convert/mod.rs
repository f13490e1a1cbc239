//! Turns a recording into a sample profile, in three steps for each function that has samples:
//! `counts` estimates how often its machine blocks ran, `calls` refines that by the callers of samples, and
//! `attribute` gives those figures to its source lines.

mod attribute;
mod calls;
mod counts;
mod profile;
mod sampled;

pub use profile::{Converted, convert};
