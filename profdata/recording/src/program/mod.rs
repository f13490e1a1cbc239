//! A sampled executable or shared library: its code, its symbols and its debug information.

mod aarch64;
mod blocks;
mod debug_file;
mod file;
mod instruction;
mod lines;
mod unwind;
mod x86_64;

pub(crate) use blocks::MachineFunction;
pub(crate) use debug_file::find as find_debug_file;
pub use file::Program;
pub(crate) use file::hexadecimal;
pub(crate) use instruction::Flow;
pub(crate) use lines::{Lines, Row};
pub(crate) use unwind::{Base, ReturnRule};
