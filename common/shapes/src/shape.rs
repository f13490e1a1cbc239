//! One function's shape.

use pgokit_cfg::{BlockId, ConditionHash, CounterLayout, FingerprintedCfg};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub cfg_hash: u64,
    pub graph: FingerprintedCfg,
    pub layout: CounterLayout,
    pub selects: Vec<(BlockId, ConditionHash)>,
    /// The block of each indirect call.
    pub calls: Vec<BlockId>,
    /// The block of each memory operation whose size is profiled.
    pub sizes: Vec<BlockId>,
}

/// A shape with the hash of its function's name.
pub type NamedShape = (u64, Shape);
