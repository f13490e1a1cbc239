//! The checks that the final build passed, and the transforms that had to be left out of it.

use crate::transcript::OutputMatch;
use pgokit_transforms::Transform;
use serde::Serialize;
use std::fmt;

#[derive(Clone, Default, Serialize)]
pub struct Checked {
    /// The training commands that ran again, and ended as they did in training.
    pub training: Vec<Rerun>,
    /// The project's checks that passed.
    pub check: Vec<String>,
}

#[derive(Clone, Serialize)]
pub struct Rerun {
    pub command: String,
    pub output: OutputMatch,
}

#[derive(Clone, Serialize)]
pub struct LeftOut {
    #[serde(rename = "addition")]
    pub transform: Transform,
    pub reason: String,
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.training.iter().map(|rerun| rerun.output).max() {
            None => "training did not run on this build",
            Some(OutputMatch::Same) => "training ran again, with the same output",
            Some(OutputMatch::SameWhereRepeatable) => {
                "training ran again, with the same output where that is repeatable"
            }
            Some(_) => {
                "training ran again; the output of commands that were stopped is not compared"
            }
        })?;
        match &self.check[..] {
            [] => f.write_str("; there is no --check"),
            checks => checks.iter().try_for_each(|check| write!(f, "; `{check}` passed")),
        }
    }
}

impl LeftOut {
    /// The transform's name in messages.
    pub fn name(&self) -> &'static str {
        if self.transform.is_lto() { "LTO" } else { self.transform.name() }
    }
}
