//! Decides how long a recording lasts.

use crate::recorder::Recorder;
use anyhow::{Context, Result};
use pgokit_recording::Recording;
use procfs::process::Process;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(20);

/// Records until the time is up, the process ends or the user interrupts.
pub fn of_process(pid: i32, rate: u32, duration: Option<Duration>) -> Result<Recording> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let (recorder, started) = (Recorder::of_process(pid, rate)?, Instant::now());
    let is_alive = || Process::new(pid).is_ok_and(|process| process.is_alive());
    while duration.is_none_or(|it| started.elapsed() < it)
        && is_alive()
        && signals.pending().count() == 0
    {
        std::thread::sleep(PAUSE);
    }
    Ok(recorder.finish())
}

/// Runs a command to its end. `save` gets the recording then, or as soon as the time is up.
pub fn of_command<T>(
    command: &mut Command,
    rate: u32,
    duration: Option<Duration>,
    save: impl FnOnce(Recording) -> T,
) -> Result<(ExitStatus, T)> {
    let (recorder, started) = (Recorder::of_children(rate)?, Instant::now());
    let name = command.get_program().to_owned();
    let mut child = command.spawn().with_context(|| format!("cannot run {}", name.display()))?;
    // These are caught only now, so that the command inherits which of them are ignored.
    let mut signals = Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCHLD])?;
    let mut wait_for = |limit: Option<Duration>| -> Result<()> {
        while child.try_wait()?.is_none() && limit.is_none_or(|it| started.elapsed() < it) {
            limit.inspect(|_| std::thread::sleep(PAUSE));
            let caught = if limit.is_some() { signals.pending() } else { signals.wait() };
            // The terminal sends the other two to the command itself.
            for signal in caught.filter(|signal| [SIGTERM, SIGHUP].contains(signal)) {
                let signal = if signal == SIGTERM { Signal::TERM } else { Signal::HUP };
                kill_process(Pid::from_child(&child), signal)?;
            }
        }
        Ok(())
    };
    wait_for(duration)?;
    let saved = save(recorder.finish());
    wait_for(None)?;
    Ok((child.wait()?, saved))
}
