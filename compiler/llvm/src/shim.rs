//! The functions of `plugin/shim`, and helpers for text that crosses the boundary.

use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMModuleRef, LLVMValueRef};
use std::ffi::{c_char, c_uint, c_void};

/// Takes text across the boundary: the receiver, then the bytes, which it must copy.
pub type TextSink = unsafe extern "C" fn(*mut c_void, *const c_char, usize);

type Analyses = *mut c_void;
type Block = LLVMBasicBlockRef;

unsafe extern "C" {
    pub fn pgokit_shim_block_frequency(analyses: Analyses, block: Block) -> u64;
    pub fn pgokit_shim_edge_probability(analyses: Analyses, from: Block, to: Block) -> u32;
    pub fn pgokit_shim_slot_probability(analyses: Analyses, from: Block, slot: c_uint) -> u32;
    pub fn pgokit_shim_results(analyses: Analyses) -> *mut *mut c_void;
    pub fn pgokit_shim_heads_irreducible_loop(analyses: Analyses, block: Block) -> bool;
    pub fn pgokit_shim_enters_loop(analyses: Analyses, from: Block, to: Block) -> bool;
    pub fn pgokit_shim_compares_memory(analyses: Analyses, call: LLVMValueRef) -> bool;
    pub fn pgokit_shim_refresh_summary(analyses: Analyses);
    pub fn pgokit_shim_is_hot_count(analyses: Analyses, count: u64) -> bool;
    pub fn pgokit_shim_is_cold_count(analyses: Analyses, count: u64) -> bool;
    pub fn pgokit_shim_implied_block_total(function: LLVMValueRef) -> f64;
    pub fn pgokit_shim_split_edge(from: Block, successor: c_uint) -> Block;
    pub fn pgokit_shim_split_indirect_edges(analyses: Analyses, function: LLVMValueRef);
    pub fn pgokit_shim_first_insertion_point(block: Block) -> LLVMValueRef;
    pub fn pgokit_shim_case_value(switch: LLVMValueRef, successor: c_uint) -> LLVMValueRef;
    pub fn pgokit_shim_constant_base(pointer: LLVMValueRef, bytes: *mut u64) -> LLVMValueRef;
    pub fn pgokit_shim_profile_name(function: LLVMValueRef, sink: TextSink, receiver: *mut c_void);
    pub fn pgokit_shim_loop_block(the_loop: *mut c_void, index: usize) -> Block;
    pub fn pgokit_shim_loop_preheader(the_loop: *mut c_void) -> Block;
    pub fn pgokit_shim_report_error(module: LLVMModuleRef, text: *const c_char, length: usize);
}

/// Copies text that LLVM owns.
///
/// # Safety
/// `text` is null or points to `length` readable bytes.
pub unsafe fn copy_text(text: *const c_char, length: usize) -> Vec<u8> {
    if text.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's contract.
    unsafe { std::slice::from_raw_parts(text.cast::<u8>(), length) }.to_vec()
}

/// Collects the text that `send` passes to the sink it is given.
pub fn receive_text(send: impl FnOnce(TextSink, *mut c_void)) -> Vec<u8> {
    unsafe extern "C" fn store(receiver: *mut c_void, text: *const c_char, length: usize) {
        // SAFETY: the receiver is the vector below, and the sender's text has that length.
        unsafe { *receiver.cast::<Vec<u8>>() = copy_text(text, length) };
    }
    let mut text = Vec::new();
    send(store, (&raw mut text).cast());
    text
}

/// Walks one of LLVM's linked lists, which end in null.
pub fn walk<T>(first: *mut T, next: impl Fn(*mut T) -> *mut T) -> impl Iterator<Item = *mut T> {
    let present = |node: *mut T| (!node.is_null()).then_some(node);
    std::iter::successors(present(first), move |&node| present(next(node)))
}
