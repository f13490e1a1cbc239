//! LLVM's analyses, computed on first use and kept for the rest of the pass.

use crate::cxx::{Key, Object, RESULT_OFFSET, cxx};
use crate::handles::{Block, Function, Instruction, Loop, Module};
use crate::import::{self, Import};
use crate::instruction::Kind;
use llvm_sys::core::{LLVMGetFirstUse, LLVMInstructionEraseFromParent};
use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::ptr::null_mut;
use std::rc::Rc;

/// Facts about a module, which passes get from [`Analyses::get`].
pub trait Analysis: Sized + 'static {
    fn run<'ir>(module: Module<'ir>, analyses: &Analyses<'ir>) -> Self;
}

/// Results are cached from the first query about a function. So query before changing the function,
/// or call [`invalidate`](Self::invalidate) afterwards.
///
/// A loop pass has no analysis manager, and a pass at the end of the pipeline has no profile
/// summary. Querying an analysis that is not available fails the compilation.
pub struct Analyses<'ir> {
    module: Module<'ir>,
    of_module: Option<Object>,
    of_functions: Option<Object>,
    own_results: RefCell<HashMap<TypeId, Rc<dyn Any>>>,
    deferred: RefCell<Deferred<'ir>>,
    has_split_edges: Cell<bool>,
}

/// Edits that delete values. They wait until the pass has returned, so that its handles stay live.
#[derive(Default)]
struct Deferred<'ir> {
    removed_calls: HashSet<Instruction<'ir>>,
    with_unreachable_blocks: Vec<Function<'ir>>,
    with_indirect_edges: Vec<Function<'ir>>,
    imports: Vec<Import>,
}

impl<'ir> Analyses<'ir> {
    /// # Safety
    /// The managers are LLVM's for this module and its functions, and live for `'ir`.
    pub(crate) unsafe fn new(
        module: Module<'ir>,
        of_module: Option<Object>,
        of_functions: Option<Object>,
    ) -> Self {
        let (own_results, deferred, has_split_edges) = Default::default();
        let mut analyses =
            Self { module, of_module, of_functions, own_results, deferred, has_split_edges };
        if of_module.is_some() {
            let proxy = analyses.of_module(cxx().function_manager_key);
            // SAFETY: the proxy's first field is the pointer to the function analysis manager.
            analyses.of_functions = Some(unsafe { *proxy.cast() });
        }
        analyses
    }

    fn of_module(&self, key: Key) -> Object {
        let manager = self.of_module.expect("this pass has analyses of its module");
        // SAFETY: the manager and the module are live, and the key is of a module analysis.
        unsafe { (cxx().module_result)(manager, key, self.module.raw).byte_add(RESULT_OFFSET) }
    }

    /// The result of an analysis of the block's function. It dangles once the function is
    /// invalidated, so use it at once.
    fn of_function(&self, block: Block<'ir>, key: Key) -> Object {
        let manager = self.of_functions.expect("this pass has analyses of functions");
        // SAFETY: the manager and the function are live, and the key is of a function analysis.
        unsafe {
            (cxx().function_result)(manager, key, block.function().raw).byte_add(RESULT_OFFSET)
        }
    }

    /// Discards the cached analyses of this function.
    pub fn invalidate(&self, function: Function<'ir>) {
        if let Some(manager) = self.of_functions {
            // SAFETY: both are live, and no result is held across calls.
            unsafe { (cxx().clear_function)(manager, function.raw, function.name()[..].into()) }
        }
    }

    /// Removes a call when the pass ends. Its result must be unused by then.
    pub fn remove_later(&self, call: Instruction<'ir>) {
        self.deferred.borrow_mut().removed_calls.insert(call);
    }

    pub(crate) fn remove_unreachable_blocks_later(&self, function: Function<'ir>) {
        self.deferred.borrow_mut().with_unreachable_blocks.push(function);
    }

    /// Imports functions from another module when the pass ends, which replaces their declarations.
    pub fn import_later(&self, import: Import) {
        self.deferred.borrow_mut().imports.push(import);
    }

    /// Schedules LLVM's `SplitIndirectBrCriticalEdges` for these functions. It replaces phis, so it
    /// runs after the pass has returned, and the pass is then run a second time. Returns true if
    /// the caller must return now for that to happen, which is never the case in the second run.
    #[must_use]
    pub fn split_indirect_edges_and_rerun(&self, functions: Vec<Function<'ir>>) -> bool {
        let is_needed = !functions.is_empty() && !self.has_split_edges.replace(true);
        if is_needed {
            self.deferred.borrow_mut().with_indirect_edges = functions;
        }
        is_needed
    }

    /// Makes the deferred edits, and returns whether the pass is to run again.
    ///
    /// # Safety
    /// The pass has returned, and so holds no handles.
    pub(crate) unsafe fn finish(&self) -> Result<bool, String> {
        let deferred = self.deferred.take();
        // SAFETY: the caller's contract. Each call is erased only once, and before any block is.
        unsafe {
            for call in deferred.removed_calls {
                if call.kind() != Kind::Call || !LLVMGetFirstUse(call.raw).is_null() {
                    return Err("a pass removed an instruction that is still needed".to_owned());
                }
                LLVMInstructionEraseFromParent(call.raw);
            }
            for function in deferred.with_unreachable_blocks {
                (cxx().remove_unreachable_blocks)(function.raw, null_mut(), null_mut());
                self.invalidate(function);
            }
            for function in &deferred.with_indirect_edges {
                let Some(&entry) = function.blocks().first() else { continue };
                let [bpi, bfi] = [cxx().probabilities_key, cxx().frequencies_key]
                    .map(|key| self.of_function(entry, key));
                (cxx().split_indirect_edges)(function.raw, false, bpi, bfi, null_mut());
            }
            import::run(self.module, &deferred.imports)?;
        }
        Ok(!deferred.with_indirect_edges.is_empty())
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

    /// The probability that a block takes its successor with index `slot`, as a numerator over
    /// 2^31.
    pub fn slot_probability(&self, from: Block<'ir>, slot: usize) -> u32 {
        assert!(slot < from.successors().len());
        let probabilities = self.of_function(from, cxx().probabilities_key);
        // SAFETY: both are live, and the block has that slot.
        unsafe { (cxx().slot_probability)(probabilities, from.raw, slot as u32) }
    }

    /// The combined probability of all edges from one block to the other, as a numerator over 2^31.
    pub fn edge_probability(&self, from: Block<'ir>, to: Block<'ir>) -> u32 {
        let probabilities = self.of_function(from, cxx().probabilities_key);
        // SAFETY: all are live.
        unsafe { (cxx().edge_probability)(probabilities, from.raw, to.raw) }
    }

    /// How often the block is expected to run, relative to the others of its function.
    pub fn block_frequency(&self, block: Block<'ir>) -> u64 {
        // SAFETY: both are live.
        unsafe {
            (cxx().block_frequency)(self.of_function(block, cxx().frequencies_key), block.raw)
        }
    }

    /// The count that LLVM derives from the function's entry count and the branch weights.
    pub fn block_profile_count(&self, block: Block<'ir>) -> Option<u64> {
        let frequencies = self.of_function(block, cxx().frequencies_key);
        // SAFETY: both are live.
        let count = unsafe { (cxx().block_count)(frequencies, block.raw, false) };
        count.is_present.then_some(count.count)
    }

    pub fn heads_irreducible_loop(&self, block: Block<'ir>) -> bool {
        let frequencies = self.of_function(block, cxx().frequencies_key);
        // SAFETY: both are live.
        unsafe { (cxx().heads_irreducible_loop)(frequencies, block.raw) }
    }

    pub fn is_in_loop(&self, block: Block<'ir>) -> bool {
        !self.innermost_loop(block).is_null()
    }

    pub fn heads_loop(&self, block: Block<'ir>) -> bool {
        let found = self.innermost_loop(block);
        // SAFETY: a loop that is found is live until the function is invalidated.
        !found.is_null() && unsafe { (cxx().loop_header)(found) } == block.raw
    }

    /// The blocks of the loop that has this header, starting with it.
    pub fn loop_headed_by(&self, header: Block<'ir>) -> Option<Vec<Block<'ir>>> {
        self.heads_loop(header).then(|| Loop::new(self.innermost_loop(header)).blocks().collect())
    }

    fn innermost_loop(&self, block: Block<'ir>) -> Object {
        // SAFETY: the block is live, and the analysis is of its function.
        unsafe { (cxx().innermost_loop)(self.of_function(block, cxx().loops_key), block.raw) }
    }

    /// Whether `to` heads a loop that `from` lies outside of.
    pub fn enters_loop(&self, from: Block<'ir>, to: Block<'ir>) -> bool {
        // SAFETY: the block is live, and so is the loop that `to` heads.
        self.heads_loop(to) && !unsafe { (cxx().loop_contains)(self.innermost_loop(to), from.raw) }
    }

    /// Reloads `ProfileSummaryInfo`, so that this and later passes see a newly added profile
    /// summary.
    pub fn refresh_summary(&self) {
        // SAFETY: the result is live, and the other summary is an empty pointer.
        unsafe { (cxx().refresh_summary)(self.of_module(cxx().summary_key), &mut 0) }
    }

    /// Whether the count is hot according to the module's profile summary.
    pub fn is_hot_count(&self, count: u64) -> bool {
        // SAFETY: the result is live.
        unsafe { (cxx().is_hot_count)(self.of_module(cxx().summary_key), count) }
    }

    /// Whether the count is cold according to the module's profile summary.
    pub fn is_cold_count(&self, count: u64) -> bool {
        // SAFETY: the result is live.
        unsafe { (cxx().is_cold_count)(self.of_module(cxx().summary_key), count) }
    }
}
