//! Turns the structs of the raw format into constants, so that their layout is stated only there.

use pgokit_llvm::Value;
use pgokit_llvm::build::Constant;
use zerocopy::{Immutable, IntoBytes};

/// A field whose value the linker fills in.
#[derive(Clone, Copy)]
pub enum Relocation<'ir> {
    Address(Value<'ir>),
    /// The first address minus the second.
    Distance(Value<'ir>, Value<'ir>),
    /// The same in the low half of a 64-bit field.
    NearDistance(Value<'ir>, Value<'ir>),
}

/// A constant with the bytes of `plain`, in which each relocation replaces the field at its offset.
pub fn constant_of<'ir>(
    plain: &(impl IntoBytes + Immutable),
    relocations: &[(usize, Option<Relocation<'ir>>)],
) -> Constant<'ir> {
    let mut fields = Vec::new();
    for (index, &word) in plain.as_bytes().as_chunks().0.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        let found = relocations.iter().find(|&&(offset, _)| offset == 8 * index);
        match found.and_then(|&(_, relocation)| relocation) {
            None => fields.push(Constant::Integer { bits: 64, value: word }),
            Some(Relocation::Address(to)) => fields.push(Constant::Address(to)),
            Some(Relocation::Distance(to, from)) => fields.push(Constant::Distance(to, from)),
            Some(Relocation::NearDistance(to, from)) => fields.extend([
                Constant::NearDistance(to, from),
                Constant::Integer { bits: 32, value: word >> 32 },
            ]),
        }
    }
    Constant::Struct(fields)
}
