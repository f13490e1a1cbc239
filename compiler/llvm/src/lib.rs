//! A safe view of LLVM IR, and the traits that passes implement. All of the project's `unsafe`
//! calls into LLVM are here.
//!
//! The crate links no LLVM: its symbols come from the compiler that loads the plugin. It may
//! therefore import only what every supported version has, and reads enumerations as integers.
//!
//! Every handle carries the lifetime `'ir` of one run of one pass. No function here deletes a
//! value or a block that a handle can name, so a handle is valid for as long as it exists. That is
//! the contract which the `SAFETY` comments call "live".

mod analyses;
pub mod build;
mod exports;
mod facts;
mod function;
mod instruction;
mod loops;
mod metadata;
mod module;
mod pass;
mod registry;
mod shim;
mod value;

pub use analyses::Analyses;
pub use facts::SourcePlace;
pub use function::{Block, Function, Linkage};
pub use instruction::{Instruction, Kind, Relation};
pub use loops::Loop;
pub use metadata::Metadata;
pub use module::Module;
pub use pass::{Analysis, LoopPass, ModulePass, Preserved};
pub use registry::{Levels, Point, Registry};
pub use value::Value;
