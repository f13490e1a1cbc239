//! Tells which C++ symbols are the same once some of their parts are declared equivalent.

use crate::cxx::{Room, cxx};

/// What two equivalent pieces of a mangled name are.
#[derive(Clone, Copy)]
pub enum Fragment {
    Name = 0,
    Type = 1,
    Encoding = 2,
}

/// LLVM's `ItaniumManglingCanonicalizer`. Its memory is never freed: a compiler makes at most one.
pub struct Equivalences(Box<Room>);

impl Default for Equivalences {
    fn default() -> Self {
        let mut room = Box::new([0; _]);
        // SAFETY: the object fits the room, which does not move.
        unsafe { (cxx().new_canonicalizer)(&mut *room) };
        Self(room)
    }
}

impl Equivalences {
    /// Returns whether both are fragments of that kind, and at least one is new.
    pub fn add(&mut self, kind: Fragment, first: &'static [u8], second: &'static [u8]) -> bool {
        // SAFETY: the object is constructed, and the texts that it refers to last for ever.
        unsafe {
            (cxx().add_equivalence)(&mut *self.0, kind as u32, first.into(), second.into()) == 0
        }
    }

    /// A number that equivalent symbols share. There is none for what cannot be demangled.
    pub fn class_of(&mut self, symbol: &'static [u8]) -> Option<usize> {
        // SAFETY: the object is constructed, and the text that it refers to lasts for ever.
        Some(unsafe { (cxx().canonicalize)(&mut *self.0, symbol.into()) }).filter(|&key| key != 0)
    }
}
