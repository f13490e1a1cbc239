//! What is to be done for one compiler call, as plain data.

use pgokit_protocol::build_log::Event;
use pgokit_protocol::settings::Settings;
use pgokit_system::files::AnyPath;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Debug, Default)]
pub struct Plan {
    /// These go after the call's own options.
    pub arguments: Vec<Argument>,
    /// These go to the linker after every other input.
    pub last_inputs: Vec<RuntimeFile>,
    pub optional: Vec<Optional>,
    /// Set if the call runs our passes.
    pub settings: Option<Settings>,
    /// Whether its objects keep their bitcode for our LTO.
    pub keeps_bitcode: bool,
    pub link_hook: Option<LinkHook>,
    /// The program, if rustc links it with our allocator. Only the result shows whether it could.
    pub program_with_allocator: Option<PathBuf>,
    pub outputs: Vec<Output>,
    /// These are logged before the call runs.
    pub events: Vec<Event>,
    /// Why the call gets no PGO flags, for `PGOKIT_LOG`.
    pub exemption: Option<&'static str>,
}

impl Plan {
    pub fn add(&mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) {
        self.arguments.extend(arguments.into_iter().map(|text| Argument::Text(text.into())));
    }

    pub fn add_file(&mut self, prefix: &'static str, file: CacheFile) {
        self.arguments.push(Argument::File(prefix, file));
    }

    pub(crate) fn remark(&mut self, remark: impl Into<String>) {
        self.events.push(Event::Remark(remark.into()));
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Text(OsString),
    /// A flag, directly followed by the path of a file.
    File(&'static str, CacheFile),
    /// A `-u` after this prefix for each symbol that the runtime takes from the C library. Where
    /// the runtime comes after a static C library, the linker would otherwise not extract them.
    RuntimeImports(&'static str),
}

/// A file that is made in the cache when the plan is carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheFile {
    /// The plugin, with the plan's settings beside it.
    Plugin,
    PluginFolder,
    /// The plugin, with the settings for a linker that runs the build's own LTO.
    LinkerPlugin,
    /// The library that supplies LLVM's C API to a statically linked clang.
    CInterface,
    /// The profile, in a version that the compiler reads.
    Profile,
    Runtime(RuntimeFile),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeFile {
    ForPrograms,
    ForLibraries,
    /// An archive with a `clone` that jumps into the runtime. The linker does not take it if the program
    /// has its own function of that name.
    Interposer,
    /// For build scripts and configure checks. They are not instrumented, but may use a library
    /// that is. From an archive, the linker takes the runtime only in that case.
    Archive,
    /// The folder of an archive that keeps rustc from linking compiler-rt's runtime.
    Placeholders,
}

/// Added arguments that the call can do without. If it fails with them, it is run again without
/// them.
#[derive(Debug)]
pub struct Optional {
    pub arguments: Vec<Argument>,
    /// Text that appears in the diagnostics if these arguments caused the failure. `None` if they
    /// could cause any error.
    pub named_in_errors: Option<&'static str>,
    /// What the user is told if they had to be dropped.
    pub loss: String,
}

/// Has the compiler driver call pgokit instead of the linker, and says what pgokit is to do there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkHook {
    pub does_lto: bool,
    pub allocator: Option<AllocatorFiles>,
    /// gold fails on block address maps under `--gc-sections`, since it lets only debug sections
    /// refer to discarded code. So the link gets copies of the objects in which the maps have debug
    /// section names.
    pub renames_block_maps: bool,
}

/// The allocator, as compiled for one link.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AllocatorFiles {
    pub malloc: AnyPath,
    /// The C++ operators, unless the driver cannot compile C++.
    pub new: Option<AnyPath>,
    /// The bitcode of the fast paths, and its version of LLVM.
    pub fast_paths: Option<(AnyPath, u32)>,
}

/// A file to post-process and inspect once the call has succeeded.
#[derive(Debug)]
pub struct Output {
    pub path: AnyPath,
    pub kind: OutputKind,
    /// Whether our passes should have left their mark in it.
    pub expects_mark: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputKind {
    Object,
    /// A program or a shared library.
    Linked {
        has_dwp: bool,
    },
    /// A Rust `staticlib`, whose crates may hold bitcode that only our LTO asked for.
    StaticLibrary {
        has_our_bitcode: bool,
    },
    /// Assembly, or an input of a later rustc link, which would drop renamed sections.
    Intermediate,
}
