//! The architecture-specific part of reading machine code. To add an architecture, define an
//! [`Architecture`] in a directory beside `x86_64`, and list it in `mod.rs`.

use super::image::{Image, Linking, Symbol};

pub struct Architecture {
    pub id: object::Architecture,
    /// For messages.
    pub name: &'static str,
    pub linking: Linking,
    /// Decodes one function.
    pub frame: fn(&Image, &Symbol) -> Frame,
}

/// A function's own stack, and its calls.
#[derive(Default)]
pub struct Frame {
    pub max_depth: u64,
    pub is_dynamic: bool,
    /// For each call: its address, the stack depth in bytes at the call, and its target address if
    /// that is known.
    pub calls: Vec<(u64, u64, Option<u64>)>,
    /// The addresses that the function computes for any purpose other than an immediate call.
    pub addresses: Vec<u64>,
}

impl Frame {
    pub fn record_depth(&mut self, depth: i64) {
        self.max_depth = self.max_depth.max(depth.max(0) as u64);
    }
}
