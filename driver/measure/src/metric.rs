//! The quantity that is compared.

use crate::figure::Pattern;
use serde::{Deserialize, Serialize};

/// A resource that a run consumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cost {
    Wall,
    Cpu,
    Instructions,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Metric {
    Cost(Cost),
    /// A number in the command's output, where higher is better.
    Higher(Pattern),
    /// A number in the command's output, where lower is better.
    Lower(Pattern),
}

impl Metric {
    pub(crate) fn higher_is_better(&self) -> bool {
        matches!(self, Self::Higher(_))
    }

    pub(crate) fn pattern(&self) -> Option<&Pattern> {
        match self {
            Self::Cost(_) => None,
            Self::Higher(pattern) | Self::Lower(pattern) => Some(pattern),
        }
    }

    /// The systematic difference, in percent, to be expected between two copies of one executable.
    /// More rounds do not average it out, because the copies' pages map to different cache sets and
    /// their paths have different lengths.
    pub(crate) fn bias_percent(&self) -> f64 {
        match self {
            Self::Cost(Cost::Instructions) => 0.05,
            _ => 0.25,
        }
    }
}

impl Serialize for Metric {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Cost(cost) => cost.serialize(output),
            Self::Higher(_) => output.serialize_str("higher"),
            Self::Lower(_) => output.serialize_str("lower"),
        }
    }
}
