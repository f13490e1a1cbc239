//! Reads the functions of programs that were built with `-profile-correlate`.
//!
//! With `=binary`, the records and names lie in sections that are not loaded. With `=debug-info`,
//! each function's counters are a variable in DWARF, annotated with its name and hash.

mod dwarf;
mod program;
mod search;

pub(crate) use dwarf::Probe;
pub(crate) use program::{Functions, Program};
pub(crate) use search::Correlator;
