//! The cache folder, and the plugin that is unpacked into it on first use.

use anyhow::{Context, Result, ensure};
use pgokit_protocol::settings::PLUGIN_FILE;
use pgokit_system::files;
use rustix::fs::StatVfsMountFlags;
use std::env;
use std::path::{Path, PathBuf};

pub(crate) const PRELOAD_FILE: &str = "pgokit-preload.so";
pub const HOOK_FILE: &str = "pgokit-hook.so";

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
    pub for_libraries: EmbeddedFile,
}

/// The files that are embedded in the `pgokit` executable.
#[derive(Clone, Copy)]
pub struct Embedded {
    /// The plugin, one shared library for every LLVM version.
    pub passes: EmbeddedFile,
    /// The library that loads it into rustc.
    pub preload: EmbeddedFile,
    /// The library that catches compilers which are called by their full path.
    pub hook: EmbeddedFile,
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
        let Embedded { passes, preload, x86_64_runtime, aarch64_runtime, .. } = self.embedded;
        let parts = [passes, preload, x86_64_runtime.for_programs, aarch64_runtime.for_programs];
        files::digest(
            parts
                .iter()
                .map(|file| file.digest)
                .chain([pgokit_allocator::DIGEST, env!("CARGO_PKG_VERSION")]),
        )
    }

    /// Fails if the system would refuse to run the wrappers or to load the plugin.
    pub(crate) fn check_can_execute(&self) -> Result<()> {
        let mount = rustix::fs::statvfs(&self.folder);
        ensure!(
            !mount.is_ok_and(|it| it.f_flag.contains(StatVfsMountFlags::NOEXEC)),
            "the cache in {} is on a file system that is mounted noexec; set PGOKIT_CACHE_DIR to a folder on another",
            self.folder.display()
        );
        Ok(())
    }

    /// Unpacks the hook, and returns the folder that has it as [`HOOK_FILE`].
    pub fn hook_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.join("hooks").join(self.embedded.hook.digest);
        files::write_once(&folder.join(HOOK_FILE), self.embedded.hook.bytes).map(|()| folder)
    }

    /// Makes the cache use a copy of the plugin that is unpacked already.
    pub fn adopt_plugin(&self, plugin: &Path) -> Result<()> {
        files::create_folder(&self.plugin_path())?;
        files::link_once(plugin, &self.plugin_path().join(PLUGIN_FILE))
    }

    fn plugin_path(&self) -> PathBuf {
        let Embedded { passes, preload, .. } = self.embedded;
        self.folder.join("plugins").join(files::digest([passes.digest, preload.digest]))
    }

    /// Unpacks the plugin and the preload library, and returns their folder. It holds no settings
    /// file.
    pub(crate) fn plugin_folder(&self) -> Result<PathBuf> {
        let folder = self.plugin_path();
        files::write_once(&folder.join(PLUGIN_FILE), self.embedded.passes.bytes)?;
        files::write_once(&folder.join(PRELOAD_FILE), self.embedded.preload.bytes)?;
        Ok(folder)
    }
}
