//! Decodes the control flow of x86-64 code.

use super::instruction::{Flow, Instruction};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic, OpKind, Register};

pub(super) fn decode(code: &[u8], start: u64) -> Vec<Instruction> {
    let describe = |it: iced_x86::Instruction| {
        let direct = (it.op0_kind() == OpKind::NearBranch64).then(|| it.near_branch64());
        let flow = match (it.flow_control(), direct) {
            _ if it.mnemonic() == Mnemonic::Nop => Flow::Padding,
            _ if it.mnemonic() == Mnemonic::Call => Flow::Call(direct),
            (FlowControl::ConditionalBranch, Some(target)) => Flow::Branch(target),
            (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, _) => {
                Flow::Jump(direct)
            }
            (FlowControl::Return | FlowControl::Exception | FlowControl::Interrupt, _) => Flow::End,
            _ => Flow::Next,
        };
        let is_relative_table = it.mnemonic() == Mnemonic::Lea && it.is_ip_rel_memory_operand();
        let is_absolute_table = it.memory_base() == Register::None && it.memory_index_scale() == 8;
        let table = (is_relative_table || is_absolute_table).then(|| it.memory_displacement64());
        let is_memory = |operand| it.op_kind(operand) == OpKind::Memory;
        let is_store = is_memory(0) && it.op_count() == 2 && it.rflags_modified() == 0;
        let reads_memory =
            (0..it.op_count()).any(is_memory) && !is_store && it.mnemonic() != Mnemonic::Lea;
        Instruction { address: it.ip(), flow, reads_memory, table }
    };
    Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter().map(describe).collect()
}
