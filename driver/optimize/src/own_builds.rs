//! Whether each side of a measurement ran its own build.

use serde::Serialize;
use std::fmt;

/// The evidence for that, from the strongest to the weakest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case", tag = "own_builds", content = "own_builds_reason")]
pub enum OwnBuilds {
    Ran,
    /// The command opened its build, or was told where that is. It may have handed it on.
    Given,
    /// The command could not be traced.
    Unchecked,
    Doubtful(String),
}

impl OwnBuilds {
    /// The evidence for a comparison is that of its weaker side.
    pub fn weaker(self, other: Self) -> Self {
        self.max(other)
    }

    /// Why the measurement proves nothing about the builds.
    pub fn doubt(&self) -> Option<&str> {
        match self {
            Self::Doubtful(doubt) => Some(doubt),
            _ => None,
        }
    }
}

impl fmt::Display for OwnBuilds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ran => f.write_str("each side was seen to run its own"),
            Self::Given => f.write_str("each side was given its own, but not seen to run it"),
            Self::Unchecked => f.write_str(
                "not checked, as the command cannot be traced; name any installed copy with --artifact",
            ),
            Self::Doubtful(doubt) => write!(f, "NO PROOF: {doubt}"),
        }
    }
}
