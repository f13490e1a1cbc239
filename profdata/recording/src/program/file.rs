//! Opens a program, and finds its bytes by address.

use object::{Architecture, Object, ObjectKind, ObjectSection, ObjectSegment};
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

/// A part of the file, and the address at which it is loaded.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub address: u64,
    offset: u64,
    size: u64,
}

pub struct Program {
    /// As the user knows it.
    pub path: PathBuf,
    pub(crate) source: Source,
    pub(crate) build_id: Option<Vec<u8>>,
    pub(crate) architecture: Architecture,
    segments: Vec<Extent>,
    /// `.eh_frame_hdr` and `.eh_frame`.
    pub(super) unwind_tables: Option<[Extent; 2]>,
}

pub(crate) fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Program {
    /// Reads `file`, which is another way to reach `path`, as through `/proc`.
    pub fn open(file: &Path, path: &Path) -> Result<Self> {
        let source = Source::open(file)?;
        let wrong = |cause| {
            let error = Error::new(ErrorKind::WrongFormat, cause).in_file(path);
            error.fix("name the executable or the shared library that ran")
        };
        let elf = object::File::parse(source.bytes()).map_err(|_| wrong("this is no ELF file"))?;
        let architecture = elf.architecture();
        if !matches!(architecture, Architecture::X86_64 | Architecture::Aarch64)
            || !matches!(elf.kind(), ObjectKind::Executable | ObjectKind::Dynamic)
        {
            return Err(wrong("this is no program for x86-64 or AArch64"));
        }
        if elf.section_by_name(".text").is_some_and(|text| text.file_range().is_none()) {
            return Err(wrong("this is a debug file, without the program's code"));
        }
        let extent = |address, (offset, size)| Extent { address, offset, size };
        let section = |name| {
            let section = elf.section_by_name(name)?;
            Some(extent(section.address(), section.file_range()?))
        };
        Ok(Self {
            path: path.to_owned(),
            build_id: elf.build_id().ok().flatten().map(Vec::from),
            architecture,
            segments: elf.segments().map(|it| extent(it.address(), it.file_range())).collect(),
            unwind_tables: section(".eh_frame_hdr").zip(section(".eh_frame")).map(Into::into),
            source,
        })
    }

    pub fn is_same_build(&self, other: &Self) -> bool {
        match (&self.build_id, &other.build_id) {
            (Some(own), Some(other)) => own == other,
            _ => self.source.bytes() == other.source.bytes(),
        }
    }

    /// Whether `recorded` has this file's name, or that of the file to which it is a link.
    pub(crate) fn is_called(&self, recorded: &Path) -> bool {
        let has_name = |path: &Path| path.file_name() == recorded.file_name();
        has_name(&self.path) || self.path.canonicalize().is_ok_and(|real| has_name(&real))
    }

    /// Whether this comes with the system or the compiler, so that no build of the user's has its code.
    pub(crate) fn is_system_library(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        let stems = [
            "libc",
            "libm",
            "libmvec",
            "libpthread",
            "libgcc_s",
            "libstdc++",
            "libc++",
            "libc++abi",
            "libunwind",
            "libstd",
            "ld",
        ];
        name.contains(".so") && name.split(['.', '-']).next().is_some_and(|it| stems.contains(&it))
    }

    pub(crate) fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|it| offset.wrapping_sub(it.offset) < it.size)?;
        Some(segment.address.wrapping_add(offset.wrapping_sub(segment.offset)))
    }

    pub(super) fn bytes_of(&self, extent: Extent) -> Option<&[u8]> {
        let start = usize::try_from(extent.offset).ok()?;
        self.source.bytes().get(start..)?.get(..usize::try_from(extent.size).ok()?)
    }

    /// The bytes from `address` to the end of its segment.
    pub(super) fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|it| address.wrapping_sub(it.address) < it.size)?;
        self.bytes_of(*segment)?.get(address.wrapping_sub(segment.address) as usize..)
    }
}
