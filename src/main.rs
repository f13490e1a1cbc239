//! The `pgokit` command: arguments and output.

#![forbid(unsafe_code)]

mod commands;
mod console;
mod embedded;

use embedded::EMBEDDED;
use pgokit_optimize::Interrupted;
use std::process::ExitCode;

fn main() -> ExitCode {
    let outcome = match pgokit_wrap::intercept(EMBEDDED, &console::note) {
        Some(outcome) => outcome.map(ExitCode::from),
        None => commands::run(),
    };
    outcome.unwrap_or_else(|error| {
        console::note(&format!("error: {error:#}"));
        ExitCode::from(error.downcast_ref().map_or(1, |&Interrupted(signal)| 128 + signal as u8))
    })
}
