//! Distributed ThinLTO around the project's own linker, which sees only native objects.
//!
//! The scheme is that of Johnson, Amini and Li, "ThinLTO: Scalable and Incremental LTO" (CGO 2017).
//! What differs is that the linker is never asked to resolve symbols in bitcode:
//!
//! 1. A compile makes its ordinary object, with the module's bitcode and summary in sections that
//!    no linker reads. [`Compile::seal`] adds the flags and a checksum, so an edit shows.
//! 2. The link runs as the build gave it. Its output tells which objects were linked, and which
//!    symbols can be interposed (`linked_file`, `resolution`).
//! 3. The thin link chooses the functions that each module imports (`thin_link`).
//! 4. A backend compiles each module that imports or exports any, with that module's own compiler
//!    and flags (`backends`).
//! 5. The link runs again, with the backends' objects in the places of the native ones. Each has
//!    the same definitions and the same strong references as the one it replaces (`replacement`).
//!    So any linker extracts the same archive members in the same order, and the same definitions
//!    win.
//! 6. If the two outputs differ in their objects, exports or libraries, the first link stands.

#![deny(unsafe_code)]

mod allocator;
mod archive;
mod backends;
mod compile;
mod elf;
mod inputs;
mod jobserver;
mod link;
mod linked_file;
mod linker_call;
mod replacement;
mod resolution;
mod script;
mod thin_link;
mod thin_lto;

pub use allocator::{Allocator, check_program};
pub use backends::{BackendCommand, Workers, forget_failures};
pub use compile::Compile;
pub use inputs::Edit;
pub use link::Link;
pub use thin_link::ImportLimit;
pub use thin_lto::ThinLto;
