//! The relocations and PLT entries of x86-64.

mod instructions;

use super::architecture::Architecture;
use super::image::{Field, Linking, Relocation};
use super::walk;
use iced_x86::{Decoder, DecoderOptions, Mnemonic};
use object::elf;

pub const X86_64: Architecture = Architecture {
    id: object::Architecture::X86_64,
    name: "x86-64",
    linking: Linking { relocation, irelative: elf::R_X86_64_IRELATIVE, got_entry_of_plt },
    frame: |image, symbol| walk::frame::<instructions::X86_64>(&walk::code_of(image, symbol)),
};

fn relocation(kind: u32, bits: u8) -> Option<Relocation> {
    let (field, is_got) = match kind {
        elf::R_X86_64_64 => (Field::Pointer, false),
        elf::R_X86_64_32 | elf::R_X86_64_32S => (Field::Absolute32, false),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            (Field::Relative32, true)
        }
        _ if bits == 32 => (Field::Relative32, false),
        _ => return None,
    };
    Some(Relocation { field, is_got })
}

fn got_entry_of_plt(code: &[u8], address: u64) -> Option<u64> {
    let mut instructions = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
    let first = instructions.find(|instruction| instruction.mnemonic() != Mnemonic::Endbr64)?;
    first.is_jmp_near_indirect().then(|| first.ip_rel_memory_address())
}
