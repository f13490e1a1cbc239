//! The plugin's settings. rustc passes no options to plugins, and compiler caches hash only the
//! command line. So the settings are in a file next to the plugin, and the plugin's path changes
//! whenever they do.

use crate::AnyPath;
use crate::lto::FastPaths;
use crate::options::{InstrumentOptions, PlanOptions, UseOptions};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// The preload library finds the plugin beside itself by this name.
pub const PLUGIN_FILE: &str = "pgokit-passes.so";
/// The name of the JSON file, in the folder of the path by which the plugin is loaded.
pub const FILE_NAME: &str = "settings.json";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "a process has only one")]
pub enum Settings {
    Instrument(InstrumentSettings),
    ProfileUse(ProfileUseSettings),
}

impl Settings {
    /// How the build is instrumented, for regular or context-sensitive PGO, if it is.
    pub fn instrumentation(&self) -> Option<&InstrumentSettings> {
        match self {
            Self::Instrument(settings) => Some(settings),
            Self::ProfileUse(settings) => settings.cs_instrumentation.as_ref(),
        }
    }

    pub fn instrumentation_mut(&mut self) -> Option<&mut InstrumentSettings> {
        match self {
            Self::Instrument(settings) => Some(settings),
            Self::ProfileUse(settings) => settings.cs_instrumentation.as_mut(),
        }
    }

    /// Sets the paths that differ from one compiler call to the next.
    pub fn set_paths(&mut self, project: Option<AnyPath>, standard_library: Option<AnyPath>) {
        match self {
            Self::Instrument(it) => (it.project, it.standard_library) = (project, standard_library),
            Self::ProfileUse(it) => (it.project, it.standard_library) = (project, standard_library),
        }
    }

    /// The files that the plugin reads. A relative path starts at the plugin's folder.
    pub fn files_mut(&mut self) -> Vec<&mut AnyPath> {
        match self {
            Self::Instrument(it) => Vec::from_iter(&mut it.standard_library),
            Self::ProfileUse(it) => {
                let allocator = it.allocator.as_mut().map(|it| &mut it.bitcode);
                let optional = [it.standard_library.as_mut(), it.remapping.as_mut(), allocator];
                optional
                    .into_iter()
                    .flatten()
                    .chain(&mut it.samples)
                    .chain([&mut it.profile])
                    .collect()
            }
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

/// The role that one run of the plugin has in link-time optimization.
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
pub struct InstrumentSettings {
    /// The absolute folder for raw files when `LLVM_PROFILE_FILE` is not set.
    pub raw_dir: Option<AnyPath>,
    /// The absolute path of a file to which the runtime appends its messages, while it exists.
    pub message_file: Option<AnyPath>,
    pub counters: Counters,
    pub destination: Destination,
    /// Whether the ThinLTO backend runs in the same compiler process, and so is sure to have the
    /// plugin too. Counter lowering can then wait until after the link.
    pub runs_thinlto_backend: bool,
    /// Whether this is for context-sensitive PGO, in a build that applies the regular profile.
    pub context_sensitive: bool,
    /// Whether this compiles a Rust crate with `--test`, which makes a second copy of its
    /// functions.
    pub is_test_build: bool,
    /// The project's root, which is stripped from the source path. It is set only if the command
    /// line gives a source path that begins with it.
    pub project: Option<AnyPath>,
    /// The bitcode of the C++ library's extern templates, if the module is to call copies of them.
    pub standard_library: Option<AnyPath>,
    pub plan: PlanOptions,
    pub options: InstrumentOptions,
}

/// What compiled code will be linked into. Per-thread counters cost less in an executable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Destination {
    /// Decided by the module's flags: a library if it is PIC but not PIE, and otherwise an
    /// executable.
    #[default]
    FromPicLevel,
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
pub struct ProfileUseSettings {
    /// An indexed profile.
    pub profile: AnyPath,
    /// The functions of a sample profile, for which `profile` only stands in.
    pub samples: Option<AnyPath>,
    /// Use a record only if its name and its CFG hash both match.
    pub exact: bool,
    /// Treat functions that training never reached as having no profile.
    pub partial: bool,
    /// Keep what `pgokit explain` needs.
    pub explain: bool,
    /// The names of the recipe's rows in the table of `pgokit-transforms`.
    pub transforms: Vec<String>,
    /// Whether we added LTO to a rustc build that was trained without it. Without LTO, LLVM runs
    /// function specialization before instrumentation, and with LTO only after the link. The
    /// profile would thus have counts for specializations that this build lacks, unless we run it
    /// early too.
    pub trained_without_lto: bool,
    /// The target's `other_name`, if our runtime does not support it. The profile is then from
    /// another target, and the passes add no section to the output.
    pub other_target: Option<String>,
    /// Whether each module's report is to have its records, for `--export`.
    pub exports: bool,
    /// A hash of the profile's summary.
    pub profile_id: u64,
    /// See [`InstrumentSettings::project`].
    pub project: Option<AnyPath>,
    /// See [`InstrumentSettings::standard_library`].
    pub standard_library: Option<AnyPath>,
    pub plan: PlanOptions,
    pub options: UseOptions,
    /// clang's `-fprofile-remapping-file`.
    pub remapping: Option<AnyPath>,
    /// Set in a build that also instruments after inlining, for context-sensitive PGO (CSPGO).
    pub cs_instrumentation: Option<InstrumentSettings>,
    /// Whether the plugin must add CSPGO to the pipeline itself, since rustc has no such pass.
    pub adds_cspgo: bool,
    pub lto_phase: LtoPhase,
    /// Set where rustc links a program with our allocator. A backend of ours has this in its job.
    pub allocator: Option<FastPaths>,
}
