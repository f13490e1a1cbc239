//! Finds compilers, gets our passes into them, and wraps builds.
//!
//! A [`Kit`] unpacks the files that the command carries. A [`Stage`] says what compilers are to do.
//! A [`Session`] puts wrappers in the way of one build, which add that stage's flags and log each
//! call, and ends in a [`BuildRecord`] of what was made.
//!
//! Imports point down this list:
//!
//! 1. `session`, `opt` and `doctor`, which commands call
//! 2. `wrap`, `shims`, `cargo` and `record`, which act within one build and share its `brief`
//! 3. `toolchain`, `trial`, `way_in`, `c_interface` and `compiler`, which know the tools
//! 4. `stage`, `recipe`, `runtime` and `kit`, which fill the cache
//! 5. `llvm`, `profile` and the other leaves

#![forbid(unsafe_code)]

mod brief;
mod c_interface;
mod cargo;
pub mod compiler;
pub mod doctor;
mod kit;
mod leftovers;
pub mod llc;
pub mod llvm;
pub mod opt;
mod passes;
pub mod profile;
mod prospects;
mod recipe;
mod record;
mod runtime;
mod session;
mod shims;
mod stage;
mod stored_recipe;
pub mod summary;
mod toolchain;
mod trial;
mod way_in;
pub mod wrap;
mod wrapper_paths;

pub use cargo::{runner as cargo_runner, target_folder};
pub use kit::{Embedded, EmbeddedFile, EmbeddedRuntime, Kit};
pub use passes::Passes;
pub use prospects::Prospects;
pub use recipe::{Addition, Allocator, Extras, Recipe, Tuning};
pub use record::{BuildRecord, Outputs};
pub use session::Session;
pub use stage::{Applying, Counting, LayingOut, Mode, Stage};
pub use stored_recipe::StoredRecipe;
pub use toolchain::{Languages, Notify, Toolchain};
