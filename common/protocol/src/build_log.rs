//! The one channel by which the driver learns what a build did: a file that the compiler wrappers
//! and the profile-use pass append events to. `pgokit-report` reads it when the build has ended.

use crate::AnyPath;
use serde::{Deserialize, Serialize};
use std::io::{self, Write};
use std::path::Path;

/// The environment variable that gives the plugin the path of the log.
pub const VARIABLE: &str = "PGOKIT_BUILD_LOG";

/// All paths are absolute. A call is logged before it runs, and its outputs after it has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Compile {
        sources: Vec<AnyPath>,
        objects: Vec<AnyPath>,
        /// False if the call runs LLVM's own PGO passes.
        own_passes: bool,
    },
    Link {
        output: AnyPath,
        inputs: Vec<AnyPath>,
    },
    /// A call in which no pass runs, such as the assembler or `ld -r`.
    PassThrough {
        outputs: Vec<AnyPath>,
    },
    /// Sources went to a compiler that pgokit cannot use, such as gcc.
    UnsupportedCompiler {
        name: String,
        sources: usize,
    },
    /// A call for a target that our passes leave alone.
    OtherTarget {
        sources: Vec<AnyPath>,
        links: bool,
    },
    /// The build applies a profile to the target with this `other_name`.
    ForTarget(String),
    /// A configure step ran a test compilation, or built a tool that only the build itself uses.
    ConfigureCheck,
    /// The build tool rebuilds by itself when the stage changes, as Cargo and Bazel do.
    TracksStage,
    /// A compiler was called by its full path, and reached pgokit through the hook.
    CalledByPath,
    /// Cargo has rustc write below `build`, and links or copies the results into `target`.
    CargoFolders {
        build: AnyPath,
        target: AnyPath,
    },
    /// The encoded `ModuleReport` of the profile-use pass.
    Applied(Vec<u8>),
    /// The encoded `ModuleReport`s that were read from an output file. They are needed when the
    /// pass did not run because the object came from a compiler cache.
    OutputReports {
        output: AnyPath,
        reports: Vec<u8>,
    },
    /// Whether an output shows that our passes ran, as they should have.
    OutputChecked {
        output: AnyPath,
        has_mark: bool,
    },
    /// This output has code with which per-thread counters cannot work.
    NeedsAtomicCounters(AnyPath),
    /// The result of running BOLT on a linked file.
    Bolt(Result<(), String>),
    /// A program was linked with our allocator, whose licence is in this file.
    Allocator(AnyPath),
    /// Why a compile takes no part in the recipe's LTO.
    LacksLto(String),
    /// A message to show when the build has ended. Printing it at once could change the result of a
    /// configure check.
    Remark(String),
}

/// Appends with a single write, so that events of parallel processes do not interleave.
pub fn append(log: &Path, event: &Event) -> io::Result<()> {
    let bytes = postcard::to_stdvec(event).map_err(io::Error::other)?;
    std::fs::File::options().append(true).open(log)?.write_all(&bytes)
}

/// The events up to the first incomplete one. A missing log has none.
pub fn read(log: &Path) -> Vec<Event> {
    let bytes = std::fs::read(log).unwrap_or_default();
    let (mut rest, mut events) = (&bytes[..], Vec::new());
    while let Ok((event, after)) = postcard::take_from_bytes(rest) {
        events.push(event);
        rest = after;
    }
    events
}
