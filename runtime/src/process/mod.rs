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
//! | `starts` | what `pthread_create` leaves for the new thread |
//! | `threads` | gives each thread its storage |
//! | `saving` | decides whether counts are in a file or in memory |
//! | `state` | the data, and the warnings |
//! | `directory` | lets instrumented code find its thread's storage without the lock |

mod access;
pub mod directory;
mod exit;
mod forks;
mod saving;
#[cfg(feature = "executable")]
mod starts;
mod state;
mod threads;

pub use access::{take, with};
#[cfg(feature = "executable")]
pub use state::Start;
pub use state::{Process, Stream};
