//! Puts an inline cache in front of hot calls to `__dynamic_cast`.
//!
//! That function walks the class hierarchy and compares the names of types, although its result
//! depends only on the two types and the object's vtable (Itanium C++ ABI, section 2.9.7). So each
//! pair of types gets a small hash table of vtables. An entry is one word: the vtable's distance from
//! the table, with its lowest bit set if the cast fails.
//!
//! - An entry is written only while it is empty, so threads need no lock and do not contend.
//! - Only vtables of the same executable or library are cached. After a `dlclose`, the address of
//!   another file's vtable could come to mean another class.
//! - Only a cast from the start of the whole object to that same address is cached, or its failure.
//!   For other bases the result also depends on whether the object is fully constructed.

use super::done::{is_hot_and_new, mark_done};
use crate::eligibility::may_grow;
use pgokit_llvm::build::{Builder, Comdat, Constant, Operation, Variable, VersionedCall};
use pgokit_llvm::{Analyses, Instruction, Kind, Module, Value};
use pgokit_protocol::log;
use std::collections::HashMap;

const INDEX_BITS: u64 = 6;
/// 2^64 divided by the golden ratio, for Fibonacci hashing. Vtables often lie at equal distances.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// Where a vtable has the offset from the object to the start of the whole one.
const OFFSET_TO_TOP: i64 = -16;
const USUALLY_CACHED: [u32; 2] = [31, 1];

pub fn hot_casts<'ir>(
    module: Module<'ir>,
    analyses: &Analyses<'ir>,
    hot: u64,
) -> Vec<Instruction<'ir>> {
    let Some(cast) = module.function(c"__dynamic_cast").filter(|it| it.is_declaration()) else {
        return Vec::new();
    };
    let is_plain_call = |call: &Instruction<'ir>| {
        call.kind() == Kind::Call
            && call.called_function() == Some(cast)
            && !call.must_be_tail_call()
            && call.operands().len() == 5
            && call.operands().skip(1).all(Value::is_constant)
    };
    let is_worthwhile = |&call: &Instruction<'ir>| {
        may_grow(call.block().function()) && is_hot_and_new(call, analyses, hot)
    };
    cast.value().users().filter(is_plain_call).filter(is_worthwhile).collect()
}

pub fn add_caches(casts: &[Instruction]) {
    let mut tables = HashMap::new();
    for &call in casts {
        log::line(|| {
            format!("{}: dynamic_cast is cached", call.block().function().name().escape_ascii())
        });
        let [object, from, to] = [0, 1, 2].map(|index| call.operand(index).expect("it has five"));
        let table = *tables.entry((from, to)).or_insert_with(|| new_table(call.block().module()));
        mark_done(call);
        add_cache(call, object, table);
    }
}

fn new_table(module: Module) -> Value {
    module.add_variable(&Variable {
        name: b"pgokit.casts",
        initializer: Constant::ZeroWords(1 << INDEX_BITS),
        read_only: false,
        shared: false,
        section: None,
        alignment: 8,
        group: Comdat::None,
    })
}

fn add_cache<'ir>(call: Instruction<'ir>, object: Value<'ir>, table: Value<'ir>) {
    let versioned = VersionedCall::new(call);
    let at = versioned.builder();
    let vtable = at.read(object, 8);
    let key = at.apply(Operation::Subtract, at.to_word(table), vtable);
    let hash = at.multiply(key, at.word(MULTIPLIER));
    let index = at.apply(Operation::ShiftRight, hash, at.word(64 - INDEX_BITS));
    let slot = at.offset(table, at.multiply(index, at.word(8)));
    let entry = at.load(slot, 64);
    // This is 0 or 1 if the entry is for this vtable.
    let difference = at.apply(Operation::Xor, entry, key);

    let hit = versioned.when(at.is_at_most(difference, at.word(1)), USUALLY_CACHED);
    let null = hit.builder.to_pointer(hit.builder.word(0), 0);
    let result = hit.builder.select(hit.builder.is_not_zero(difference), null, object);
    versioned.rejoin(hit, Some(result));

    let at = Builder::before(call.next_insertion_point().expect("a call does not end its block"));
    // The file is mapped in one piece, from its ELF header up to its zeroed data, where the table is.
    let start = at.to_word(at.module().weak_hidden_variable(c"__ehdr_start"));
    let size = at.apply(Operation::Subtract, at.to_word(table), start);
    let is_own = at.apply(Operation::And, at.is_not_zero(start), at.is_at_most(key, size));
    let is_vacant = at.is_equal(entry, at.word(0));
    // `branch` takes its first arm for the likely one, and usually there is nothing to store.
    let has_room = at.to_word(at.apply(Operation::And, is_own, is_vacant));
    let lacks_room = at.is_equal(has_room, at.word(0));
    let [_, at] = at.branch(lacks_room);
    let to_top = at.read(at.offset(at.to_pointer(vtable, 0), at.word(OFFSET_TO_TOP as u64)), 8);
    let result = at.to_word(call.value());
    let has_failed = at.is_equal(result, at.word(0));
    let is_simple = at.apply(Operation::Or, has_failed, at.is_equal(result, at.to_word(object)));
    let is_cacheable = at.apply(Operation::And, is_simple, at.is_equal(to_top, at.word(0)));
    let entry = at.apply(Operation::Or, key, at.to_word(has_failed));
    let [at, _] = at.branch(is_cacheable);
    at.store(slot, entry);
}
