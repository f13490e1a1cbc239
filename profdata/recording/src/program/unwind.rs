//! Finds where the return address is kept at an instruction, from the unwind tables. Those are in nearly
//! every program, unlike frame pointers.

use super::file::Program;
use gimli::{
    AArch64, BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule,
    UnwindContext, UnwindSection, X86_64,
};
use object::Architecture;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Base {
    Stack,
    Frame,
}

#[derive(Clone, Copy)]
pub(crate) enum ReturnRule {
    /// In memory, at an offset from the stack pointer or the frame pointer.
    At(Base, i64),
    InLinkRegister,
}

impl Program {
    pub(crate) fn return_rule(&self, address: u64) -> Option<ReturnRule> {
        let [header, frames] = self.unwind_tables?;
        let bases =
            BaseAddresses::default().set_eh_frame_hdr(header.address).set_eh_frame(frames.address);
        let header = EhFrameHdr::new(self.bytes_of(header)?, LittleEndian).parse(&bases, 8).ok()?;
        let mut frames = EhFrame::new(self.bytes_of(frames)?, LittleEndian);
        frames.set_vendor(gimli::Vendor::AArch64);
        let (table, mut context) = (header.table()?, UnwindContext::new());
        let cie = EhFrame::cie_from_offset;
        let row =
            table.unwind_info_for_address(&frames, &bases, &mut context, address, cie).ok()?;
        let is_aarch64 = self.architecture == Architecture::Aarch64;
        let [stack, frame, link] = match is_aarch64 {
            true => [AArch64::SP, AArch64::X29, AArch64::X30],
            false => [X86_64::RSP, X86_64::RBP, X86_64::RA],
        };
        match (row.register(link), row.cfa()) {
            (RegisterRule::Offset(saved), &CfaRule::RegisterAndOffset { register, offset }) => {
                let bases = [(stack, Base::Stack), (frame, Base::Frame)];
                let (_, base) = bases.into_iter().find(|&(it, _)| it == register)?;
                Some(ReturnRule::At(base, offset.checked_add(saved)?))
            }
            (RegisterRule::Undefined | RegisterRule::SameValue, _) if is_aarch64 => {
                Some(ReturnRule::InLinkRegister)
            }
            _ => None,
        }
    }
}
