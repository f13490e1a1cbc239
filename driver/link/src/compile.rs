//! Records how an object was compiled, in a trailer at the end of the object file.
//!
//! There the record survives archives and compiler caches. No ELF header points to it, so a tool
//! that rewrites the object drops it, and a checksum reveals any edit in place. Either way the link
//! then knows that the bitcode may no longer match the machine code.

use crate::elf::Object;
use anyhow::Result;
use pgokit_system::files::{self, AnyPath};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The trailer consists of the JSON of a [`Compile`], the length of that JSON, the CRC-32 of all
/// bytes of the file so far, and this magic number.
const MAGIC: &[u8; 8] = b"PGOKLTO1";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compile {
    /// It covers the profile's summary and the recipe. Only a link whose stage has the same one uses the
    /// bitcode.
    pub results_key: String,
    pub compiler: AnyPath,
    /// The compiler's major version.
    pub llvm: u32,
    /// The build's own flags that affect optimization and code generation.
    pub flags: Vec<AnyPath>,
    /// A digest of the compiler and its code generation flags. Functions are imported only between
    /// modules that agree on it, since inlined code is compiled with the importing module's flags.
    pub code_generation: String,
    /// The current folder, if a flag depends on it.
    pub folder: Option<AnyPath>,
    /// With `-gsplit-dwarf`, the output's path without its extension.
    pub dwo_stem: Option<AnyPath>,
}

impl Compile {
    /// Appends the trailer to a freshly compiled object, if that holds bitcode.
    pub fn add_trailer(&self, object: &mut Vec<u8>) -> Result<()> {
        self.remove_old_dwo_files();
        if Object::parse(object).is_some_and(|object| object.has_bitcode) {
            let json = serde_json::to_vec(self)?;
            object.extend(json.iter().chain(&u32::try_from(json.len())?.to_le_bytes()));
            object.extend(crc32fast::hash(object).to_le_bytes().iter().chain(MAGIC));
        }
        Ok(())
    }

    /// Reads the trailer. `None` if there is none, or if the object has changed since it was added.
    pub(crate) fn from_trailer(bytes: &[u8]) -> Option<Self> {
        let (checked, checksum) = bytes.strip_suffix(MAGIC)?.split_last_chunk()?;
        let (rest, length) = checked.split_last_chunk()?;
        let start = rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?;
        let is_intact = crc32fast::hash(checked) == u32::from_le_bytes(*checksum);
        is_intact.then(|| serde_json::from_slice(&rest[start..]).ok())?
    }

    /// Where a backend puts its split debug information. The compile's own file must stay, since
    /// the native object may be linked elsewhere too.
    pub(crate) fn dwo_file(&self, job: &str) -> Option<PathBuf> {
        let mut path = OsString::from(self.dwo_stem.as_ref()?.as_os_str());
        path.push(format!(".pgokit-{job}.dwo"));
        Some(path.into())
    }

    /// Removes the `.dwo` files that backends wrote for an earlier version of the module.
    pub(crate) fn remove_old_dwo_files(&self) {
        let Some(stem) = &self.dwo_stem else { return };
        let start = [stem.file_name().unwrap_or_default().as_bytes(), b".pgokit-"].concat();
        let folder = Path::new(".").join(stem.parent().unwrap_or(Path::new("")));
        for path in files::entries(&folder) {
            let name = path.file_name().unwrap_or_default().as_bytes();
            let job = name.strip_prefix(&*start).and_then(|it| it.strip_suffix(b".dwo"));
            if job.is_some_and(files::is_digest) {
                // A file that cannot be removed only wastes space.
                let _ = std::fs::remove_file(path);
            }
        }
    }
}
