//! The cache folder, and the plugin that is unpacked into it on first use.

use anyhow::{Context, Result};
use pgokit_protocol::settings::PLUGIN_FILE;
use pgokit_system::files;
use std::env;
use std::path::PathBuf;

pub(crate) const PRELOAD_FILE: &str = "pgokit-preload.so";

#[derive(Clone, Copy)]
pub struct EmbeddedFile {
    pub bytes: &'static [u8],
    pub digest: &'static str,
}

/// The runtime's object files for one architecture. They are empty if pgokit was built without
/// them.
#[derive(Clone, Copy)]
pub struct EmbeddedRuntime {
    pub for_programs: EmbeddedFile,
    /// The variant for shared libraries, which does not interpose `pthread_create`.
    pub for_libraries: EmbeddedFile,
}

/// The files that are embedded in the `pgokit` executable.
#[derive(Clone, Copy)]
pub struct Embedded {
    /// The plugin, one shared library for every LLVM version.
    pub passes: EmbeddedFile,
    /// The library that loads it into rustc.
    pub preload: EmbeddedFile,
    pub x86_64_runtime: EmbeddedRuntime,
    pub aarch64_runtime: EmbeddedRuntime,
}

/// The embedded files and the cache folder that they are unpacked into. Each path in the cache is
/// named after everything that its content depends on, and is created atomically, so readers need
/// no lock.
#[derive(Clone)]
pub struct Cache {
    pub(crate) embedded: Embedded,
    pub folder: PathBuf,
}

impl Cache {
    pub fn new(embedded: Embedded) -> Result<Self> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let cache = set("PGOKIT_CACHE_DIR")
            .or_else(|| Some(set("XDG_CACHE_HOME").filter(|dir| dir.is_absolute())?.join("pgokit")))
            .or_else(|| Some(env::home_dir()?.join(".cache/pgokit")))
            .context("there is no home folder to keep a cache in; set PGOKIT_CACHE_DIR")?;
        let cache = std::path::absolute(cache)?;
        files::create_folder(&cache).context("set PGOKIT_CACHE_DIR to a folder you can write")?;
        Ok(Self::at(embedded, cache))
    }

    pub fn at(embedded: Embedded, folder: PathBuf) -> Self {
        Self { embedded, folder }
    }

    /// Differs between any two builds of pgokit that could compile a program differently.
    pub fn identity(&self) -> String {
        let Embedded { passes, preload, x86_64_runtime, aarch64_runtime } = self.embedded;
        let parts = [passes, preload, x86_64_runtime.for_programs, aarch64_runtime.for_programs];
        files::digest(
            parts
                .iter()
                .map(|file| file.digest)
                .chain([pgokit_allocator::DIGEST, env!("CARGO_PKG_VERSION")]),
        )
    }

    /// Unpacks the plugin and the preload library, and returns their folder. It holds no settings
    /// file.
    pub(crate) fn plugin_folder(&self) -> Result<PathBuf> {
        let Embedded { passes, preload, .. } = self.embedded;
        let folder =
            self.folder.join("plugins").join(files::digest([passes.digest, preload.digest]));
        files::write_once(&folder.join(PLUGIN_FILE), passes.bytes)?;
        files::write_once(&folder.join(PRELOAD_FILE), preload.bytes)?;
        Ok(folder)
    }
}
