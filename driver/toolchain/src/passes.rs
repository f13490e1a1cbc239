//! Whose passes count and apply the profile.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Passes {
    /// Ours wherever they work.
    #[default]
    Auto,
    Own,
    Compiler,
}
