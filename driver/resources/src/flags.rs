//! Properties of a function that propagate to all its callers.

/// Each flag is ORed over a function and its transitive callees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    pub recursion: bool,
    pub indirect_call: bool,
    pub dynamic_stack: bool,
    pub unknown_callee: bool,
    pub vcc: bool,
    pub flat_scratch: bool,
}

impl std::ops::BitOrAssign for Flags {
    fn bitor_assign(&mut self, other: Self) {
        self.recursion |= other.recursion;
        self.indirect_call |= other.indirect_call;
        self.dynamic_stack |= other.dynamic_stack;
        self.unknown_callee |= other.unknown_callee;
        self.vcc |= other.vcc;
        self.flat_scratch |= other.flat_scratch;
    }
}
