//! A server that runs while a load does: started, awaited, checked and stopped.

use crate::footprint::Footprint;
use crate::group::{Group, running_processes};
use crate::job::{Job, Line};
use crate::signals::Signals;
use anyhow::Result;
use rustix::process::{Pid, WaitOptions, getpgrp, getpid, set_child_subreaper, waitpgid};
use std::time::{Duration, Instant};

const READY_WITHIN: Duration = Duration::from_secs(60);
const BETWEEN_PROBES: Duration = Duration::from_millis(50);
/// What a server gets to start when no probe can tell that it has.
const HEAD_START: Duration = Duration::from_secs(1);

/// Dropping it stops it.
pub struct Server {
    job: Job,
    /// What has left the job's process group, as a daemon does.
    daemons: Vec<Group>,
    /// The probe succeeded before the server was started.
    had_rival: bool,
}

fn groups_of_children() -> Vec<Group> {
    let children = running_processes().filter(|stat| stat.ppid == getpid().as_raw_pid());
    children.filter_map(|stat| Pid::from_raw(stat.pgrp).map(Group)).collect()
}

fn succeeds(probe: &mut Job, signals: &Signals) -> Result<bool> {
    let ending = probe.wait(signals, Some(READY_WITHIN), None)?;
    Ok(ending.is_some_and(|ending| ending.status.success()))
}

impl Server {
    /// Returns once the server can be used, which the line that `ready` makes tells by succeeding.
    pub fn start(
        line: Line,
        ready: Option<impl Fn() -> Result<Line>>,
        signals: &Signals,
    ) -> Result<Self> {
        let had_rival = match &ready {
            Some(ready) => succeeds(&mut ready()?.start()?, signals)?,
            None => false,
        };
        let mut known = groups_of_children();
        // While this is set, a daemon whose parent ends becomes our child, and so can be found.
        set_child_subreaper(Some(getpid()))?;
        let mut server = Self { job: line.start()?, daemons: Vec::new(), had_rival };
        let awaited = server.await_readiness(ready, signals);
        known.extend(server.job.group.into_iter().chain([Group(getpgrp())]));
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
        while (ready.is_none() || self.had_rival) && began.elapsed() < HEAD_START {
            self.check(signals)?;
            std::thread::sleep(BETWEEN_PROBES);
        }
        let Some(ready) = ready else { return self.check(signals) };
        loop {
            self.check(signals)?;
            let mut probe = ready()?.start()?;
            if succeeds(&mut probe, signals)? {
                return Ok(());
            }
            if began.elapsed() > READY_WITHIN {
                let seconds = READY_WITHIN.as_secs();
                return Err(probe.failure(&format!("the server was not ready within {seconds} s")));
            }
            std::thread::sleep(BETWEEN_PROBES);
        }
    }

    /// A server that ends well may have gone to the background, or have been told to stop.
    pub fn check(&mut self, signals: &Signals) -> Result<()> {
        match self.job.wait(signals, Some(Duration::ZERO), None)? {
            Some(ending) if !ending.status.success() => {
                Err(self.job.failure(&format!("the server failed ({})", ending.status)))
            }
            _ => Ok(()),
        }
    }

    /// Fails if the load would reach a server that was there before, and not this one.
    pub(crate) fn check_it_is_the_one_that_answers(&self) -> Result<()> {
        if self.had_rival && !self.groups().any(Group::is_alive) {
            return Err(self.job.failure(
                "the server has ended, and another was answering before it started; stop that one",
            ));
        }
        Ok(())
    }

    fn groups(&self) -> impl Iterator<Item = Group> {
        self.job.group.into_iter().chain(self.daemons.iter().copied())
    }

    /// The CPU time of all its processes so far.
    pub(crate) fn cpu_time(&mut self, signals: &Signals) -> Result<Duration> {
        let running: Duration = self.groups().map(Group::cpu_time).sum();
        // A server that the load has told to stop may be gone, and its time not yet reported.
        let patience = if running.is_zero() { None } else { Some(Duration::ZERO) };
        let ended = self.job.wait(signals, patience, None)?;
        Ok(running + ended.map_or(Duration::ZERO, |ending| ending.cpu))
    }

    /// Returns what it touched, if it was watched.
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
