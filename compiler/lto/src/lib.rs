//! The passes of our ThinLTO. `pgokit-link` has the outline, and the thin link between them.
//!
//! [`NoteAssembly`] and [`EmbedBitcode`] run in the build's own compiles. The others run in a backend,
//! in the order [`PrepareBackend`], [`ImportFunctions`], [`BindImports`] and [`FinishBackend`].

#![forbid(unsafe_code)]

mod backend;
mod eligibility;
mod embed;
mod summary;

pub use backend::{BindImports, FinishBackend, ImportFunctions, PrepareBackend};
pub use embed::{EmbedBitcode, NoteAssembly};
