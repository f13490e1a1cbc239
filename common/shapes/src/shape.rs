//! One function's shape.

use pgokit_cfg::{BlockId, ConditionHash, CounterLayout, FingerprintedCfg};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub cfg_hash: u64,
    pub sketch: FingerprintedCfg,
    pub layout: CounterLayout,
    pub selects: Vec<(BlockId, ConditionHash)>,
    /// The block of each value site.
    pub calls: Vec<BlockId>,
    pub sizes: Vec<BlockId>,
}

/// A shape with the hash of its function's name.
pub type Named = (u64, Shape);
