//! Works out how often each part of the source ran.
//!
//! A profile counts functions after LLVM has simplified them and inlined the small ones, so that
//! their blocks mix code from many places, and much code is gone. For each such *counted function*:
//!
//! 1. `expansion` rebuilds the CFG that the source has, with the inlined functions in it.
//! 2. `events` finds the stores, calls and branches that both CFGs have.
//! 3. `replay` carries the count of each stretch between two events over to the source's paths
//!    between them, which `paths` finds.
//! 4. `totals` adds up the copies of each source function.
//!
//! A count that this does not determine has bounds. Nothing is guessed.

mod events;
mod expansion;
mod leaks;
mod paths;
mod replay;
mod totals;

pub use expansion::first_steps;
pub use leaks::{Counted, leaks};
pub use totals::{BodyCounts, Share};
