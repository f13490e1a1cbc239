//! What changed between two profiles of one program, as far as it matters to an optimizer.

mod branches;
mod functions;
mod profiles;
mod report;
mod significance;

pub(crate) use functions::Naming;
pub(crate) use profiles::{of_counts, of_samples};
pub(crate) use report::{Change, Diff, Flip, Function, Place};
