//! Manages a server that a workload runs against: starts it, waits until it is ready, checks that
//! it has not failed, and stops it.

use crate::footprint::Footprint;
use crate::group::{ProcessGroup, running_processes};
use crate::job::{Job, Line};
use crate::signals::Signals;
use anyhow::Result;
use rustix::process::{Pid, WaitOptions, getpgrp, getpid, set_child_subreaper, waitpgid};
use std::time::{Duration, Instant};

const READY_TIMEOUT: Duration = Duration::from_secs(60);
const PROBE_INTERVAL: Duration = Duration::from_millis(50);
/// How long to wait for the server to start if no readiness probe can tell.
const STARTUP_DELAY: Duration = Duration::from_secs(1);

/// A running server, which is stopped on drop.
pub struct Server {
    job: Job,
    /// The process groups of descendants that left the job's own group, as daemons do.
    daemons: Vec<ProcessGroup>,
    /// The readiness probe succeeded before this server started, so another one was answering.
    was_already_served: bool,
}

fn groups_of_children() -> Vec<ProcessGroup> {
    let children = running_processes().filter(|stat| stat.ppid == getpid().as_raw_pid());
    children.filter_map(|stat| Pid::from_raw(stat.pgrp).map(ProcessGroup)).collect()
}

fn succeeds(probe: &mut Job, signals: &Signals) -> Result<bool> {
    let ending = probe.wait(signals, Some(READY_TIMEOUT), None)?;
    Ok(ending.is_some_and(|ending| ending.status.success()))
}

impl Server {
    /// Starts the server and waits until it is ready. `ready` creates the readiness probe, a
    /// command that succeeds once the server can be used.
    pub fn start(
        line: Line,
        ready: Option<impl Fn() -> Result<Line>>,
        signals: &Signals,
    ) -> Result<Self> {
        let was_already_served = match &ready {
            Some(ready) => succeeds(&mut ready()?.start()?, signals)?,
            None => false,
        };
        let mut known = groups_of_children();
        // As a child subreaper, we adopt a daemon whose parent exits, and so can find it.
        set_child_subreaper(Some(getpid()))?;
        let mut server = Self { job: line.start()?, daemons: Vec::new(), was_already_served };
        let awaited = server.await_readiness(ready, signals);
        known.extend(server.job.group.into_iter().chain([ProcessGroup(getpgrp())]));
        server.daemons = groups_of_children();
        server.daemons.retain(|group| !known.contains(group));
        server.daemons.dedup();
        set_child_subreaper(None)?;
        awaited.map(|()| server)
    }

    fn await_readiness(
        &mut self,
        ready: Option<impl Fn() -> Result<Line>>,
        signals: &Signals,
    ) -> Result<()> {
        let began = Instant::now();
        while (ready.is_none() || self.was_already_served) && began.elapsed() < STARTUP_DELAY {
            self.check(signals)?;
            std::thread::sleep(PROBE_INTERVAL);
        }
        let Some(ready) = ready else { return self.check(signals) };
        loop {
            self.check(signals)?;
            let mut probe = ready()?.start()?;
            if succeeds(&mut probe, signals)? {
                return Ok(());
            }
            if began.elapsed() > READY_TIMEOUT {
                let seconds = READY_TIMEOUT.as_secs();
                return Err(probe.failure(&format!("the server was not ready within {seconds} s")));
            }
            std::thread::sleep(PROBE_INTERVAL);
        }
    }

    /// Fails if the server exited with an error. A successful exit is fine, because the server may
    /// have daemonized, or the workload may have told it to stop.
    pub fn check(&mut self, signals: &Signals) -> Result<()> {
        match self.job.wait(signals, Some(Duration::ZERO), None)? {
            Some(ending) if !ending.status.success() => {
                Err(self.job.failure(&format!("the server failed ({})", ending.status)))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the workload would reach a server that was already running, instead of this one.
    pub(crate) fn check_no_other_server(&self) -> Result<()> {
        if self.was_already_served && !self.groups().any(ProcessGroup::is_alive) {
            return Err(self.job.failure(
                "the server has ended, and another was answering before it started; stop that one",
            ));
        }
        Ok(())
    }

    fn groups(&self) -> impl Iterator<Item = ProcessGroup> {
        self.job.group.into_iter().chain(self.daemons.iter().copied())
    }

    /// The CPU time of all its processes so far.
    pub(crate) fn cpu_time(&mut self, signals: &Signals) -> Result<Duration> {
        let running: Duration = self.groups().map(ProcessGroup::cpu_time).sum();
        // If the workload stopped the server, its processes may be gone before their CPU time has
        // been reported. In that case, wait for the report.
        let timeout = if running.is_zero() { None } else { Some(Duration::ZERO) };
        let ended = self.job.wait(signals, timeout, None)?;
        Ok(running + ended.map_or(Duration::ZERO, |ending| ending.cpu))
    }

    /// Stops the server, and returns its footprint, which is empty unless it was traced.
    pub(crate) fn stop(&mut self) -> Footprint {
        self.job.stop();
        for daemon in self.daemons.drain(..) {
            daemon.stop();
            while let Ok(Some(_)) = waitpgid(daemon.0, WaitOptions::NOHANG) {}
        }
        self.job.footprint()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
