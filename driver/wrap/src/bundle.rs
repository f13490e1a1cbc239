//! Makes the arguments that a stage adds independent of the cache, so that they can move to another
//! folder or machine along with their files.

use anyhow::{Context, Result};
use pgokit_protocol::settings::{self, PLUGIN_FILE, Settings};
use pgokit_system::files::{self, AnyPath};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Default, Serialize, Deserialize)]
pub struct Bundle {
    /// Contents by relative path.
    pub files: BTreeMap<AnyPath, serde_bytes::ByteBuf>,
}

impl Bundle {
    /// Takes in the files that the arguments name by absolute paths, and returns arguments that name
    /// them in `folder`.
    pub fn add<'a>(
        &mut self,
        arguments: impl IntoIterator<Item = &'a OsStr>,
        folder: &Path,
    ) -> Result<Vec<OsString>> {
        let relocate = |word: &OsStr| {
            let Some((flag, path)) = named_file(word).filter(|(_, path)| path.is_absolute()) else {
                return Ok(word.to_owned());
            };
            if path.ends_with(PLUGIN_FILE) {
                self.add_settings(&path.with_file_name(settings::FILE_NAME))?;
            }
            Ok(OsString::from_iter([flag, folder.join(self.add_file(path)?).as_os_str()]))
        };
        arguments.into_iter().map(relocate).collect()
    }

    /// Returns the file's name in the bundle.
    pub fn add_file(&mut self, path: &Path) -> Result<AnyPath> {
        let name = AnyPath(path.file_name().unwrap_or_default().into());
        if !self.files.contains_key(&name) {
            self.files.insert(name.clone(), files::read(path)?.into());
        }
        Ok(name)
    }

    fn add_settings(&mut self, path: &Path) -> Result<()> {
        let settings = files::load_json::<Settings>(path);
        let mut settings = settings.with_context(|| format!("cannot read {}", path.display()))?;
        for file in settings.files_mut() {
            *file = self.add_file(file)?;
        }
        self.files
            .insert(AnyPath(settings::FILE_NAME.into()), serde_json::to_vec(&settings)?.into());
        Ok(())
    }
}

/// Splits a word such as `file`, `-flag=file` or `-flag=list=file` before the file that it names.
pub fn named_file(word: &OsStr) -> Option<(&OsStr, &Path)> {
    let bytes = word.as_bytes();
    let starts = [0].into_iter().chain(memchr::memchr_iter(b'=', bytes).map(|equals| equals + 1));
    let parts = starts.map(|start| bytes.split_at(start));
    parts
        .map(|(flag, path)| (OsStr::from_bytes(flag), Path::new(OsStr::from_bytes(path))))
        .find(|(_, path)| path.is_file())
}
