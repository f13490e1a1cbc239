//! The relocations and PLT entries of AArch64.

mod instructions;

use super::architecture::Architecture;
use super::image::{Field, Linking, Relocation};
use super::walk;
use object::elf;
use yaxpeax_arm::armv8::a64::{Opcode, Operand};

pub const AARCH64: Architecture = Architecture {
    id: object::Architecture::Aarch64,
    name: "AArch64",
    linking: Linking { relocation, irelative: elf::R_AARCH64_IRELATIVE, got_entry_of_plt },
    frame: |image, symbol| walk::frame::<instructions::Aarch64>(&walk::code_of(image, symbol)),
};

fn relocation(kind: u32, _: u8) -> Option<Relocation> {
    let field = match kind {
        elf::R_AARCH64_ABS64 => Field::Pointer,
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
            Field::Bits(|value, place| bits(value.wrapping_sub(place) >> 2, 26, 0))
        }
        elf::R_AARCH64_CONDBR19 => {
            Field::Bits(|value, place| bits(value.wrapping_sub(place) >> 2, 19, 5))
        }
        elf::R_AARCH64_TSTBR14 => {
            Field::Bits(|value, place| bits(value.wrapping_sub(place) >> 2, 14, 5))
        }
        elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADR_GOT_PAGE => {
            Field::Bits(|value, place| {
                let pages = (value >> 12).wrapping_sub(place >> 12);
                bits(pages, 2, 29) | bits(pages >> 2, 19, 5)
            })
        }
        elf::R_AARCH64_ADD_ABS_LO12_NC => Field::Bits(|value, _| bits(value, 12, 10)),
        elf::R_AARCH64_LDST64_ABS_LO12_NC | elf::R_AARCH64_LD64_GOT_LO12_NC => {
            Field::Bits(|value, _| bits(value >> 3, 9, 10))
        }
        _ => return None,
    };
    let is_got = matches!(kind, elf::R_AARCH64_ADR_GOT_PAGE | elf::R_AARCH64_LD64_GOT_LO12_NC);
    Some(Relocation { field, is_got })
}

/// The lowest `count` bits of `value`, at `position`.
fn bits(value: u64, count: u32, position: u32) -> u32 {
    (value as u32 & ((1 << count) - 1)) << position
}

/// A PLT entry starts with `adrp x16, page; ldr x17, [x16, offset]`, possibly after a `bti`.
fn got_entry_of_plt(code: &[u8], address: u64) -> Option<u64> {
    let at = |offset: usize| instructions::decode(code.get(offset..)?);
    let start = if at(0)?.opcode == Opcode::HINT { 4 } else { 0 };
    let (first, second) = (at(start)?, at(start + 4)?);
    let (Operand::PCOffset(displacement), Operand::RegPreIndex(16, offset, false)) =
        (first.operands[1], second.operands[1])
    else {
        return None;
    };
    let page = instructions::page(address.wrapping_add(start as u64), displacement);
    let is_plt_entry = (first.opcode, second.opcode) == (Opcode::ADRP, Opcode::LDR);
    is_plt_entry.then(|| page.wrapping_add_signed(offset.into()))
}
