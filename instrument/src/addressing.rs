//! Counter addressing: how instrumented code finds the running thread's copy of a counter. That
//! copy is at a per-thread offset from the counter, called the *bias*. [`pgokit_runtime::abi`]
//! describes the scheme.

use crate::arch::{self, Addressing, ThreadAccess};
use crate::atomic_fallback;
use pgokit_llvm::build::{Builder, Operation, Phi};
use pgokit_llvm::{Instruction, Module, Value};
use pgokit_protocol::settings::{Counters, Destination, InstrumentSettings};
use pgokit_runtime::abi::{ThreadDirectory, symbol};
use std::mem::offset_of;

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
            _ if atomic_fallback::is_marked(module) => Self::Atomic,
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

/// One of the directory's two offsets of a thread's id. `field` is its place in the directory.
pub fn load_id_offset<'ir>(builder: &Builder<'ir>, field: usize) -> Value<'ir> {
    builder.load(directory_field(builder, field), 64)
}

fn directory_field<'ir>(builder: &Builder<'ir>, offset: usize) -> Value<'ir> {
    let directory = builder.module().hidden_variable(symbol::THREAD_DIRECTORY);
    builder.offset(directory, builder.word(offset as u64))
}

/// Inserts code before `place` that looks up this thread's bias in the thread directory. A miss
/// calls the runtime.
pub fn load_bias<'ir>(arch: ThreadAccess, place: Instruction<'ir>) -> Value<'ir> {
    let builder = Builder::before(place);
    let id_offset = load_id_offset(&builder, offset_of!(ThreadDirectory, id_offset));
    let lookup = builder.fast_path();
    lookup.require(|builder| builder.is_not_zero(id_offset));

    let builder = lookup.builder();
    let id = builder.load_unextended((arch.thread_local)(&builder, id_offset), 32);
    let slot = builder.apply(
        Operation::And,
        builder.to_word(id),
        builder.word(ThreadDirectory::SLOTS as u64 - 1),
    );
    let load_slot = |array: usize, bits: u32| {
        let offset = builder.multiply(slot, builder.word((bits / 8).into()));
        builder.load_unextended(builder.offset(directory_field(&builder, array), offset), bits)
    };
    // The id is read first, because a signal handler may fill the slot between the two loads.
    let is_own = builder.is_equal(id, load_slot(offset_of!(ThreadDirectory, ids), 32));
    let stored = load_slot(offset_of!(ThreadDirectory, biases), 64);
    lookup.require(|_| is_own);

    let (hit, miss) = (lookup.builder(), lookup.slow_path());
    phi_of(place, [(&hit, stored), (&miss, (arch.call_slow_path)(&miss, symbol::FIND_BIAS))])
}
