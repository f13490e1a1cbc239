//! Finds compilers and LLVM's tools, tries our passes in them, and fills the cache.
//!
//! A [`Toolchain`] is the choice of compilers and passes for a build. The [`Cache`] holds the
//! unpacked plugin and runtime, and a folder for each stage. A [`Resolver`] puts the files that a
//! plan names there.

#![forbid(unsafe_code)]

pub mod c_interface;
mod cache;
pub mod compiler;
pub mod doctor;
pub mod llc;
pub mod llvm;
pub mod opt;
mod profile;
mod resolver;
mod runtime;
mod sample_profile;
pub mod stage;
pub mod standard_library;
mod stored_recipe;
mod toolchain;
pub mod trial;

pub use cache::{Cache, Embedded, EmbeddedFile, EmbeddedRuntime, HOOK_FILE};
pub use profile::InputProfile;
pub use resolver::{Resolver, preloadable_path};
pub use stage::{BoltMode, InstrumentMode, Mode, ProfileUseMode};
pub use stored_recipe::StoredRecipe;
pub use toolchain::{CompilerVariable, Languages, Notify, Toolchain};
