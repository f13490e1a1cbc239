//! The `pgokit` command: arguments and output.

#![forbid(unsafe_code)]

mod commands;
mod console;

use anyhow::Result;
use pgokit_optimize::Interrupted;
use pgokit_toolchain::{Embedded, EmbeddedFile, Kit, wrap};
use std::process::ExitCode;

macro_rules! embedded {
    ($name:literal) => {
        EmbeddedFile { bytes: include_bytes!(env!($name)), digest: env!(concat!($name, "_DIGEST")) }
    };
}

static EMBEDDED: Embedded = Embedded {
    passes: embedded!("PGOKIT_PASSES"),
    preload: embedded!("PGOKIT_PRELOAD"),
    runtime: embedded!("PGOKIT_RUNTIME"),
    library_runtime: embedded!("PGOKIT_LIBRARY_RUNTIME"),
};

fn kit() -> Result<Kit> {
    Kit::new(EMBEDDED)
}

fn main() -> ExitCode {
    let outcome = match wrap::intercept(EMBEDDED) {
        Some(compiler) => compiler
            .and_then(|compiler| wrap::hand_over(compiler, &console::note))
            .map(ExitCode::from),
        None => commands::run(),
    };
    outcome.unwrap_or_else(|error| {
        console::note(&format!("error: {error:#}"));
        ExitCode::from(error.downcast_ref().map_or(1, |&Interrupted(signal)| 128 + signal as u8))
    })
}
