//! Runs commands, each in its own process group so that it can be terminated with its descendants.

use crate::footprint::Footprint;
use crate::group::ProcessGroup;
use crate::orphans::{self, OrphanGuard};
use crate::signals::Signals;
use crate::sys;
use crate::trace::Tracer;
use anyhow::{Context, Result, anyhow};
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_setaffinity};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

pub(crate) const SHELL: &str = "/bin/sh";
const TICK: Duration = Duration::from_millis(100);
const LINES_SHOWN: usize = 20;

/// A command that has not started yet.
pub struct Line {
    pub command: Command,
    /// The core to pin it to.
    pub(crate) core: Option<usize>,
    pub(crate) is_traced: bool,
    text: String,
    log: PathBuf,
}

/// The exit status of a command, and the time that it took.
#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: ExitStatus,
    pub wall: Duration,
    /// User and system time, including that of the descendants that it waited for.
    pub cpu: Duration,
}

impl Line {
    /// A shell command whose output is appended to `log`.
    pub fn new(text: &str, log: &Path) -> Result<Self> {
        Self::with_shell(Command::new(SHELL), text, log)
    }

    /// `shell` is the shell itself, or a wrapper such as Valgrind with the shell as its last
    /// argument.
    pub(crate) fn with_shell(mut shell: Command, text: &str, log: &Path) -> Result<Self> {
        let opened = File::options().append(true).create(true).open(log).and_then(|mut file| {
            writeln!(file, "$ {text}")?;
            Ok((file.try_clone()?, file))
        });
        let (output, errors) = opened.with_context(|| format!("cannot write {}", log.display()))?;
        shell.args(["-c", "--", text]).stdin(Stdio::null()).stdout(output).stderr(errors);
        shell.process_group(0);
        Ok(Self { text: text.to_owned(), ..Self::of(shell, log) })
    }

    /// Wraps a command without changing it. Error messages quote the end of `log`.
    pub fn of(command: Command, log: &Path) -> Self {
        let text = format!("{command:?}");
        Self { command, core: None, is_traced: false, text, log: log.to_owned() }
    }

    pub fn start(self) -> Result<Job> {
        let Self { mut command, core, is_traced, text, log } = self;
        let program = command.get_program().to_owned();
        orphans::prepare();
        if is_traced {
            sys::trace(&mut command);
        }
        let footprint = Arc::new(Mutex::new(Footprint::default()));
        let ((starts, start), (exits, ended)) = (mpsc::channel(), mpsc::channel());
        let shared = footprint.clone();
        // Each child is spawned from a dedicated thread. It inherits that thread's CPU affinity,
        // that thread is its tracer, and its exit is timed promptly whatever other children do.
        std::thread::Builder::new().spawn(move || {
            let spawned = spawn_on(core, &mut command);
            let child = spawned.as_ref().ok().copied();
            let _ = starts.send(spawned);
            if let Some((pid, started)) = child {
                supervise(pid, started, &shared, &exits);
            }
        })?;
        let (pid, started) =
            start.recv()?.with_context(|| format!("cannot start {}", program.display()))?;
        let (group, _orphan_guard) = (Some(ProcessGroup(pid)), OrphanGuard::new(pid));
        Ok(Job { group, _orphan_guard, started, ended, ending: None, footprint, text, log })
    }
}

fn spawn_on(core: Option<usize>, command: &mut Command) -> io::Result<(Pid, Instant)> {
    if let Some(core) = core {
        let mut cores = CpuSet::new();
        cores.set(core);
        sched_setaffinity(None, &cores)?;
    }
    let started = Instant::now();
    Ok((Pid::from_child(&command.spawn()?), started))
}

/// Sends the child's exit status, and handles `ptrace` stops until no traced process is left.
fn supervise(
    child: Pid,
    started: Instant,
    footprint: &Mutex<Footprint>,
    exits: &mpsc::Sender<Ending>,
) {
    let mut tracer = Tracer::default();
    while let Ok(waited) = sys::wait_for_own() {
        let wall = started.elapsed();
        tracer.handle(&waited, &mut footprint.lock().unwrap_or_else(PoisonError::into_inner));
        if waited.pid == child.as_raw_pid() && !libc::WIFSTOPPED(waited.status) {
            let status = ExitStatus::from_raw(waited.status);
            // The receiver is gone if the job has been dropped.
            let _ = exits.send(Ending { status, wall, cpu: waited.cpu });
        }
    }
}

/// A running command. Dropping it terminates its process group.
pub struct Job {
    pub(crate) group: Option<ProcessGroup>,
    _orphan_guard: OrphanGuard,
    started: Instant,
    ended: mpsc::Receiver<Ending>,
    ending: Option<Ending>,
    footprint: Arc<Mutex<Footprint>>,
    text: String,
    log: PathBuf,
}

impl Job {
    /// Returns `None` if the command is still running `limit` after it started. While waiting,
    /// `show` is called periodically with the last line of the log.
    pub fn wait(
        &mut self,
        signals: &Signals,
        limit: Option<Duration>,
        show: Option<&dyn Fn(&str)>,
    ) -> Result<Option<Ending>> {
        while self.ending.is_none() {
            let left = limit.map_or(TICK, |limit| limit.saturating_sub(self.started.elapsed()));
            self.ending = match self.ended.recv_timeout(left.min(TICK)) {
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    return Err(self.failure("cannot wait for a command, as SIGCHLD is ignored"));
                }
                received => received.ok(),
            };
            signals.check()?;
            if left.is_zero() {
                break;
            }
            if let Some(show) = show {
                show(&self.tail(1));
            }
        }
        Ok(self.ending)
    }

    /// Waits for the command to succeed. `what` is the subject of the error.
    pub fn finish(
        &mut self,
        what: &str,
        signals: &Signals,
        show: Option<&dyn Fn(&str)>,
    ) -> Result<Ending> {
        let ending = self.wait(signals, None, show)?.context("the command did not end")?;
        if !ending.status.success() {
            return Err(self.failure(&format!("{what} failed ({})", ending.status)));
        }
        Ok(ending)
    }

    fn tail(&self, count: usize) -> String {
        let mut end = vec![0; 8192];
        let read = File::open(&self.log).and_then(|log| {
            let start = log.metadata()?.len().saturating_sub(end.len() as u64);
            log.read_at(&mut end, start)
        });
        let text = String::from_utf8_lossy(&end[..read.unwrap_or(0)]);
        let lines: Vec<&str> = text.trim_end().lines().collect();
        lines[lines.len().saturating_sub(count)..].join("\n")
    }

    /// An error that shows the command and the end of its log.
    pub fn failure(&self, cause: &str) -> anyhow::Error {
        let (tail, log) = (self.tail(LINES_SHOWN), self.log.display());
        anyhow!("{cause}: {}\n{tail}\nthe whole output is in {log}", self.text)
    }

    /// The footprint of a traced command so far.
    pub(crate) fn footprint(&self) -> Footprint {
        self.footprint.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the command, or a process that it left in the background, is still running.
    pub fn is_alive(&self) -> bool {
        self.group.is_some_and(ProcessGroup::is_alive)
    }

    /// Terminates the command's process group, first with SIGTERM and then with SIGKILL.
    pub fn stop(&mut self) {
        if let Some(group) = self.group.take() {
            group.stop();
        }
    }

    /// Leaves the command's background processes running, such as a build's compiler cache server.
    pub fn detach(mut self) {
        self.group = None;
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}
