//! Decodes the control flow of AArch64 code, by the encodings in Arm's Architecture Reference Manual.

use super::instruction::{Flow, Instruction};

fn flow_of(word: u32, address: u64) -> Flow {
    // A signed number of instructions, in `bits` bits from bit `first` on.
    let target = |first: u32, bits: u32| {
        let distance = (word << (32 - first - bits)).cast_signed() >> (32 - bits);
        address.wrapping_add_signed(i64::from(distance) * 4)
    };
    let is = |mask: u32, value: u32| word & mask == value;
    match word {
        0xd503_201f => Flow::Padding,
        _ if is(0xfc00_0000, 0x1400_0000) => Flow::Jump(Some(target(0, 26))),
        _ if is(0xfc00_0000, 0x9400_0000) => Flow::Call(Some(target(0, 26))),
        // b.cond, cbz and cbnz; then tbz and tbnz.
        _ if is(0xff00_0000, 0x5400_0000) || is(0x7e00_0000, 0x3400_0000) => {
            Flow::Branch(target(5, 19))
        }
        _ if is(0x7e00_0000, 0x3600_0000) => Flow::Branch(target(5, 14)),
        // br, blr and ret, each with its forms for pointer authentication.
        _ if is(0xfeff_f000, 0xd61f_0000) => Flow::Jump(None),
        _ if is(0xfeff_f000, 0xd63f_0000) => Flow::Call(None),
        _ if is(0xffff_f000, 0xd65f_0000) => Flow::End,
        // brk and udf.
        _ if is(0xffe0_001f, 0xd420_0000) || is(0xffff_0000, 0) => Flow::End,
        _ => Flow::Next,
    }
}

pub(super) fn decode(code: &[u8], start: u64) -> Vec<Instruction> {
    let describe = |(&word, index): (&[u8; 4], u64)| {
        let address = start.wrapping_add(4 * index);
        let word = u32::from_le_bytes(word);
        // In the group of loads and stores, this bit is set for nearly all loads.
        let reads_memory = word & 0x0a40_0000 == 0x0840_0000;
        Instruction { address, flow: flow_of(word, address), reads_memory, table: None }
    };
    code.as_chunks().0.iter().zip(0..).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branches_decode_as_in_llvm_mc() {
        let cases = [
            (0x17ff_fffe, Flow::Jump(Some(92))),
            (0x9400_0003, Flow::Call(Some(112))),
            (0x54ff_ffe1, Flow::Branch(96)),
            (0xb400_0040, Flow::Branch(108)),
            (0x371f_ffc0, Flow::Branch(92)),
            (0xd61f_0200, Flow::Jump(None)),
            (0xd63f_0100, Flow::Call(None)),
            (0xd65f_03c0, Flow::End),
            (0xd65f_0bff, Flow::End),
            (0x9100_0400, Flow::Next),
        ];
        assert_eq!(cases.map(|(word, _)| flow_of(word, 100)), cases.map(|(_, flow)| flow));
    }
}
