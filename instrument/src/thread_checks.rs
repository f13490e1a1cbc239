//! The checks by which code makes sure that it has counters of its own.
//!
//! A new thread inherits its creator's bias register, the child of a fork that runs no handlers
//! inherits its parent's segments, and a fiber takes its frames to another thread. None of that can be
//! seen if code without counters does it. So a check is made before the first count that follows such code.

use crate::addressing::{load_bias, load_id_offset};
use crate::arch::{ThreadAccess, x86_64};
use pgokit_cfg::BlockId;
use pgokit_counter_plan::graph_of;
use pgokit_llvm::build::{Builder, Phi};
use pgokit_llvm::{Block, Function, Instruction, Value};
use pgokit_runtime::abi::{ThreadDirectory, symbol};
use std::collections::HashMap;
use std::mem::offset_of;

/// For code that counts through the bias register. The first test fails in a forked child, and while
/// there may be no thread pointer, which the second one needs.
///
/// A thread-local flag would save a load, but rustc may link this code into a procedural macro, which is
/// a shared library.
pub fn insert_adoption_check(place: Instruction) {
    let builder = Builder::before(place);
    let id_offset = load_id_offset(&builder, offset_of!(ThreadDirectory, register_id_offset));
    let owner = builder.module().hidden_variable(symbol::OWNER);
    let check = builder.fast_path();
    check.require(|builder| builder.is_not_zero(id_offset));
    check.require(|builder| {
        let id = builder.load_unextended(x86_64::thread_local(builder, id_offset), 32);
        let owner = builder.load_unextended(x86_64::biased_by_register(builder, owner), 32);
        builder.is_equal(id, owner)
    });
    x86_64::call_slow_path(&check.slow_path(), symbol::ADOPT_THREAD);
}

/// For code with atomic counters, which are safe in any thread once the runtime has moved them to the file.
pub fn insert_start_check(arch: ThreadAccess, place: Instruction) {
    let builder = Builder::before(place);
    let has_started = builder.load(builder.module().hidden_variable(symbol::HAS_STARTED), 8);
    let check = builder.fast_path();
    check.require(|builder| builder.is_not_zero(has_started));
    (arch.call_slow_path)(&check.slow_path(), symbol::START);
}

/// For all other code, whose check is a new lookup. Inserts one at each of the `places`, and returns the
/// bias that holds in each block. It is zero where there has been no lookup, and so where nothing counts.
pub fn insert_lookups<'ir>(
    function: Function<'ir>,
    arch: ThreadAccess,
    places: &[Instruction<'ir>],
) -> HashMap<Block<'ir>, Value<'ir>> {
    let lookups = Vec::from_iter(places.iter().map(|&place| load_bias(arch, place)));
    // Each lookup ends in a phi, which is at the top of its block.
    let mut biases: HashMap<Block, Value> =
        lookups.iter().filter_map(|&bias| Some((bias.as_instruction()?.block(), bias))).collect();
    let Some((blocks, cfg)) = graph_of(function) else { return biases };
    let zero = Builder::before(blocks[BlockId::ENTRY].terminator()).word(0);
    let mut phis = Vec::new();
    for block in cfg.post_order().into_iter().rev() {
        let mut incoming = cfg.predecessors(block).map(|from| biases.get(&blocks[from]).copied());
        let first = incoming.next().unwrap_or(Some(zero));
        let common = if incoming.all(|other| other == first) { first } else { None };
        biases.entry(blocks[block]).or_insert_with(|| {
            common.unwrap_or_else(|| {
                let phi = Phi::new(blocks[block]);
                phis.push((block, phi));
                phi.value()
            })
        });
    }
    for &block in blocks.iter() {
        biases.entry(block).or_insert(zero);
    }
    for (block, phi) in phis {
        cfg.predecessors(block).for_each(|from| phi.add(blocks[from], biases[&blocks[from]]));
    }
    biases
}
