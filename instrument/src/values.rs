//! Lowers value profiling sites. The most common cases are counted inline, without calling the
//! runtime.

use crate::addressing::{CounterAddressing, phi_of};
use crate::arch;
use crate::marker::prototype;
use pgokit_llvm::build::{Builder, Prototype, Type};
use pgokit_llvm::{Instruction, Value};
use pgokit_runtime::abi::{self, AddressSite, SizeSite, symbol};
use std::mem::offset_of;

fn load_field<'ir>(
    builder: &Builder<'ir>,
    addressing: CounterAddressing<'ir>,
    site: Value<'ir>,
    offset: usize,
) -> Value<'ir> {
    let field = builder.offset(site, builder.word(offset as u64));
    builder.load(addressing.thread_copy(builder, field), 64)
}

/// Counts the size of a memory operation. A table lookup maps the size to the counter of its range
/// without a branch. The runtime is called only to allocate the site's counters on first use.
pub fn count_size<'ir>(
    place: Instruction<'ir>,
    addressing: CounterAddressing<'ir>,
    site: Value<'ir>,
    record: Value<'ir>,
    size: Value<'ir>,
) {
    let builder = Builder::before(place);
    let module = builder.module();
    let known = load_field(&builder, addressing, site, offset_of!(SizeSite, table));
    let has_table = builder.is_not_zero(known);
    let [allocated, unallocated] = builder.branch(has_table);
    let (name, site) = match addressing {
        CounterAddressing::Register(_) => (symbol::OPEN_TABLE_BY_REGISTER, site),
        _ => (symbol::OPEN_TABLE, addressing.thread_copy(&unallocated, site)),
    };
    let prototype =
        Prototype { name, parameters: &[Type::Pointer, Type::Pointer], result: Type::Word };
    let new_table = unallocated.call(module.runtime_function(prototype), &[site, record]);
    let table = phi_of(place, [(&allocated, known), (&unallocated, new_table)]);

    let builder = Builder::before(place);
    let word = match size.as_integer() {
        Some(size) => builder.word(abi::size_word(size as u64) as u64),
        None => {
            let index = builder.umin(size, builder.word(abi::LARGEST_SIZE));
            builder.load(builder.offset(module.hidden_variable(symbol::SIZE_WORDS), index), 8)
        }
    };
    let count =
        builder.offset(builder.to_pointer(table, 0), builder.multiply(word, builder.word(8)));
    addressing.add(&builder, count, builder.word(1));
}

/// Counts an indirect call's target or a vtable's address. The site caches its most common address,
/// which is counted inline. Any other calls the runtime.
pub fn count_address<'ir>(
    place: Instruction<'ir>,
    addressing: CounterAddressing<'ir>,
    site: Value<'ir>,
    record: Value<'ir>,
    address: Value<'ir>,
) {
    let builder = Builder::before(place);
    let module = builder.module();
    let runtime = |name| {
        module.runtime_function(prototype(name, &[Type::Word, Type::Pointer, Type::Pointer]))
    };
    if let CounterAddressing::Atomic = addressing {
        builder.call(runtime(symbol::COUNT_ADDRESS_ATOMICALLY), &[address, site, record]);
        return;
    }
    let cached = load_field(&builder, addressing, site, offset_of!(AddressSite, cached_value));
    if arch::of(module).is_some_and(|arch| arch.reorders_loads) {
        // If threads share the site, the pointer to the count must not be loaded before the cached
        // value, or it could belong to an earlier value.
        builder.set_acquire(cached);
    }
    let is_cached = builder.is_equal(cached, address);
    let [hit, miss] = builder.branch(is_cached);
    let count = load_field(&hit, addressing, site, offset_of!(AddressSite, cached_count));
    hit.add_in_memory(hit.to_pointer(count, 0), hit.word(1));
    let (name, site) = match addressing {
        CounterAddressing::Register(_) => (symbol::COUNT_ADDRESS_BY_REGISTER, site),
        _ => (symbol::COUNT_ADDRESS, addressing.thread_copy(&miss, site)),
    };
    miss.call(runtime(name), &[address, site, record]);
}
