//! Natural loops.

use crate::{Block, shim};
use std::ffi::c_void;
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub struct Loop<'ir> {
    raw: *mut c_void,
    ir: PhantomData<&'ir ()>,
}

impl<'ir> Loop<'ir> {
    /// `raw` must be an `llvm::Loop`, live for `'ir`.
    pub(crate) fn new(raw: *mut c_void) -> Self {
        Self { raw, ir: PhantomData }
    }

    /// The header first. Blocks of inner loops are among them.
    pub fn blocks(self) -> impl Iterator<Item = Block<'ir>> {
        // SAFETY: the loop is live, and the shim checks the index.
        let raw = (0..).map(move |index| unsafe { shim::pgokit_shim_loop_block(self.raw, index) });
        raw.take_while(|block| !block.is_null()).map(Block::new)
    }

    /// The one block that enters the loop, if there is one and only the loop leads to its exits.
    pub fn preheader(self) -> Option<Block<'ir>> {
        // SAFETY: the loop is live.
        let raw = unsafe { shim::pgokit_shim_loop_preheader(self.raw) };
        (!raw.is_null()).then(|| Block::new(raw))
    }
}
