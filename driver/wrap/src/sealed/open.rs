//! Sets up one compiler call from a sealed stage.

use super::description::{DESCRIPTION_FILE, Description};
use crate::config::StageConfig;
use anyhow::Result;
use pgokit_protocol::settings::PLUGIN_FILE;
use pgokit_system::files::{self, AnyPath};
use pgokit_toolchain::{Cache, Embedded};
use std::path::Path;
use tempfile::TempDir;

/// `None` if `folder` is not a sealed stage.
pub fn open(embedded: Embedded, folder: &Path) -> Result<Option<(TempDir, StageConfig)>> {
    let Some(Description { mut stage, mut prepared, stage_files }) =
        files::load_json(&folder.join(DESCRIPTION_FILE))
    else {
        return Ok(None);
    };
    let sealed = folder.canonicalize()?;
    let (temporary, mut config) = StageConfig::temporary()?;
    config.cache = config.folder.clone();
    Cache::at(embedded, config.cache.0.clone()).adopt_plugin(&sealed.join(PLUGIN_FILE))?;
    stage.folder = AnyPath(config.folder.join("stage"));
    files::create_folder(&stage.folder)?;
    for name in stage_files {
        files::link_once(&sealed.join(&name), &stage.folder.join(&name))?;
    }
    let libraries = prepared.standard_library.iter_mut().chain(&mut prepared.c_interface);
    for file in stage.settings.iter_mut().flat_map(|it| it.files_mut()).chain(libraries) {
        file.0 = sealed.join(&file.0);
    }
    (config.stage, config.prepared) = (stage, Some(prepared));
    config.store().map(|()| Some((temporary, config)))
}
