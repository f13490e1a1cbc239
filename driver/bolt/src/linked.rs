//! Inspects a freshly linked file, to find out whether and how BOLT can process it.

use anyhow::{Context, Result, ensure};
use object::elf::{DF_1_PIE, DT_FLAGS_1, PT_DYNAMIC, PT_INTERP, SHT_PROGBITS, SectionHeader64};
use object::read::elf::{Dyn, ElfFile64, ElfSection64, ProgramHeader};
use object::{CompressionFormat, LittleEndian as LE, Object, ObjectSection, pod};
use pgokit_objfile::contents::code_sections;
use pgokit_objfile::names::BLOCK_MAP_TYPE;
use pgokit_system::files;
use std::path::{Path, PathBuf};

pub(crate) type Elf<'a> = ElfFile64<'a, LE>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Linkage {
    /// A shared library, or a program that the dynamic loader starts.
    Dynamic,
    StaticPie,
    Static,
}

pub struct Linked {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Vec<u8>,
    /// The digest of its machine code.
    pub(crate) code: String,
    pub(crate) linkage: Linkage,
    pub(crate) has_debug_info: bool,
    /// The compression format of its debug sections, under `objcopy`'s name for it.
    pub(crate) compression: Option<&'static str>,
}

impl Linked {
    /// Fails, with the reason, if BOLT cannot process the file correctly. `is_one_of_several`
    /// says that BOLT also processes other programs of this build.
    pub fn open(path: &Path, is_one_of_several: bool) -> Result<Self> {
        let mut bytes = files::read(path)?;
        discard_block_maps(&mut bytes).context("it is not a 64-bit ELF file")?;
        let elf = Elf::parse(&bytes)?;
        ensure!(
            elf.symbol_table().is_some(),
            "it is linked without symbols; have the build strip it after the link"
        );
        ensure!(elf.section_by_name(".rela.text").is_some(), "its link kept no relocations");
        let strings = elf.section_by_name(".debug_str").and_then(|it| it.uncompressed_data().ok());
        let splits_dwarf = strings.is_some_and(|it| memchr::memmem::find(&it, b".dwo\0").is_some());
        // For each `a.dwo` BOLT writes `a.dwo.dwo`, whichever program it works on.
        ensure!(
            !(splits_dwarf && is_one_of_several),
            "with -gsplit-dwarf, two programs that it lays out would overwrite each other's .dwo files"
        );
        let format = |section: ElfSection64<LE>| match section.compressed_file_range().ok()?.format
        {
            CompressionFormat::Zlib => Some("zlib"),
            CompressionFormat::Zstandard => Some("zstd"),
            _ => None,
        };
        Ok(Self {
            path: path.to_owned(),
            code: files::digest(code_sections(&elf).filter_map(|section| section.data().ok())),
            linkage: linkage(&elf),
            has_debug_info: elf.section_by_name(".debug_info").is_some(),
            compression: elf.sections().find_map(format),
            bytes,
        })
    }
}

/// BOLT would leave the block address maps with their old addresses. They are discarded in place,
/// since `llvm-objcopy` refuses GNU ld's static executables.
fn discard_block_maps(bytes: &mut [u8]) -> Option<()> {
    let elf = Elf::parse(&*bytes).ok()?;
    let (start, count) = (elf.elf_header().e_shoff.get(LE), elf.elf_section_table().len());
    let table = bytes.get_mut(start as usize..)?;
    let (sections, _) = pod::slice_from_bytes_mut::<SectionHeader64<LE>>(table, count).ok()?;
    for section in sections.iter_mut().filter(|it| it.sh_type.get(LE) == BLOCK_MAP_TYPE) {
        section.sh_type.set(LE, SHT_PROGBITS);
        section.sh_flags.set(LE, 0);
        // One byte stays: if the last section is empty, BOLT loses the section that it adds next.
        section.sh_size.set(LE, section.sh_size.get(LE).min(1));
    }
    Some(())
}

fn linkage(elf: &Elf) -> Linkage {
    let segment = |kind| elf.elf_program_headers().iter().find(|it| it.p_type(LE) == kind);
    let Some(dynamic) = segment(PT_DYNAMIC) else { return Linkage::Static };
    let entries = dynamic.dynamic(LE, elf.data()).ok().flatten().unwrap_or_default();
    let is_program = (entries.iter())
        .any(|it| it.tag32(LE) == Some(DT_FLAGS_1) && it.d_val(LE) & u64::from(DF_1_PIE) != 0);
    if is_program && segment(PT_INTERP).is_none() { Linkage::StaticPie } else { Linkage::Dynamic }
}
