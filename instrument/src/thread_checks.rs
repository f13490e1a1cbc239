//! Decides where code checks that it has counters of its own, and inserts those checks.
//!
//! A new thread inherits its creator's bias register, and the child of a fork that runs no handlers
//! inherits its parent's segments. Neither can be seen to start if code without counters starts it. So
//! the check is made where control may arrive from such code: on entry to a function, and before the
//! loops that follow a call. A check after every call would add another 3% to the time.

use crate::addressing::{load_bias, load_id_offset};
use crate::arch::{ThreadAccess, x86_64};
use crate::marker::Markers;
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Linkage, Value};
use pgokit_objfile::marks::mentions;
use pgokit_objfile::names;
use pgokit_runtime::abi::symbol;
use std::collections::HashSet;
use std::ffi::CStr;

/// A thread-local flag. Linkers refuse it in a shared library, and its name then tells the fix.
const IS_ADOPTED: &CStr = c"__pgokit_compile_shared_libraries_with_fPIC.is_adopted";

/// `clone` and `fork` on x86-64, `clone` on AArch64, and `clone3`.
const FORKING_CALLS: [i64; 4] = [56, 57, 220, 435];

/// Parts of the names of the functions that switch fibers in the C library, in Boost.Context, and in
/// libraries such as Boost.Fiber. A needless match costs only a check.
const FIBER_SWITCHES: [&str; 4] = ["swapcontext", "jump_fcontext", "ontop_fcontext", "fiber"];

/// Whether code in other modules can call it, by name or through a pointer.
pub fn is_exposed(function: Function) -> bool {
    function.linkage() != Linkage::Local || function.address_is_taken_outside(names::PROFILE_DATA)
}

/// Where to check again, since a call may have returned in another process or thread. `starts_checked`
/// tells whether there is a check on entry.
pub fn after_calls<'ir>(
    function: Function<'ir>,
    starts_checked: bool,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<Instruction<'ir>> {
    let calls = Vec::from_iter(function.instructions().filter(|&call| forks_or_switches(call)));
    let mut places = before_loops(function, starts_checked, markers, analyses);
    places.extend(calls.into_iter().filter_map(after));
    places
}

/// The entries of the outermost loops that may come after an unknown call.
fn before_loops<'ir>(
    function: Function<'ir>,
    starts_checked: bool,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<Instruction<'ir>> {
    // LLVM gives these attributes to the library functions that it knows, and infers them only for
    // functions that call nothing unknown.
    let is_opaque = |call: Instruction<'ir>| {
        let is_known = ["willreturn", "nosync"].iter().any(|it| call.call_has_attribute(it));
        call.is_real_call() && !is_known && markers.read(call).is_none()
    };
    let blocks = function.blocks();
    let mut pending =
        Vec::from_iter(blocks.iter().copied().filter(|block| block.instructions().any(is_opaque)));
    pending.extend((!starts_checked).then_some(blocks[0]));
    let mut unchecked = HashSet::new();
    while let Some(block) = pending.pop() {
        if unchecked.insert(block) {
            pending.extend(block.successors());
        }
    }
    let outside =
        blocks.into_iter().filter(|it| unchecked.contains(it) && !analyses.is_in_loop(*it));
    let entries = outside.flat_map(|block| {
        let slots = block.successors().enumerate().filter(|&(_, to)| analyses.heads_loop(to));
        slots.map(move |(slot, _)| (block, slot))
    });
    // Splitting an edge outdates the analysis of loops, so all edges are found first.
    Vec::from_iter(entries).into_iter().filter_map(|(block, slot)| on_edge(block, slot)).collect()
}

fn on_edge(block: Block<'_>, slot: usize) -> Option<Instruction<'_>> {
    let end = block.terminator();
    match end.kind() {
        Kind::Branch | Kind::Switch if block.successors().len() == 1 => Some(end),
        Kind::Branch | Kind::Switch => block.insertion_point_on_edge(slot),
        Kind::Invoke if slot == 0 => block.insertion_point_on_edge(slot),
        _ => None,
    }
}

/// The place that is reached when a call or an invoke returns.
fn after(call: Instruction<'_>) -> Option<Instruction<'_>> {
    match call.kind() {
        Kind::Invoke => on_edge(call.block(), 0),
        _ if call.must_be_tail_call() => None,
        _ => call.next_insertion_point(),
    }
}

/// Whether this may fork without running the fork handlers, or return on another thread.
fn forks_or_switches(call: Instruction) -> bool {
    let Some(callee) = call.called_function().filter(|callee| callee.is_declaration()) else {
        return false;
    };
    let number = || call.operand(0).and_then(Value::as_integer);
    match &callee.name()[..] {
        b"_Fork" => true,
        b"syscall" => number().is_none_or(|it| FORKING_CALLS.contains(&it)),
        name => FIBER_SWITCHES.iter().any(|part| mentions(name, part)),
    }
}

/// For code that counts through the bias register. The first test fails in a forked child, and while
/// there may be no thread pointer, which the second one needs.
pub fn insert_adoption_check(place: Instruction) {
    let builder = Builder::before(place);
    let flag = builder.module().executables_thread_flag(IS_ADOPTED);
    let check = builder.fast_path();
    check.require(|builder| builder.is_not_zero(load_id_offset(builder)));
    check.require(|builder| builder.is_not_zero(builder.load(flag, 8)));

    let slow = check.slow_path();
    let is_adopted = x86_64::call_slow_path(&slow, symbol::ADOPT_THREAD);
    let has_thread_pointer = slow.is_not_zero(is_adopted);
    let [adopted, _too_early] = slow.branch(has_thread_pointer);
    adopted.store_byte(flag, is_adopted);
}

/// For code that has looked up `bias`. Another lookup makes the runtime notice a fork, after which the
/// child's counters have the same addresses. A different result means that a fiber has moved. All its
/// frames hold the old bias, so that can only be reported.
pub fn insert_bias_check<'ir>(arch: ThreadAccess, bias: Value<'ir>, place: Instruction<'ir>) {
    let present = load_bias(arch, place);
    let check = Builder::before(place).fast_path();
    check.require(|builder| builder.is_equal(bias, present));
    (arch.call_slow_path)(&check.slow_path(), symbol::REPORT_MIGRATION);
}
