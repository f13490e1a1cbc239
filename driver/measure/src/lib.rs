//! Runs commands and servers, and tells a change between them from noise.
//!
//! A [`Comparison`] has a [`Side`] for the baseline and for each candidate. Each runs once under
//! watch, which warms the caches and gives its [`Footprint`]: the files that it ran, and whether it
//! could disturb another run. The footprints choose a [`Schedule`]. Then come rounds of one run of
//! each side, until the answer is clear or the budget is spent. Each candidate gets an [`Outcome`],
//! which a [`Gate`] can judge.

#![deny(unsafe_code)]

mod comparison;
mod emulation;
mod figure;
mod footprint;
mod gate;
mod group;
mod instructions;
mod job;
mod method;
mod metric;
mod observer;
mod orphans;
mod outcome;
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
mod watch;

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
