//! What the benchmarks in `src/bin` share: cached builds of the workloads, ways to measure that
//! hold on a busy machine, and tables. Like the test kit, it panics on failure.

mod builds;
mod cache;
mod cores;
mod expert;
mod options;
mod process;
mod programs;
mod systems;
mod table;
mod timing;
mod variant;

pub use builds::{Bench, Build};
pub use cache::{cache_folder, cached};
pub use cores::in_parallel;
pub use expert::expert;
pub use options::{Options, WithFigures};
pub use pgokit_measure::statistics::median;
pub use process::{Usage, instructions, usage};
pub use programs::{stage_ripgrep, text_folder};
pub use systems::System;
pub use table::{Table, Target, ratio};
pub use timing::{Ratio, Timings, time_rounds, time_together};
pub use variant::Variant;
