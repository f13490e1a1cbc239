//! The `profdata` command, which both `pgokit profdata` and the stand-alone `profdata` run.

#![forbid(unsafe_code)]

mod arguments;
mod command;
mod comparison;
mod correlation;
mod destination;
mod diff;
pub mod fuzzing;
mod input_lists;
mod kinds;
mod merge;
mod messages;
mod names;
mod order;
mod overlap;
mod partitioning;
mod rename;
mod renaming;
mod show;
mod subcommand;

pub use command::{command, run};
