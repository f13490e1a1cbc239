//! What kinds of work a function did in training.

use serde::{Deserialize, Serialize};

/// The ending of the files, one for each module, that lie beside its report. They hold JSON.
pub const FILE_ENDING: &str = "work";

/// Each is a number of IR instructions that ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Tells the copies of an inline function from other functions.
    pub name_hash: u64,
    pub instructions: f64,
    /// Calls that take or return memory.
    pub allocations: f64,
    /// Floating-point arithmetic, shifts by a variable, and bit counts.
    pub for_newer_cpus: f64,
}
