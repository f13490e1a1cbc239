//! Decides whether the runs of a round are concurrent ("side by side") or sequential ("in turn").
//!
//! Sequential runs each see different noise, often 10% or more. When all runs start together on one
//! core, the kernel switches between them every few milliseconds, so whatever slows the machine
//! slows them equally. That is valid only for measuring CPU time, and only for runs that cannot
//! interfere with each other.

use crate::footprint::Footprint;
use crate::job::{Job, Line};
use crate::metric::{Cost, Metric};
use anyhow::Result;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case", tag = "schedule")]
pub enum Schedule {
    SideBySide,
    InTurn {
        /// Why the runs cannot be concurrent. `None` if the metric itself rules that out.
        #[serde(rename = "schedule_reason")]
        reason: Option<String>,
    },
}

impl Schedule {
    /// If no `metric` is given, the user wants wall-clock time. CPU time is equivalent to it for
    /// commands that only compute, on one core.
    pub(crate) fn choose(
        metric: Option<&Metric>,
        footprints: &[(&str, &Footprint)],
        memory_budget: u64,
    ) -> Self {
        if metric.is_some_and(|metric| *metric != Metric::Cost(Cost::Cpu)) {
            return Self::InTurn { reason: None };
        }
        for (name, footprint) in footprints {
            let obstacle = match footprint {
                Footprint { is_traced: false, .. } => "could not be watched",
                Footprint { hazard: Some(hazard), .. } => hazard,
                Footprint { timing_mismatch: Some(timing_mismatch), .. } if metric.is_none() => {
                    timing_mismatch
                }
                _ => continue,
            };
            return Self::in_turn(format!("{name} {obstacle}"));
        }
        if footprints.iter().map(|(_, footprint)| footprint.peak_bytes).sum::<u64>() > memory_budget
        {
            return Self::in_turn("all at once need too much memory".to_owned());
        }
        Self::SideBySide
    }

    pub(crate) fn in_turn(reason: String) -> Self {
        Self::InTurn { reason: Some(reason) }
    }
}

/// Whether the system lets us pin a command to a core. Some sandboxes do not.
pub(crate) fn can_pin() -> bool {
    sched_getaffinity(None).and_then(|same| sched_setaffinity(None, &same)).is_ok()
}

/// The cores on which the calling thread may run.
pub fn allowed_cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(None)?;
    Ok((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect())
}

/// Starts all the commands at once, pinned to the same core.
pub fn start_together(lines: impl IntoIterator<Item = Line>, core: usize) -> Result<Vec<Job>> {
    let start = |mut line: Line| {
        line.core = Some(core);
        line.start()
    };
    lines.into_iter().map(start).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cpu_time_of_harmless_runs_that_fit_in_memory_goes_side_by_side() {
        let computes = Footprint { is_traced: true, peak_bytes: 10, ..Footprint::default() };
        let sleeps = Footprint { timing_mismatch: Some("sleeps".into()), ..computes.clone() };
        let writes = Footprint { hazard: Some("writes".into()), ..computes.clone() };
        let choose = |cost: Option<Cost>, second, spare| {
            let metric = cost.map(Metric::Cost);
            Schedule::choose(metric.as_ref(), &[("A", &computes), ("B", second)], spare)
        };
        let in_turn = |reason: &str| Schedule::in_turn(reason.into());
        let (cpu, unwatched) = (Some(Cost::Cpu), Footprint::default());
        assert_eq!(choose(None, &computes, 20), Schedule::SideBySide);
        assert_eq!(choose(cpu, &sleeps, 20), Schedule::SideBySide);
        assert_eq!(choose(None, &sleeps, 20), in_turn("B sleeps"));
        assert_eq!(choose(cpu, &writes, 20), in_turn("B writes"));
        assert_eq!(choose(cpu, &unwatched, 20), in_turn("B could not be watched"));
        assert_eq!(choose(cpu, &computes, 19), in_turn("all at once need too much memory"));
        assert_eq!(choose(Some(Cost::Wall), &computes, 20), Schedule::InTurn { reason: None });
    }
}
