//! The checks by which code makes sure that it has counters of its own.
//!
//! A new thread inherits its creator's bias register, and the child of a fork that runs no handlers
//! inherits its parent's segments. Neither can be seen to start if code without counters starts it. So
//! the checks are made wherever control may arrive from such code.

use crate::addressing::{CounterAddressing, load_bias, load_id_offset};
use crate::arch::{self, ThreadAccess, x86_64};
use crate::check_places;
use crate::marker::Markers;
use pgokit_llvm::build::Builder;
use pgokit_llvm::{Analyses, Function, Instruction, Value};
use pgokit_runtime::abi::symbol;

/// Inserts a function's checks, and returns how it then reaches its counters. `is_entry_point` tells
/// whether code without counters may call the function.
pub fn add<'ir>(
    function: Function<'ir>,
    is_entry_point: bool,
    addressing: CounterAddressing<'ir>,
    markers: &Markers<'ir>,
    analyses: &Analyses<'ir>,
) -> CounterAddressing<'ir> {
    let has_checks = match addressing {
        CounterAddressing::Register(_) => true,
        // A coroutine may be resumed by another thread, so it looks its bias up for each count.
        CounterAddressing::Directory(_) => !function.has_attribute("presplitcoroutine"),
        _ => false,
    };
    let (true, Some(arch)) = (has_checks, arch::of(function.module())) else { return addressing };
    let (start, forks) =
        (check_places::start(function), check_places::possible_forks(function, markers));
    let switches = check_places::after_fiber_switches(function, markers, analyses).into_iter();
    let own = if addressing.needs_executable() {
        switches.chain(is_entry_point.then_some(start)).for_each(insert_adoption_check);
        addressing
    } else {
        let bias = load_bias(arch, start);
        switches.for_each(|place| insert_bias_check(arch, bias, place));
        CounterAddressing::Biased(bias)
    };
    forks.into_iter().filter_map(check_places::after).for_each(|it| insert_fork_check(arch, it));
    own
}

/// A forked child's counters keep their addresses, so the runtime only has to hear of the fork.
fn insert_fork_check(arch: ThreadAccess, place: Instruction) {
    let check = Builder::before(place).fast_path();
    check.require(|builder| builder.is_not_zero(load_id_offset(builder)));
    (arch.call_slow_path)(&check.slow_path(), symbol::FIND_BIAS);
}

/// For code that counts through the bias register. The first test fails in a forked child, and while
/// there may be no thread pointer, which the second one needs.
///
/// A thread-local flag would save a load, but rustc may link this code into a procedural macro, which is
/// a shared library.
fn insert_adoption_check(place: Instruction) {
    let builder = Builder::before(place);
    let (id_offset, owner) =
        (load_id_offset(&builder), builder.module().hidden_variable(symbol::OWNER));
    let check = builder.fast_path();
    check.require(|builder| builder.is_not_zero(id_offset));
    check.require(|builder| {
        let id = builder.load(x86_64::thread_local(builder, id_offset), 32);
        builder.is_equal(id, builder.load(x86_64::biased_by_register(builder, owner), 32))
    });
    x86_64::call_slow_path(&check.slow_path(), symbol::ADOPT_THREAD);
}

/// For code that has looked up `bias`. If another lookup has a different result, a fiber has moved.
/// All its frames hold the old bias, so that can only be reported.
fn insert_bias_check<'ir>(arch: ThreadAccess, bias: Value<'ir>, place: Instruction<'ir>) {
    let present = load_bias(arch, place);
    let check = Builder::before(place).fast_path();
    check.require(|builder| builder.is_equal(bias, present));
    (arch.call_slow_path)(&check.slow_path(), symbol::REPORT_MIGRATION);
}
