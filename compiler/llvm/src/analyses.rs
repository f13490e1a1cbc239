//! LLVM's analyses, computed on first use and kept for the rest of the pass.

use crate::{Analysis, Block, Function, Instruction, Module, shim};
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::rc::Rc;

pub(crate) type Results = RefCell<HashMap<TypeId, Rc<dyn Any>>>;

/// Answers describe a function as it was at the first question, so ask before changing it.
pub struct Analyses<'ir> {
    pub(crate) raw: *mut c_void,
    removed: RefCell<HashSet<Instruction<'ir>>>,
}

impl<'ir> Analyses<'ir> {
    /// `raw` must be the shim's `Analyses`, live for `'ir`.
    pub(crate) fn new(raw: *mut c_void) -> Self {
        Self { raw, removed: RefCell::default() }
    }

    /// Removes a call whose result is not used. That happens when the pass ends, so that handles stay live.
    pub fn remove_later(&self, call: Instruction<'ir>) {
        // SAFETY: the instruction is live.
        let is_unused = unsafe { llvm_sys::core::LLVMGetFirstUse(call.value().raw) }.is_null();
        assert!(is_unused && call.kind() == crate::Kind::Call);
        self.removed.borrow_mut().insert(call);
    }

    /// No handle of this run may be used afterwards.
    pub(crate) fn finish(&self) {
        for call in self.removed.take() {
            // SAFETY: the call is live and unused, and is in the set only once.
            unsafe { llvm_sys::core::LLVMInstructionEraseFromParent(call.value().raw) }
        }
    }

    /// The result of an analysis written in Rust. A loop pass gets it computed afresh.
    pub fn get<A: Analysis>(&self, module: Module<'ir>) -> Rc<A> {
        // SAFETY: the analyses are live. The slot is null, or holds what an earlier call put there,
        // which the shim drops only between passes.
        let results: Option<&Results> = unsafe {
            shim::pgokit_shim_results(self.raw).as_mut().map(|slot| {
                if slot.is_null() {
                    *slot = Box::into_raw(Box::<Results>::default()).cast();
                }
                &*slot.cast::<Results>()
            })
        };
        let known = results
            .and_then(|results| results.borrow().get(&TypeId::of::<A>())?.clone().downcast().ok());
        known.unwrap_or_else(|| {
            let result = Rc::new(A::run(module, self));
            results.map(|results| results.borrow_mut().insert(TypeId::of::<A>(), result.clone()));
            result
        })
    }

    /// The chance, over 2^31, of leaving a block by one of its successor slots.
    pub fn slot_probability(&self, from: Block<'ir>, slot: usize) -> u32 {
        assert!(slot < from.successors().len());
        // SAFETY: both are live, and the block has that slot.
        unsafe { shim::pgokit_shim_slot_probability(self.raw, from.raw, slot as u32) }
    }

    /// How often the block is expected to run, relative to the others of its function.
    pub fn block_frequency(&self, block: Block<'ir>) -> u64 {
        // SAFETY: both are live.
        unsafe { shim::pgokit_shim_block_frequency(self.raw, block.raw) }
    }

    /// The chance, over 2^31, of going from one block to the other by any edge.
    pub fn edge_probability(&self, from: Block<'ir>, to: Block<'ir>) -> u32 {
        // SAFETY: all are live.
        unsafe { shim::pgokit_shim_edge_probability(self.raw, from.raw, to.raw) }
    }

    pub fn heads_irreducible_loop(&self, block: Block<'ir>) -> bool {
        // SAFETY: both are live.
        unsafe { shim::pgokit_shim_heads_irreducible_loop(self.raw, block.raw) }
    }

    /// Whether `to` heads a loop that `from` lies outside of.
    pub fn enters_loop(&self, from: Block<'ir>, to: Block<'ir>) -> bool {
        // SAFETY: all are live.
        unsafe { shim::pgokit_shim_enters_loop(self.raw, from.raw, to.raw) }
    }

    /// Whether this calls the C library's `memcmp` or `bcmp`.
    pub fn compares_memory(&self, call: Instruction<'ir>) -> bool {
        // SAFETY: both are live.
        unsafe { shim::pgokit_shim_compares_memory(self.raw, call.value().raw) }
    }

    /// Tells this and all later passes that the module now has a profile summary.
    pub fn refresh_summary(&self) {
        // SAFETY: the analyses are live.
        unsafe { shim::pgokit_shim_refresh_summary(self.raw) }
    }

    /// By the module's profile summary.
    pub fn is_hot_count(&self, count: u64) -> bool {
        // SAFETY: the analyses are live.
        unsafe { shim::pgokit_shim_is_hot_count(self.raw, count) }
    }

    /// By the module's profile summary.
    pub fn is_cold_count(&self, count: u64) -> bool {
        // SAFETY: the analyses are live.
        unsafe { shim::pgokit_shim_is_cold_count(self.raw, count) }
    }

    /// Splits what critical edges of computed gotos can be split, keeping frequencies up to date.
    ///
    /// LLVM replaces phis while it does so. Call this before taking any of the function's
    /// instructions.
    pub fn split_indirect_edges(&self, function: Function<'ir>) {
        if !function.is_declaration() {
            // SAFETY: both are live, and the function has a body.
            unsafe { shim::pgokit_shim_split_indirect_edges(self.raw, function.value().raw) }
        }
    }
}
