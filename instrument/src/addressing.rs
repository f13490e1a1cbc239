//! Counter addressing: how instrumented code finds the running thread's copy of a counter. That
//! copy is at a per-thread offset from the counter, called the *bias*. [`pgokit_runtime::abi`]
//! describes the scheme.

use crate::arch::{self, Addressing, ThreadAccess};
use pgokit_llvm::build::{Builder, Operation, Phi, Prototype, Type};
use pgokit_llvm::{Instruction, Module, Value};
use pgokit_protocol::settings::{Counters, Destination, InstrumentSettings};
use pgokit_runtime::abi::{ThreadDirectory, symbol};
use std::mem::offset_of;

const FIND_BIAS: Prototype =
    Prototype { name: symbol::FIND_BIAS, parameters: &[], result: Type::Word };

#[derive(Clone, Copy)]
pub enum CounterAddressing<'ir> {
    Shared,
    Atomic,
    /// The bias is in a segment register, which costs nothing. There is only one such register, so
    /// only the executable can use it.
    Register(Addressing),
    /// The bias must be looked up in the runtime's thread directory.
    Directory(ThreadAccess),
    /// The bias has been looked up, and is this value.
    Biased(Value<'ir>),
}

impl<'ir> CounterAddressing<'ir> {
    pub fn of(settings: &InstrumentSettings, module: Module<'ir>) -> Self {
        let may_be_library = match settings.destination {
            Destination::FromPicLevel => {
                module.has_flag("PIC Level") && !module.has_flag("PIE Level")
            }
            destination => destination == Destination::Library,
        };
        match (settings.counters, arch::of(module)) {
            (Counters::Atomic, _) => Self::Atomic,
            (Counters::Shared, _) | (_, None) => Self::Shared,
            (Counters::PerThread, Some(arch)) => match arch.biased_by_register {
                Some(biased) if !may_be_library => Self::Register(biased),
                _ => Self::Directory(arch),
            },
        }
    }

    /// Whether the code can be linked only into an executable, and not into a shared library.
    pub fn needs_executable(self) -> bool {
        matches!(self, Self::Register(_))
    }

    /// This thread's copy of what `pointer` points to.
    pub fn thread_copy(self, builder: &Builder<'ir>, pointer: Value<'ir>) -> Value<'ir> {
        match self {
            Self::Register(biased) => biased(builder, pointer),
            Self::Biased(bias) => {
                // Adding the bias to the array's base lets all counters of a function share that
                // sum, with a constant displacement each.
                let (base, offset) = pointer.split_constant_offset();
                let own_base = builder.to_pointer(builder.add(builder.to_word(base), bias), 0);
                builder.offset(own_base, builder.word(offset))
            }
            Self::Shared | Self::Atomic | Self::Directory(_) => pointer,
        }
    }

    pub fn add(self, builder: &Builder<'ir>, count: Value<'ir>, step: Value<'ir>) {
        match self {
            Self::Atomic => builder.add_atomically(count, step),
            _ => builder.add_in_memory(count, step),
        }
    }
}

/// Merges the values of the two arms of a branch with a phi in the block of `place`.
pub fn phi_of<'ir>(place: Instruction<'ir>, arms: [(&Builder<'ir>, Value<'ir>); 2]) -> Value<'ir> {
    let word = Phi::new(place.block());
    arms.into_iter().for_each(|(arm, value)| word.add(arm.block(), value));
    word.value()
}

/// Inserts code before `place` that looks up this thread's bias in the thread directory. The bias
/// is zero until the runtime has started, and a miss calls the runtime.
pub fn load_bias<'ir>(arch: ThreadAccess, place: Instruction<'ir>) -> Value<'ir> {
    let builder = Builder::before(place);
    let module = builder.module();
    let directory = module.hidden_variable(symbol::THREAD_DIRECTORY);
    let field = |builder: &Builder<'ir>, offset: usize| {
        builder.offset(directory, builder.word(offset as u64))
    };
    let id_offset = builder.load(field(&builder, offset_of!(ThreadDirectory, id_offset)), 64);
    let has_started = builder.is_not_zero(id_offset);
    let [started, early] = builder.branch(has_started);

    let end_of_lookup = started.block().terminator();
    let id = started.load((arch.thread_local)(&started, id_offset), 32);
    let slot = started.apply(Operation::And, id, started.word(ThreadDirectory::SLOTS as u64 - 1));
    let load_slot = |builder: &Builder<'ir>, array: usize, bits: u32| {
        let offset = builder.multiply(slot, builder.word((bits / 8).into()));
        builder.load(builder.offset(field(builder, array), offset), bits)
    };
    let is_own = started.is_equal(load_slot(&started, offset_of!(ThreadDirectory, ids), 32), id);
    let [hit, miss] = started.branch(is_own);
    let stored = load_slot(&hit, offset_of!(ThreadDirectory, biases), 64);
    let found = miss.call(module.runtime_function(FIND_BIAS), &[]);
    let bias = phi_of(end_of_lookup, [(&hit, stored), (&miss, found)]);

    phi_of(place, [(&Builder::before(end_of_lookup), bias), (&early, early.word(0))])
}
