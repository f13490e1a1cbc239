//! Objects that hold both machine code and bitcode, of which a link with LTO takes the bitcode.

use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection, ObjectSymbol};
use std::path::Path;

/// The first clang that makes them and the first lld that reads them.
pub const SINCE_LLVM: u32 = 18;
const BITCODE_SECTION: &str = ".llvm.lto";

/// Whether an object, or a member of an archive, defines a symbol that its bitcode does not know.
/// `objcopy` and `ld -r` change only the machine code, and a shared library would lose what they
/// added without a word.
pub fn was_altered(path: &Path) -> bool {
    let Ok(file) = std::fs::read(path) else { return false };
    match ArchiveFile::parse(&*file) {
        Ok(archive) => {
            archive.members().flatten().flat_map(|member| member.data(&*file)).any(halves_differ)
        }
        Err(_) => halves_differ(&file),
    }
}

fn halves_differ(bytes: &[u8]) -> bool {
    let Ok(elf) = object::File::parse(bytes) else { return false };
    let Some(Ok(bitcode)) = elf.section_by_name(BITCODE_SECTION).map(|section| section.data())
    else {
        return false;
    };
    // The code generator adds weak symbols of its own, and `.symver` adds names with a version.
    let defined = elf.symbols().filter(|it| it.is_global() && !it.is_weak() && !it.is_undefined());
    let mut names =
        defined.flat_map(|symbol| symbol.name_bytes()).filter(|name| !name.contains(&b'@'));
    // Bitcode spells its names out at its end.
    names.any(|name| memchr::memmem::rfind(bitcode, name).is_none())
}
