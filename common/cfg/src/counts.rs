//! The counts of a whole function.

use crate::cfg::{PerBlock, PerEdge};

/// How often each part of a function ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts {
    pub blocks: PerBlock<u64>,
    pub edges: PerEdge<u64>,
}
