//! The runtime's state, and what happens to it from a module's loading to its end.
//!
//! All of it is one [`Process`] behind one lock. Each file adds methods that use only those of the
//! files below it:
//!
//! | file | job |
//! |---|---|
//! | `access` | takes the lock, and first handles initialization or a fork |
//! | `exit` | exit and `dlclose` |
//! | `forks` | separates a child's counts from its parent's |
//! | `clones` | gives a thread from a bare `clone` its bias register |
//! | `threads` | gives each thread its storage |
//! | `saving` | decides whether counts are in a file or in memory |
//! | `state` | the data, and the warnings |
//! | `directory` | lets instrumented code find its thread's storage without the lock |

mod access;
mod clones;
pub mod directory;
mod exit;
mod forks;
mod saving;
mod state;
mod threads;

pub use access::{take, with};
pub use state::{Process, Stream};
