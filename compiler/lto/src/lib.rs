//! The compiler passes of our ThinLTO. The crate `pgokit-link` describes the whole scheme, and has
//! the thin link that runs between the compiles and the backends.
//!
//! [`DetectAssembly`] and [`EmbedBitcode`] run in the build's own compiles. The others run in a
//! backend, in the order [`PrepareBackend`], [`ImportFunctions`], [`BindImports`] and
//! [`FinishBackend`].

#![forbid(unsafe_code)]

mod backend;
mod eligibility;
mod embed;
mod summary;

pub use backend::{BindImports, FinishBackend, ImportFunctions, PrepareBackend};
pub use embed::{DetectAssembly, EmbedBitcode};
