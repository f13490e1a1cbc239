//! One function's shape.

use pgokit_cfg::{BlockId, CounterLayout, Sketch, Test};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    pub cfg_hash: u64,
    pub sketch: Sketch,
    pub layout: CounterLayout,
    pub selects: Vec<(BlockId, Test)>,
    /// The block of each value site.
    pub calls: Vec<BlockId>,
    pub sizes: Vec<BlockId>,
}

/// A shape with the hash of its function's name.
pub type Named = (u64, Shape);
