//! What the plugin is to do. rustc takes no plugin options and compiler caches see only arguments,
//! so settings lie in a file beside the plugin, whose path changes whenever they do.

use crate::options::{InstrumentOptions, PlanOptions, UseOptions};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The name of the JSON file, in the folder of the path by which the plugin is loaded.
pub const FILE_NAME: &str = "settings.json";

/// What the pass that counts leaves in every module, as proof that it ran.
pub const COUNTED_MARK: &str = ".pgokit.counted";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Settings {
    Instrument(InstrumentSettings),
    ProfileUse(ProfileUseSettings),
}

impl Settings {
    /// How the build counts, in whichever round, if it does.
    pub fn counting(&self) -> Option<&InstrumentSettings> {
        match self {
            Self::Instrument(settings) => Some(settings),
            Self::ProfileUse(settings) => settings.second_round.as_ref(),
        }
    }

    pub fn counting_mut(&mut self) -> Option<&mut InstrumentSettings> {
        match self {
            Self::Instrument(settings) => Some(settings),
            Self::ProfileUse(settings) => settings.second_round.as_mut(),
        }
    }

    pub fn project_mut(&mut self) -> &mut Option<PathBuf> {
        match self {
            Self::Instrument(settings) => &mut settings.project,
            Self::ProfileUse(settings) => &mut settings.project,
        }
    }

    #[must_use]
    pub fn in_phase(&self, phase: LtoPhase) -> Self {
        let mut settings = self.clone();
        if let Self::ProfileUse(settings) = &mut settings {
            settings.lto_phase = phase;
        }
        settings
    }
}

/// The part that one run of the plugin has in link-time optimization.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LtoPhase {
    /// A compile that does nothing for our ThinLTO.
    #[default]
    None,
    /// A compile that keeps the module's bitcode for our ThinLTO.
    PreLink,
    /// A backend of our ThinLTO.
    Backend,
    /// The linker of a build that has LTO of its own.
    Linker,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InstrumentSettings {
    /// The absolute folder for raw files when `LLVM_PROFILE_FILE` is not set.
    #[serde(with = "any_path::optional")]
    pub raw_dir: Option<PathBuf>,
    pub counters: Counters,
    pub destination: Destination,
    /// Whether the compiler that prepares a module for ThinLTO is sure to finish it too, with the plugin.
    pub links_itself: bool,
    /// Whether this is the context-sensitive round, in a build that uses the first round's profile.
    pub after_inlining: bool,
    /// Whether this is a Rust crate with its tests, and so a second copy of the crate itself.
    pub is_test_build: bool,
    /// The project's folder, if the compile names a source by a path that begins with it.
    #[serde(with = "any_path::optional")]
    pub project: Option<PathBuf>,
    pub plan: PlanOptions,
    pub options: InstrumentOptions,
}

/// What compiled code will be linked into. Per-thread counters cost less in an executable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    /// An executable, unless the code is position-independent in the way that libraries need.
    #[default]
    ByFlags,
    Executable,
    Library,
}

/// The value of `LLVM_PROFILE_FILE` that puts raw files in `folder`.
pub fn raw_pattern(folder: &Path) -> OsString {
    let pieces: Vec<&[u8]> = folder.as_os_str().as_bytes().split(|&byte| byte == b'%').collect();
    PathBuf::from(OsString::from_vec(pieces.join(&b"%%"[..]))).join("default_%m.profraw").into()
}

/// How threads update counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Counters {
    #[default]
    PerThread,
    Shared,
    Atomic,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProfileUseSettings {
    /// The absolute path of an indexed profile.
    #[serde(with = "any_path")]
    pub profile: PathBuf,
    /// Use a record only where its name and hash both fit.
    pub exact: bool,
    /// Treat functions that training never reached as having no profile.
    pub partial: bool,
    /// Keep what `pgokit explain` needs.
    pub explain: bool,
    /// Do the common cases of hot calls to the C library in place.
    pub specialize: bool,
    /// Give hot functions that mostly return early a path without a frame.
    pub fast_paths: bool,
    /// Copy hot functions for newer CPUs.
    pub cpu_clones: bool,
    /// Whether rustc's LTO is our addition. Without it LLVM copies functions for constant arguments before it
    /// counts, and with it only after the link, so the profile would have functions that we lack.
    pub trained_without_lto: bool,
    /// Stands for the profile's counts.
    pub profile_id: u64,
    /// The project's folder, if the compile names a source by a path that begins with it.
    #[serde(with = "any_path::optional")]
    pub project: Option<PathBuf>,
    pub plan: PlanOptions,
    pub options: UseOptions,
    /// clang's `-fprofile-remapping-file`.
    #[serde(with = "any_path::optional")]
    pub remapping: Option<PathBuf>,
    /// How to count again after inlining, in a build that is to do so.
    pub second_round: Option<InstrumentSettings>,
    /// Whether we must make a place for the second round, because the compiler has none.
    pub adds_second_round: bool,
    pub lto_phase: LtoPhase,
}

/// JSON strings hold only UTF-8, so any other path is stored as its bytes.
mod any_path {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::ffi::OsString;
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    use std::path::{Path, PathBuf};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Text(String),
        Bytes(Vec<u8>),
    }

    fn store(path: &Path) -> Stored {
        match path.to_str() {
            Some(text) => Stored::Text(text.to_owned()),
            None => Stored::Bytes(path.as_os_str().as_bytes().to_vec()),
        }
    }

    fn load(stored: Stored) -> PathBuf {
        match stored {
            Stored::Text(text) => text.into(),
            Stored::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }
    }

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        store(path).serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        Stored::deserialize(input).map(load)
    }

    pub mod optional {
        use super::*;

        pub fn serialize<S: Serializer>(path: &Option<PathBuf>, out: S) -> Result<S::Ok, S::Error> {
            path.as_deref().map(store).serialize(out)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(
            input: D,
        ) -> Result<Option<PathBuf>, D::Error> {
            Ok(Option::<Stored>::deserialize(input)?.map(load))
        }
    }
}
