//! What is compared.

use crate::figure::Pattern;
use serde::{Deserialize, Serialize};

/// What a run uses up.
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
    /// A figure in the output, of which more is better.
    Higher(Pattern),
    /// A figure in the output, of which less is better.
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

    /// The percentage by which two copies of one program differ in every run, so that no number of
    /// rounds averages it out. Their pages lie at other places in the caches, and their paths have
    /// other lengths.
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
