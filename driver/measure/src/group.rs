//! Process groups, which are used to find and terminate every process that a command started.

use crate::sys;
use procfs::process::Stat;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use std::time::{Duration, Instant};

/// How long a process has to exit after SIGTERM, before it gets SIGKILL.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ProcessGroup(pub Pid);

/// Zombies are excluded, because nothing reaps them in a container without an init process.
pub fn running_processes() -> impl Iterator<Item = Stat> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    all.filter_map(|process| process.stat().ok())
        .filter(|stat| stat.state != 'Z' || stat.num_threads > 1)
}

impl ProcessGroup {
    fn members(self) -> impl Iterator<Item = Stat> {
        running_processes().filter(move |stat| stat.pgrp == self.0.as_raw_pid())
    }

    pub fn is_alive(self) -> bool {
        test_kill_process_group(self.0).is_ok() && self.members().next().is_some()
    }

    /// The CPU time so far of its processes, and of the children that they have waited for.
    pub fn cpu_time(self) -> Duration {
        let tick = Duration::from_secs(1) / procfs::ticks_per_second() as u32;
        let of_member = |stat: Stat| {
            let children = tick * (stat.cutime + stat.cstime) as u32;
            sys::cpu_time_of(stat.pid).unwrap_or_default() + children
        };
        self.members().map(of_member).sum()
    }

    /// Sends SIGTERM to the group, and SIGKILL if it is still alive after the grace period.
    pub fn stop(self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if !self.is_alive() {
                return;
            }
            // The only failure is that the group has just ended.
            let _ = kill_process_group(self.0, signal);
            let sent = Instant::now();
            while self.is_alive() && sent.elapsed() < GRACE {
                std::thread::sleep(POLL);
            }
        }
    }
}
