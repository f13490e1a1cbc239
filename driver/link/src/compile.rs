//! How an object was compiled, kept at the end of the object itself.
//!
//! There it survives archives and compiler caches. No ELF header points to it, so a tool that
//! rewrites the object drops it, and the checksum shows any change in place.

use crate::elf::Object;
use anyhow::Result;
use pgokit_system::files::{self, AnyPath};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A sealed object ends in the JSON of its [`Compile`], that text's length, the CRC-32 of all bytes
/// so far, and this.
const MAGIC: &[u8; 8] = b"PGOKLTO1";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compile {
    /// Stands for the profile and the recipe. Only a link with the same ones uses the bitcode.
    pub stage: String,
    pub compiler: AnyPath,
    /// The build's own flags that bear on optimization and code generation.
    pub flags: Vec<AnyPath>,
    /// Code is inlined only between modules that agree in this, since it gets the flags of the
    /// module that it ends up in.
    pub code_generation: String,
    /// The current folder, if a flag depends on it.
    pub folder: Option<AnyPath>,
    /// With `-gsplit-dwarf`, the output's path without its extension.
    pub dwo_stem: Option<AnyPath>,
}

impl Compile {
    /// Adds this to an object that the compile has just made, if that holds bitcode.
    pub fn seal(&self, object: &mut Vec<u8>) -> Result<()> {
        self.remove_old_dwo_files();
        if Object::parse(object).is_some_and(|object| object.has_bitcode) {
            let json = serde_json::to_vec(self)?;
            object.extend(json.iter().chain(&u32::try_from(json.len())?.to_le_bytes()));
            object.extend(crc32fast::hash(object).to_le_bytes().iter().chain(MAGIC));
        }
        Ok(())
    }

    /// `None` unless the object is sealed, and has not changed since.
    pub(crate) fn of_object(bytes: &[u8]) -> Option<Self> {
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

    /// Those that backends made of an earlier version of the module.
    pub(crate) fn remove_old_dwo_files(&self) {
        let Some(stem) = &self.dwo_stem else { return };
        let start = [stem.file_name().unwrap_or_default().as_bytes(), b".pgokit-"].concat();
        let folder = Path::new(".").join(stem.parent().unwrap_or(Path::new("")));
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let job = name.as_bytes().strip_prefix(&*start).and_then(|it| it.strip_suffix(b".dwo"));
            if job.is_some_and(files::is_digest) {
                // One that cannot be removed only takes up room.
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}
