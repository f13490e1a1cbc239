//! Tells which C++ symbols are the same once some of their parts are declared equivalent.

use crate::cxx::{Opaque, cxx};

/// The kind of fragment of a mangled name, numbered as in
/// `ItaniumManglingCanonicalizer::FragmentKind`.
#[derive(Clone, Copy)]
pub enum Fragment {
    Name = 0,
    Type = 1,
    Encoding = 2,
}

/// LLVM's `ItaniumManglingCanonicalizer`. Its memory is never freed: a compiler makes at most one.
pub struct Equivalences(Box<Opaque>);

impl Default for Equivalences {
    fn default() -> Self {
        let mut storage = Box::new([0; _]);
        // SAFETY: the object fits the room, which does not move.
        unsafe { (cxx().new_canonicalizer)(&mut *storage) };
        Self(storage)
    }
}

impl Equivalences {
    /// Declares two fragments equivalent. Returns false if either is not a valid fragment of that
    /// kind, or if both are already in use.
    pub fn add(&mut self, kind: Fragment, first: &'static [u8], second: &'static [u8]) -> bool {
        // SAFETY: the object is constructed, and the texts that it refers to last for ever.
        unsafe {
            (cxx().add_equivalence)(&mut *self.0, kind as u32, first.into(), second.into()) == 0
        }
    }

    /// A key that is the same for equivalent symbols, or `None` if the symbol cannot be demangled.
    pub fn class_of(&mut self, symbol: &'static [u8]) -> Option<usize> {
        // SAFETY: the object is constructed, and the text that it refers to lasts for ever.
        Some(unsafe { (cxx().canonicalize)(&mut *self.0, symbol.into()) }).filter(|&key| key != 0)
    }
}
