//! Markers: placeholder calls that represent counter updates and value profiling until they are
//! lowered.

use pgokit_llvm::build::{Builder, Prototype, Type};
use pgokit_llvm::{Function, Instruction, Module, Value};

const COUNT: Prototype = prototype(c"pgokit.count", &[Type::Pointer, Type::Word]);
const SIZE: Prototype = prototype(c"pgokit.size", &[Type::Pointer, Type::Pointer, Type::Word]);
const TARGET: Prototype = prototype(c"pgokit.target", &[Type::Pointer, Type::Pointer, Type::Word]);

pub const fn prototype(name: &'static std::ffi::CStr, parameters: &'static [Type]) -> Prototype {
    Prototype { name, parameters, result: Type::Nothing }
}

#[derive(Clone, Copy)]
pub enum Marker<'ir> {
    Count {
        counter: Value<'ir>,
        step: Value<'ir>,
    },
    /// `record` describes the function that the site belongs to.
    Size {
        site: Value<'ir>,
        record: Value<'ir>,
        size: Value<'ir>,
    },
    Target {
        site: Value<'ir>,
        record: Value<'ir>,
        target: Value<'ir>,
    },
}

impl<'ir> Marker<'ir> {
    pub fn insert(self, builder: &Builder<'ir>) {
        let (prototype, arguments) = match self {
            Self::Count { counter, step } => (COUNT, vec![counter, step]),
            Self::Size { site, record, size } => (SIZE, vec![site, record, size]),
            Self::Target { site, record, target } => (TARGET, vec![site, record, target]),
        };
        builder.hide_from_sanitizers(builder.call(builder.module().marker(prototype), &arguments));
    }
}

/// Recognises the markers of one module.
#[derive(Clone, Copy)]
pub struct Markers<'ir>([Option<Function<'ir>>; 3]);

impl<'ir> Markers<'ir> {
    /// `None` if the module has none.
    pub fn of(module: Module<'ir>) -> Option<Self> {
        let functions = [COUNT, SIZE, TARGET].map(|prototype| module.function(prototype.name));
        functions.iter().any(Option::is_some).then_some(Self(functions))
    }

    pub fn read(&self, instruction: Instruction<'ir>) -> Option<Marker<'ir>> {
        let callee = instruction.called_function()?;
        let argument = |index| instruction.operand(index);
        Some(match self.0.iter().position(|&marker| marker == Some(callee))? {
            0 => Marker::Count { counter: argument(0)?, step: argument(1)? },
            1 => Marker::Size { site: argument(0)?, record: argument(1)?, size: argument(2)? },
            _ => Marker::Target { site: argument(0)?, record: argument(1)?, target: argument(2)? },
        })
    }
}

/// Whether the program may exit, fork or unwind at this instruction. All counts must be in memory
/// by then.
pub fn may_leave(instruction: Instruction) -> bool {
    let Some(callee) = instruction.called_value() else { return false };
    let Some(intrinsic) = callee.as_function().filter(|callee| callee.is_intrinsic()) else {
        return true;
    };
    if instruction.is_memory_intrinsic() {
        return !instruction.operand(2).is_some_and(Value::is_constant_integer);
    }
    !intrinsic.has_attribute("willreturn") || intrinsic.name().starts_with(b"llvm.coro.")
}
