//! Reads our sections from bitcode, where they are still module-level assembly.

use llvm_bitcode::bitcode::Record;
use llvm_bitcode::{BitStreamVisitor, Bitcode};

// `MODULE_BLOCK_ID` and `MODULE_CODE_ASM` in LLVM's `LLVMBitCodes.h`.
const MODULE_BLOCK: u32 = 8;
const ASSEMBLY_RECORD: u64 = 4;

/// The bytes that a pass has appended to `section`.
pub fn section(file: &[u8], section: &str) -> Vec<u8> {
    let mut assembly = ModuleAssembly(String::new());
    if Bitcode::read(file, &mut assembly).is_err() {
        return Vec::new();
    }
    let opening = format!(".pushsection {section},");
    let parts = assembly.0.split(&opening).skip(1);
    let strings = parts.filter_map(|part| part.split_once(".ascii \"")?.1.split('"').next());
    strings.flat_map(unescaped).collect()
}

/// Our passes write each byte as a letter, a digit, or a backslash and three octal digits.
fn unescaped(text: &str) -> Vec<u8> {
    let mut pieces = text.split('\\');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.extend(u8::from_str_radix(digits, 8));
        bytes.extend(rest.bytes());
    }
    bytes
}

struct ModuleAssembly(String);

impl BitStreamVisitor for ModuleAssembly {
    fn should_enter_block(&mut self, block: u32) -> bool {
        block == MODULE_BLOCK
    }

    fn did_exit_block(&mut self, _: u32) {}

    fn visit(&mut self, _: u32, record: Record) {
        if record.id == ASSEMBLY_RECORD {
            self.0.extend(record.fields().iter().map(|&byte| char::from(byte as u8)));
        }
    }
}
