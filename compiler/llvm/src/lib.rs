//! A safe view of LLVM IR, and the traits that passes implement. All of the project's `unsafe`
//! calls into LLVM are here.
//!
//! The crate links no LLVM: its symbols come from the compiler that loads the plugin. It may
//! therefore import only the C functions that every version from 16 on has, and reads enumerations
//! as integers. All else is looked up in the table of `cxx.rs`.
//!
//! Every handle carries the lifetime `'ir` of one run of one pass. No safe function deletes a value
//! or a block that a handle can name: [`Analyses`] defers such edits until the pass has returned.
//! So a handle is valid for as long as it exists, which the `SAFETY` comments call "live".

mod analyses;
mod block;
pub mod build;
mod calls;
mod cxx;
mod debug_info;
mod debug_types;
mod ffi;
mod function;
mod globals;
mod handles;
mod import;
mod induction;
mod instruction;
mod library;
mod loops;
mod mangling;
mod metadata;
mod module;
mod pass;
mod pipeline;
mod profile;
mod provenance;
mod sret;
mod symbols;
mod value;

pub use analyses::{Analyses, Analysis};
pub use cxx::llvm_version;
pub use debug_info::{DebugLocation, DebugScope};
pub use debug_types::{DebugType, TypeTag};
pub use globals::{GlobalVariable, Linkage};
pub use handles::{Block, Function, Instruction, Loop, Module, Value};
pub use import::{Import, Source, can_import};
pub use induction::CountedLoop;
pub use instruction::{Kind, Relation};
pub use library::LibraryCall;
pub use mangling::{Equivalences, Fragment};
pub use metadata::Metadata;
pub use pass::{FunctionPass, LoopPass, ModulePass, Preserved};
pub use pipeline::Registry;
pub use provenance::Operation;
pub use symbols::Global;
