//! Decides where code that counts through the bias register checks that the runtime has adopted its
//! thread, and inserts those checks. There are two kinds.
//!
//! A thread from `pthread_create` starts with counters of its own, but *dormant* ones in memory, which
//! a kill would lose. Each function that code without counters can call tests a flag beside those
//! counters, which takes one comparison.
//!
//! Other threads inherit their creator's counters, and so does a child whose fork ran no handlers. To
//! tell that takes a thread-local variable, after a test that there is a thread pointer yet. In every
//! function that would add 4% to the time, so it is done only where such a thread may begin.

use crate::addressing::load_id_offset;
use crate::arch::x86_64;
use crate::marker::Markers;
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Block, Function, Instruction, Kind, Linkage, Value};
use pgokit_objfile::marks::mentions;
use pgokit_runtime::abi::symbol;
use std::ffi::CStr;

/// A thread-local flag. Linkers refuse it in a shared library, and its name then tells the fix.
const IS_ADOPTED: &CStr = c"__pgokit_compile_shared_libraries_with_fPIC.is_adopted";

const ADDRESS_TAKEN: &str = "pgokit-address-taken";

/// Parts of the names of the functions that `std::thread`, Rust's threads and OpenMP run.
const THREAD_BODIES: [&str; 3] = ["6_M_runEv", "call_once", "omp_outlined"];

/// `clone` and `fork` on x86-64, `clone` on AArch64, and `clone3`.
const FORKING_CALLS: [i64; 4] = [56, 57, 220, 435];

/// Must run before the profile's records are added, since they take the address of most functions.
pub fn note_address_taken(function: Function) {
    if function.address_is_taken() {
        function.set_string_attribute(ADDRESS_TAKEN, b"");
    }
}

fn is_address_taken(function: Function) -> bool {
    function.string_attribute(ADDRESS_TAKEN).is_some()
}

/// Whether code in other modules can call it, by name or through a pointer.
pub fn is_exposed(function: Function) -> bool {
    function.linkage() != Linkage::Local || is_address_taken(function)
}

/// Whether a thread, or the child of `clone`, may begin with this function.
pub fn may_start_thread(function: Function) -> bool {
    let (name, is_taken) = (function.name(), is_address_taken(function));
    if is_taken && THREAD_BODIES.iter().any(|part| mentions(&name, part)) {
        return true;
    }
    let [parameter] = Vec::from_iter(function.parameters())[..] else { return false };
    let result =
        function.instructions().find(|it| it.kind() == Kind::Return).map(|it| it.operand(0));
    // The C library's own threads call a function of a `union sigval`, and unions may be undefined.
    let takes_sigval = (parameter.is_pointer() || parameter.integer_width() == Some(64))
        && !function.parameter_has_attribute(0, "noundef")
        && is_exposed(function);
    let takes_void_pointer =
        parameter.is_pointer() && !function.parameter_has_attribute(0, "dereferenceable");
    match result {
        Some(None) => takes_sigval,
        // The child of `clone` starts in one that returns an `int`, as many hot callbacks do.
        Some(Some(result)) => {
            let may_clone = function.module().function(c"clone").is_some();
            is_taken && takes_void_pointer && (result.is_pointer() || may_clone)
        }
        None => takes_sigval || is_taken && takes_void_pointer,
    }
}

/// For a function that code without counters is likely to call: the places before its outermost loops
/// that call something or count in an inner loop. If its address is taken, any loop will do.
pub fn before_long_loops<'ir>(
    function: Function<'ir>,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> Vec<Instruction<'ir>> {
    let is_long = |header: Block<'ir>| {
        let body = analyses.loop_headed_by(header).unwrap_or_default();
        let inner = body.iter().skip(1).flat_map(|&block| analyses.loop_headed_by(block)).flatten();
        let mut code = body.iter().flat_map(|block| block.instructions());
        code.any(|it| it.is_real_call() && markers.read(it).is_none())
            || inner.flat_map(Block::instructions).any(|it| markers.read(it).is_some())
    };
    let is_taken = is_address_taken(function);
    let is_public =
        function.global().has_default_visibility() && function.linkage() != Linkage::Local;
    if !is_taken && (!is_public || function.has_comdat()) {
        return Vec::new();
    }
    let enters_loop = |block: &Block<'ir>| {
        let mut headers = block.successors().filter(|&next| analyses.heads_loop(next));
        !analyses.is_in_loop(*block) && headers.any(|header| is_taken || is_long(header))
    };
    let ends = function.blocks().into_iter().filter(enters_loop).map(Block::terminator);
    ends.filter(|end| matches!(end.kind(), Kind::Branch | Kind::Switch | Kind::Invoke)).collect()
}

/// The places after the calls that may fork without running the fork handlers.
pub fn after_bare_forks(function: Function<'_>) -> Vec<Instruction<'_>> {
    let module = function.module();
    let [fork, syscall] = [c"_Fork", c"syscall"].map(|name| module.function(name));
    let may_fork = |call: &Instruction| {
        let (callee, number) =
            (call.called_function(), call.operand(0).and_then(Value::as_integer));
        let forks = callee == fork
            || callee == syscall && number.is_none_or(|it| FORKING_CALLS.contains(&it));
        forks && callee.is_some() && !call.must_be_tail_call()
    };
    if fork.or(syscall).is_none() {
        return Vec::new();
    }
    function.instructions().filter(may_fork).filter_map(Instruction::next_insertion_point).collect()
}

pub fn insert_dormancy_check(place: Instruction) {
    let builder = Builder::before(place);
    let flag = builder.module().hidden_variable(symbol::IS_DORMANT);
    let check = builder.fast_path();
    check.require(|builder| {
        let own_flag = builder.load(x86_64::biased_by_register(builder, flag), 8);
        builder.is_equal(own_flag, builder.word(0))
    });
    x86_64::call_slow_path(&check.slow_path(), symbol::ADOPT_THREAD);
}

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
