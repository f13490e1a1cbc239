//! LLVM's analyses, computed on first use and kept for the rest of the pass.

use crate::cxx::{Key, Object, RESULT_OFFSET, cxx};
use crate::handles::{Block, Function, Instruction, Module};
use crate::import::{self, Import};
use crate::instruction::Kind;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ptr::null_mut;
use std::rc::Rc;

/// Facts about a module, which passes get from [`Analyses::get`].
pub trait Analysis: Sized + 'static {
    fn run<'ir>(module: Module<'ir>, analyses: &Analyses<'ir>) -> Self;
}

/// Answers describe a function as it was at the first question, so ask before changing it, or
/// [`forget`](Self::forget) them afterwards.
///
/// LLVM gives a loop pass no way to ask, and a pass at the end of the pipeline no profile summary.
/// Such a question fails the compilation.
pub struct Analyses<'ir> {
    module: Module<'ir>,
    of_module: Option<Object>,
    of_functions: Option<Object>,
    own_results: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
    removed: RefCell<HashSet<Instruction<'ir>>>,
    imports: RefCell<Vec<Import>>,
}

impl<'ir> Analyses<'ir> {
    /// # Safety
    /// The managers are LLVM's for this module and its functions, and live for `'ir`.
    pub(crate) unsafe fn new(
        module: Module<'ir>,
        of_module: Option<Object>,
        of_functions: Option<Object>,
    ) -> Self {
        let (own_results, removed, imports) = Default::default();
        let mut analyses = Self { module, of_module, of_functions, own_results, removed, imports };
        if of_module.is_some() {
            let proxy = analyses.of_module(cxx().function_manager_key);
            // SAFETY: that result starts with the pointer.
            analyses.of_functions = Some(unsafe { *proxy.cast() });
        }
        analyses
    }

    fn of_module(&self, key: Key) -> Object {
        let manager = self.of_module.expect("this pass has analyses of its module");
        // SAFETY: the manager and the module are live, and the key is of a module analysis.
        unsafe { (cxx().module_result)(manager, key, self.module.raw).byte_add(RESULT_OFFSET) }
    }

    /// The result lasts until the function is forgotten, so use it at once.
    fn around(&self, block: Block<'ir>, key: Key) -> Object {
        let manager = self.of_functions.expect("this pass has analyses of functions");
        // SAFETY: the manager and the function are live, and the key is of a function analysis.
        unsafe {
            (cxx().function_result)(manager, key, block.function().raw).byte_add(RESULT_OFFSET)
        }
    }

    /// Has the next question about this function answered afresh.
    pub fn forget(&self, function: Function<'ir>) {
        if let Some(manager) = self.of_functions {
            // SAFETY: both are live, and no result is held across calls.
            unsafe { (cxx().clear_function)(manager, function.raw, function.name()[..].into()) }
        }
    }

    /// Removes a call whose result is not used. That happens when the pass ends, so that handles stay live.
    pub fn remove_later(&self, call: Instruction<'ir>) {
        // SAFETY: the instruction is live.
        let is_unused = unsafe { llvm_sys::core::LLVMGetFirstUse(call.raw) }.is_null();
        assert!(is_unused && call.kind() == Kind::Call);
        self.removed.borrow_mut().insert(call);
    }

    /// Imports functions from another module. That replaces their declarations, and so happens
    /// when the pass ends too.
    pub fn import_later(&self, import: Import) {
        self.imports.borrow_mut().push(import);
    }

    /// No handle of this run may be used afterwards.
    pub(crate) fn finish(&self) -> Result<(), String> {
        for call in self.removed.take() {
            // SAFETY: the call is live and unused, and is in the set only once.
            unsafe { llvm_sys::core::LLVMInstructionEraseFromParent(call.raw) }
        }
        // SAFETY: the pass has ended, and its handles with it.
        unsafe { import::run(self.module, &self.imports.take()) }
    }

    /// The result of an analysis written in Rust.
    pub fn get<A: Analysis>(&self, module: Module<'ir>) -> Rc<A> {
        let known = self.own_results.borrow().get(&TypeId::of::<A>()).cloned();
        known.and_then(|result| result.downcast().ok()).unwrap_or_else(|| {
            let result = Rc::new(A::run(module, self));
            self.own_results.borrow_mut().insert(TypeId::of::<A>(), result.clone());
            result
        })
    }

    /// The chance, over 2^31, of leaving a block by one of its successor slots.
    pub fn slot_probability(&self, from: Block<'ir>, slot: usize) -> u32 {
        assert!(slot < from.successors().len());
        let probabilities = self.around(from, cxx().probabilities_key);
        // SAFETY: both are live, and the block has that slot.
        unsafe { (cxx().slot_probability)(probabilities, from.raw, slot as u32) }
    }

    /// The chance, over 2^31, of going from one block to the other by any edge.
    pub fn edge_probability(&self, from: Block<'ir>, to: Block<'ir>) -> u32 {
        let probabilities = self.around(from, cxx().probabilities_key);
        // SAFETY: all are live.
        unsafe { (cxx().edge_probability)(probabilities, from.raw, to.raw) }
    }

    /// How often the block is expected to run, relative to the others of its function.
    pub fn block_frequency(&self, block: Block<'ir>) -> u64 {
        // SAFETY: both are live.
        unsafe { (cxx().block_frequency)(self.around(block, cxx().frequencies_key), block.raw) }
    }

    /// The count that LLVM derives from the function's entry count and the branch weights.
    pub fn implied_count(&self, block: Block<'ir>) -> Option<u64> {
        let frequencies = self.around(block, cxx().frequencies_key);
        // SAFETY: both are live.
        let implied = unsafe { (cxx().block_count)(frequencies, block.raw, false) };
        implied.is_present.then_some(implied.count)
    }

    pub fn heads_irreducible_loop(&self, block: Block<'ir>) -> bool {
        let frequencies = self.around(block, cxx().frequencies_key);
        // SAFETY: both are live.
        unsafe { (cxx().heads_irreducible_loop)(frequencies, block.raw) }
    }

    /// Whether `to` heads a loop that `from` lies outside of.
    pub fn enters_loop(&self, from: Block<'ir>, to: Block<'ir>) -> bool {
        // SAFETY: all are live, and so is a loop that is found.
        unsafe {
            let entered = (cxx().loop_around)(self.around(to, cxx().loops_key), to.raw);
            !entered.is_null()
                && (cxx().loop_header)(entered) == to.raw
                && !(cxx().loop_contains)(entered, from.raw)
        }
    }

    /// Tells this and all later passes that the module now has a profile summary.
    pub fn refresh_summary(&self) {
        // SAFETY: the result is live, and the other summary is an empty pointer.
        unsafe { (cxx().refresh_summary)(self.of_module(cxx().summary_key), &mut 0) }
    }

    /// By the module's profile summary.
    pub fn is_hot_count(&self, count: u64) -> bool {
        // SAFETY: the result is live.
        unsafe { (cxx().is_hot_count)(self.of_module(cxx().summary_key), count) }
    }

    /// By the module's profile summary.
    pub fn is_cold_count(&self, count: u64) -> bool {
        // SAFETY: the result is live.
        unsafe { (cxx().is_cold_count)(self.of_module(cxx().summary_key), count) }
    }

    /// Splits what critical edges of computed gotos can be split, keeping frequencies up to date.
    ///
    /// LLVM replaces phis while it does so. Call this before taking any of the function's
    /// instructions.
    pub fn split_indirect_edges(&self, function: Function<'ir>) {
        let Some(&entry) = function.blocks().first() else { return };
        let [probabilities, frequencies] =
            [cxx().probabilities_key, cxx().frequencies_key].map(|key| self.around(entry, key));
        // SAFETY: all are live, and the function has a body.
        unsafe {
            (cxx().split_indirect_edges)(
                function.raw,
                false,
                probabilities,
                frequencies,
                null_mut(),
            )
        };
    }
}
