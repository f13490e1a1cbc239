//! Keeps a profile from making code slower than it is without one.
//!
//! LLVM takes a profile for the whole truth: what training never ran is optimized for size, and a
//! loop is compiled for its mean trip count. That is many times slower on any other input, and often
//! on the training input too. The safeguards have three parts:
//!
//! - the LLVM options in `safeguard_options`;
//! - `short_loops`, `small_loops` and `untrained_loops`, which correct the branch weights of loops;
//! - `annotations` and `selects`, which leave no function `cold` and no select predictable.
//!
//! They are not a row of the table, because every recipe has them but the empty one, which must give
//! the same code as LLVM's own PGO.

mod annotations;
mod passes;
mod selects;
mod short_loops;
mod small_loops;
mod untrained_loops;

pub use annotations::Safeguarded;
pub use passes::register;
pub use untrained_loops::{WarmUntrainedLoops, Warmth};
