//! The `profdata` command. It is public only so that two binaries can share it, and may change.

mod arguments;
mod command;
mod destination;
mod diff;
pub mod fuzzing;
mod kinds;
mod merge;
mod messages;
mod names;
mod order;
mod overlap;
mod show;
mod subcommand;

pub use command::{command, run};
pub use names::{demangle, printable};
