//! Runs and times commands and servers, and decides whether a difference between them is
//! statistically significant.
//!
//! A [`Comparison`] has a [`Side`] for the baseline and for each candidate. Each side first runs
//! once under `ptrace`. That warms the caches and gives its [`Footprint`]: the files that it
//! executed, and whether it could interfere with a concurrent run. The footprints decide the
//! [`Schedule`]. Then each side runs once per round, until the result is clear or the time budget
//! is spent. Each candidate gets an [`Outcome`], which a [`Gate`] checks against `--require`.

#![deny(unsafe_code)]

mod comparison;
mod dumps;
mod emulation;
mod figure;
mod footprint;
mod gate;
mod group;
mod instructions;
mod job;
mod memory;
mod method;
mod metric;
mod observer;
mod orphans;
mod outcome;
mod page_cache;
mod placed;
mod race;
mod schedule;
mod server;
mod side;
mod signals;
pub mod statistics;
mod stopping;
#[allow(unsafe_code)]
mod sys;
mod task;
mod trace;

pub use comparison::Comparison;
pub use emulation::Emulated;
pub use figure::Pattern;
pub use footprint::Footprint;
pub use gate::{Condition, Gate};
pub use job::{Ending, Job, Line};
pub use method::Method;
pub use metric::{Cost, Metric};
pub use observer::Observer;
pub use outcome::{Agreement, Outcome};
pub use placed::Placed;
pub use schedule::{Schedule, allowed_cores, start_together};
pub use server::Server;
pub use side::Side;
pub use signals::{Interrupted, Signals};
pub use statistics::{Change, Verdict};
pub use stopping::{MAX_RUNS, MIN_RUNS};
pub use task::Task;
