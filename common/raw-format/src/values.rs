//! Value profile data, which raw and indexed profiles store in the same way (LLVM's
//! `ValueProfData`).
//!
//! A function's value data is a [`DataHeader`], and then for each kind of which it has sites: a
//! [`KindHeader`], one byte for each site with its number of entries, zeros up to a multiple of
//! eight bytes, and the [`Entry`]s of all those sites.

use core::ops::{Index, IndexMut};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a value site observes: LLVM's `InstrProfValueKind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueKind {
    /// The target of an indirect call.
    CallTarget = 0,
    /// The size of a memory operation, such as `memcpy`.
    MemorySize = 1,
    /// The vtable of the object in a virtual call.
    VTable = 2,
}

impl ValueKind {
    /// Every kind, in the order of LLVM's numbers.
    pub const ALL: &[Self] = &[Self::CallTarget, Self::MemorySize, Self::VTable];

    /// LLVM's name for it, without the `IPVK_`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::CallTarget => "IndirectCallTarget",
            Self::MemorySize => "MemOPSize",
            Self::VTable => "VTableTarget",
        }
    }
}

pub const VALUE_KINDS: usize = ValueKind::ALL.len();

/// One `T` for each [`ValueKind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct PerKind<T>(pub [T; VALUE_KINDS]);

impl<T> PerKind<T> {
    pub fn from_fn(mut of: impl FnMut(ValueKind) -> T) -> Self {
        Self(core::array::from_fn(|index| of(ValueKind::ALL[index])))
    }
}

impl<T> Index<ValueKind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: ValueKind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> IndexMut<ValueKind> for PerKind<T> {
    fn index_mut(&mut self, kind: ValueKind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

/// How many value sites a function has.
pub type SiteCounts = PerKind<u16>;

impl SiteCounts {
    pub fn is_empty(self) -> bool {
        self.0 == [0; VALUE_KINDS]
    }

    /// The kinds of which there are sites, each with their number.
    pub fn kinds(self) -> impl Iterator<Item = (ValueKind, usize)> {
        let all = ValueKind::ALL.iter().map(move |&kind| (kind, self[kind].into()));
        all.filter(|&(_, count)| count > 0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct DataHeader {
    /// The distance from this header to the next function's. It may take in unused bytes.
    pub total_bytes: u32,
    pub kind_count: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct KindHeader {
    pub kind: u32,
    pub site_count: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Entry {
    /// In a raw profile, an address or the lower bound of a range of sizes.
    pub value: u64,
    pub count: u64,
}

/// LLVM counts sizes in ranges. These are their lower bounds, which it stores as the values.
pub const SIZE_RANGES: [u16; 22] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 512, 513];

/// The index in [`SIZE_RANGES`] of the range that holds `size`.
pub const fn size_range(size: u64) -> usize {
    match size {
        0..=8 => size as usize,
        9..=512 => 2 * size.ilog2() as usize + 3 - size.is_power_of_two() as usize,
        _ => SIZE_RANGES.len() - 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_falls_in_its_range() {
        for size in (0..2000).chain([u64::MAX]) {
            let expected = SIZE_RANGES.iter().rposition(|&min| u64::from(min) <= size);
            assert_eq!(Some(size_range(size)), expected, "{size}");
        }
    }
}
