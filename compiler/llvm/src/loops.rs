//! Natural loops.

use crate::cxx::cxx;
use crate::handles::{Block, Loop};

impl<'ir> Loop<'ir> {
    /// The loop's blocks, header first, including those of inner loops.
    pub fn blocks(self) -> impl Iterator<Item = Block<'ir>> {
        // SAFETY: the loop is live, and a loop pass may not change its list of blocks.
        let blocks = unsafe {
            let blocks = (cxx().loop_blocks)(self.raw);
            std::slice::from_raw_parts(blocks.start, blocks.length)
        };
        blocks.iter().copied().map(Block::new)
    }

    /// The loop's preheader, if it has one and also has dedicated exit blocks.
    pub fn preheader(self) -> Option<Block<'ir>> {
        // SAFETY: the loop is live.
        let (raw, has_own_exits) = unsafe {
            ((cxx().loop_preheader)(self.raw), (cxx().loop_has_dedicated_exits)(self.raw))
        };
        (has_own_exits && !raw.is_null()).then(|| Block::new(raw))
    }
}
