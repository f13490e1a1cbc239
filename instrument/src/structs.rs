//! Turns the structs of the raw format into constants, so that their layout is stated only there.

use pgokit_llvm::Value;
use pgokit_llvm::build::Constant;
use zerocopy::{Immutable, IntoBytes};

/// A field that the linker fills in.
#[derive(Clone, Copy)]
pub enum Link<'ir> {
    Address(Value<'ir>),
    /// The first address minus the second.
    Distance(Value<'ir>, Value<'ir>),
    /// The same in the low half of a 64-bit field.
    NearDistance(Value<'ir>, Value<'ir>),
}

/// The bytes of `plain`, with each link in place of the field at its offset.
pub fn constant_of<'ir>(
    plain: &(impl IntoBytes + Immutable),
    links: &[(usize, Option<Link<'ir>>)],
) -> Constant<'ir> {
    let mut fields = Vec::new();
    for (index, &word) in plain.as_bytes().as_chunks().0.iter().enumerate() {
        let word = u64::from_le_bytes(word);
        match links.iter().find(|&&(offset, _)| offset == 8 * index).and_then(|&(_, link)| link) {
            None => fields.push(Constant::Integer { bits: 64, value: word }),
            Some(Link::Address(to)) => fields.push(Constant::Address(to)),
            Some(Link::Distance(to, from)) => fields.push(Constant::Distance(to, from)),
            Some(Link::NearDistance(to, from)) => fields.extend([
                Constant::NearDistance(to, from),
                Constant::Integer { bits: 32, value: word >> 32 },
            ]),
        }
    }
    Constant::Struct(fields)
}
