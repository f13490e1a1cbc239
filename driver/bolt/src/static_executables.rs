//! Makes a statically linked executable write BOLT's counts when it exits.
//!
//! BOLT's runtime hooks `DT_FINI`, which only the dynamic loader calls. A static C library calls
//! the entries of `.fini_array` instead. These patches apply only to the instrumented copy.

use crate::linked::Elf;
use anyhow::{Context, Result};
use memchr::memmem;
use object::elf::{DT_DEBUG, DT_FINI, FileHeader64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use std::mem::offset_of;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// BOLT instruments an executable without a dynamic section only with
/// `-instrumentation-sleep-time`, which has a watcher process write the counts periodically. This
/// value is distinctive enough for [`write_at_exit`] to find it in the output and clear it.
pub const SLEEP_TIME: u32 = 0x5ee9_71de;

fn range_of(elf: &Elf, section: &str) -> Option<Range<usize>> {
    let (start, size) = elf.section_by_name(section)?.file_range()?;
    Some(start as usize..(start + size) as usize)
}

/// Removes `DT_FINI` from a static PIE before BOLT reads it, so that BOLT hooks `.fini_array`
/// instead.
pub fn hide_fini(file: &mut [u8]) -> Result<()> {
    let dynamic = range_of(&Elf::parse(&*file)?, ".dynamic").context("it has no .dynamic")?;
    for entry in file[dynamic].as_chunks_mut::<16>().0 {
        if entry.starts_with(&u64::from(DT_FINI).to_le_bytes()) {
            entry[..8].copy_from_slice(&u64::from(DT_DEBUG).to_le_bytes());
        }
    }
    Ok(())
}

/// Patches a static non-PIE executable, which BOLT has instrumented to write to `counts`, so that
/// it writes at exit and starts no watcher process. The watcher would be a child that the program
/// may wait for, and each run would overwrite the previous run's counts.
pub fn write_at_exit(file: &mut [u8], counts: &Path) -> Result<()> {
    let elf = Elf::parse(&*file)?;
    let patches = || {
        // The runtime's settings follow its counters, in the order of `emitBinary` in BOLT's
        // `InstrumentationRuntimeLibrary.cpp`.
        let settings = range_of(&elf, pgokit_objfile::names::BOLT_COUNTERS)?;
        let find =
            |bytes: &[u8]| Some(settings.start + memmem::rfind(&file[settings.clone()], bytes)?);
        let paths = [counts.as_os_str().as_bytes(), b"\0\0"].concat();
        let array = range_of(&elf, ".fini_array").filter(|array| !array.is_empty())?;
        let address = |symbol| Some(elf.symbol_by_name(symbol)?.address().to_le_bytes().to_vec());
        Some([
            (find(&SLEEP_TIME.to_le_bytes())?, vec![0; 4]),
            // Whether the process ID goes into the file's name.
            (find(&paths)? + paths.len(), vec![1]),
            (offset_of!(FileHeader64<LittleEndian>, e_entry), address("__bolt_runtime_start")?),
            // This entry runs last. It is `crtbegin.o`'s, which only tidies up.
            (array.start, address("__bolt_runtime_fini")?),
        ])
    };
    let patches = patches().context("it is static, which needs a later version of BOLT")?;
    for (offset, bytes) in patches {
        file[offset..][..bytes.len()].copy_from_slice(&bytes);
    }
    Ok(())
}
