//! A machine instruction, as far as the control flow depends on it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// A no-op, which may also be padding that never runs.
    Padding,
    /// `None` if it is indirect.
    Call(Option<u64>),
    Branch(u64),
    /// `None` if it is indirect.
    Jump(Option<u64>),
    /// A return or a trap.
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Instruction {
    pub address: u64,
    pub flow: Flow,
    pub reads_memory: bool,
    /// An address that it computes, which may be that of a jump table.
    pub table: Option<u64>,
}
