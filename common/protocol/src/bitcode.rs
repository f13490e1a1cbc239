//! An object for LTO has no sections yet, only the assembly that will make them.

use llvm_bitcode::bitcode::Record;
use llvm_bitcode::{BitStreamVisitor, Bitcode};

const MAGIC: &[u8] = b"BC\xc0\xde";
const MODULE_BLOCK: u32 = 8;
const ASSEMBLY_RECORD: u64 = 4;

/// The bytes that a pass has appended to `section`; `None` for a file that is not bitcode.
pub fn section(file: &[u8], section: &str) -> Option<Vec<u8>> {
    let mut assembly = ModuleAssembly(String::new());
    Bitcode::read(file.starts_with(MAGIC).then_some(file)?, &mut assembly).ok()?;
    let opening = format!(".pushsection {section},");
    let parts = assembly.0.split(&opening).skip(1);
    Some(
        parts
            .filter_map(|part| part.split_once(".ascii \"")?.1.split('"').next())
            .flat_map(unescaped)
            .collect(),
    )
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
