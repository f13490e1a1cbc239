//! The compiler passes of our ThinLTO. The crate `pgokit-link` describes the whole scheme, and has
//! the thin link that runs between the compiles and the backends.
//!
//! [`DetectAssembly`] and [`EmbedBitcode`] run in the build's own compiles. The others run in a
//! backend, in the order [`PrepareBackend`], [`ImportFunctions`], [`BindImports`] and
//! [`FinishBackend`], and last those of [`inline_allocator`].

#![forbid(unsafe_code)]

mod allocator;
mod backend;
mod deep_binding;
mod eligibility;
mod embed;
mod job;
mod summary;

pub use allocator::inline_allocator;
pub use backend::{BindImports, FinishBackend, ImportFunctions, PrepareBackend};
pub use deep_binding::MarkDeepBinding;
pub use embed::{DetectAssembly, EmbedBitcode};
