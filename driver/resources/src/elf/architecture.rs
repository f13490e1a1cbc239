//! All that the reading of machine code needs to know of a processor. To add one, fill an
//! [`Architecture`] in a folder beside `x86_64`, and list it in `mod.rs`.

use super::image::{Image, Linking, Symbol};

pub struct Architecture {
    pub id: object::Architecture,
    /// For messages.
    pub name: &'static str,
    pub linking: Linking,
    /// Decodes one function.
    pub frame: fn(&Image, &Symbol) -> Frame,
}

/// Where a call leads.
#[derive(Clone, Copy)]
pub enum Target {
    At(u64),
    Unknown,
}

/// A function's own stack, and its calls.
#[derive(Default)]
pub struct Frame {
    pub deepest: u64,
    pub is_dynamic: bool,
    /// Each call's address, the bytes in use below the callee, and its target.
    pub calls: Vec<(u64, u64, Target)>,
    /// Those that it forms, other than to call them at once.
    pub addresses: Vec<u64>,
}

impl Frame {
    pub fn reach(&mut self, depth: i64) {
        self.deepest = self.deepest.max(depth.max(0) as u64);
    }
}
