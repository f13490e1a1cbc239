//! Turns a recording into a sample profile, in three steps for each function that has samples:
//! `counts` estimates how often its machine blocks ran, `call_targets` where its indirect calls went, and
//! `attribute` gives those figures to its source lines.

mod attribute;
mod call_targets;
mod counts;
mod profile;
mod sampled;

pub use profile::{Converted, convert};
