//! The code at a value site. Its commonest cases need no call.

use crate::addressing::{CounterAddressing, either};
use crate::arch;
use crate::marker::hook;
use pgokit_llvm::build::{Builder, Hook, Type};
use pgokit_llvm::{Instruction, Value};
use pgokit_runtime::abi::{self, AddressSite, SizeSite, symbol};
use std::mem::offset_of;

fn load_field<'ir>(
    builder: &Builder<'ir>,
    addressing: CounterAddressing<'ir>,
    site: Value<'ir>,
    offset: usize,
) -> Value<'ir> {
    builder.load(addressing.own(builder, builder.offset(site, builder.word(offset as u64))), 64)
}

/// A lookup finds the size's range, with no branch.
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
    let [open, closed] = builder.branch(has_table);
    let (name, site) = match addressing {
        CounterAddressing::Register(_) => (symbol::OPEN_TABLE_BY_REGISTER, site),
        _ => (symbol::OPEN_TABLE, addressing.own(&closed, site)),
    };
    let hook = Hook { name, parameters: &[Type::Pointer, Type::Pointer], result: Type::Word };
    let opened = closed.call(module.runtime_hook(hook), &[site, record]);
    let table = either(place, [(&open, known), (&closed, opened)]);

    let builder = Builder::before(place);
    let word = match size.as_integer() {
        Some(size) => builder.word(abi::size_word(size as u64) as u64),
        None => {
            let index = builder.least(size, builder.word(abi::LARGEST_SIZE));
            builder.load(builder.offset(module.hidden_variable(symbol::SIZE_WORDS), index), 8)
        }
    };
    let count =
        builder.offset(builder.to_pointer(table, 0), builder.multiply(word, builder.word(8)));
    addressing.add(&builder, count, builder.word(1));
}

/// The site's commonest address is counted in line.
pub fn count_address<'ir>(
    place: Instruction<'ir>,
    addressing: CounterAddressing<'ir>,
    site: Value<'ir>,
    record: Value<'ir>,
    address: Value<'ir>,
) {
    let builder = Builder::before(place);
    let module = builder.module();
    let runtime =
        |name| module.runtime_hook(hook(name, &[Type::Word, Type::Pointer, Type::Pointer]));
    if let CounterAddressing::Atomic = addressing {
        builder.call(runtime(symbol::COUNT_ADDRESS_ATOMICALLY), &[address, site, record]);
        return;
    }
    let cached = load_field(&builder, addressing, site, offset_of!(AddressSite, cached_value));
    if arch::of(module).is_some_and(|arch| arch.reorders_loads) {
        // Where threads share the site, the count's address must be as new as the value.
        builder.make_acquiring(cached);
    }
    let is_cached = builder.is_equal(cached, address);
    let [hit, miss] = builder.branch(is_cached);
    let count = load_field(&hit, addressing, site, offset_of!(AddressSite, cached_count));
    hit.add_in_memory(hit.to_pointer(count, 0), hit.word(1));
    let (name, site) = match addressing {
        CounterAddressing::Register(_) => (symbol::COUNT_ADDRESS_BY_REGISTER, site),
        _ => (symbol::COUNT_ADDRESS, addressing.own(&miss, site)),
    };
    miss.call(runtime(name), &[address, site, record]);
}
