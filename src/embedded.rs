//! The plugin, preloaded libraries and runtimes that `build.rs` builds and embeds in the executable.

use anyhow::Result;
use pgokit_toolchain::{Cache, Embedded, EmbeddedFile, EmbeddedRuntime};

macro_rules! embedded {
    ($name:literal) => {
        EmbeddedFile { bytes: include_bytes!(env!($name)), digest: env!(concat!($name, "_DIGEST")) }
    };
}

const AARCH64_RUNTIME: EmbeddedFile = embedded!("PGOKIT_AARCH64_RUNTIME");

pub static EMBEDDED: Embedded = Embedded {
    passes: embedded!("PGOKIT_PASSES"),
    preload: embedded!("PGOKIT_PRELOAD"),
    hook: embedded!("PGOKIT_HOOK"),
    x86_64_runtime: EmbeddedRuntime {
        for_programs: embedded!("PGOKIT_X86_64_RUNTIME"),
        for_libraries: embedded!("PGOKIT_X86_64_LIBRARY_RUNTIME"),
    },
    aarch64_runtime: EmbeddedRuntime {
        for_programs: AARCH64_RUNTIME,
        for_libraries: AARCH64_RUNTIME,
    },
};

pub fn cache() -> Result<Cache> {
    Cache::new(EMBEDDED)
}
