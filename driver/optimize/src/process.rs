//! Runs the user's shell lines, each in a process group that can be ended as a whole.

use anyhow::{Context, Result, anyhow};
use pgokit_toolchain::text::last_lines;
use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
/// How long a program gets to end after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);
const LINES_SHOWN: usize = 20;

/// The error of a run that a signal ended.
#[derive(Debug)]
pub struct Interrupted(pub i32);

impl std::fmt::Display for Interrupted {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("interrupted; the next run takes up from the last finished stage")
    }
}

impl std::error::Error for Interrupted {}

pub struct Signals(Arc<AtomicUsize>);

impl Signals {
    pub fn catch() -> Result<Self> {
        let caught = Arc::new(AtomicUsize::new(0));
        let ignored = std::fs::read_to_string("/proc/self/status").ok().and_then(|status| {
            u64::from_str_radix(
                status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(),
                16,
            )
            .ok()
        });
        // Under `nohup`, a hang-up stays ignored.
        let hangup = ignored.is_none_or(|mask| mask & 1 << (SIGHUP - 1) == 0).then_some(SIGHUP);
        for signal in [SIGINT, SIGTERM].into_iter().chain(hangup) {
            signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
        }
        Ok(Self(caught))
    }

    pub fn check(&self) -> Result<()> {
        match self.0.load(Relaxed) {
            0 => Ok(()),
            signal => Err(Interrupted(signal as i32).into()),
        }
    }
}

/// A shell line that has not started yet. Its output goes to a log.
pub struct Line {
    pub command: Command,
    text: String,
    log: PathBuf,
}

impl Line {
    pub fn new(text: &str, log: &Path) -> Result<Self> {
        let mut command = Command::new("/bin/sh");
        let opened = File::options().append(true).open(log).and_then(|mut file| {
            writeln!(file, "$ {text}")?;
            Ok((file.try_clone()?, file))
        });
        let (output, errors) = opened.with_context(|| format!("cannot write {}", log.display()))?;
        command
            .args(["-c", text])
            .stdin(Stdio::null())
            .stdout(output)
            .stderr(errors)
            .process_group(0);
        Ok(Self { command, text: text.to_owned(), log: log.to_owned() })
    }

    pub fn start(mut self) -> Result<Job> {
        let started = Instant::now();
        let mut child = self.command.spawn().context("cannot start /bin/sh")?;
        let (group, (report, ended)) = (Pid::from_child(&child), mpsc::channel());
        std::thread::Builder::new()
            .spawn(move || report.send(child.wait().map(|status| (status, started.elapsed()))))?;
        Ok(Job {
            group: Some(group),
            started,
            ended,
            outcome: None,
            text: self.text,
            log: self.log,
        })
    }
}

/// A running line. Dropping it ends all that it started.
pub struct Job {
    group: Option<Pid>,
    started: Instant,
    ended: mpsc::Receiver<std::io::Result<(ExitStatus, Duration)>>,
    outcome: Option<(ExitStatus, Duration)>,
    text: String,
    log: PathBuf,
}

impl Job {
    /// The line's status and time, or `None` if it still runs `limit` after its start. `show` gets
    /// the log's last line now and then.
    pub fn wait(
        &mut self,
        signals: &Signals,
        limit: Option<Duration>,
        show: Option<&dyn Fn(&str)>,
    ) -> Result<Option<(ExitStatus, Duration)>> {
        while self.outcome.is_none() {
            let left = limit.map_or(TICK, |limit| limit.saturating_sub(self.started.elapsed()));
            self.outcome = self.ended.recv_timeout(left.min(TICK)).ok().transpose()?;
            signals.check()?;
            if left.is_zero() {
                break;
            }
            show.into_iter().for_each(|show| show(&self.tail(1)));
        }
        Ok(self.outcome)
    }

    /// Waits for the line to succeed, and returns its time.
    pub fn finish(
        &mut self,
        what: &str,
        signals: &Signals,
        show: Option<&dyn Fn(&str)>,
    ) -> Result<Duration> {
        match self.wait(signals, None, show)? {
            Some((status, time)) if status.success() => Ok(time),
            outcome => {
                Err(self.failure(&format!("{what} failed ({})", outcome.unwrap_or_default().0)))
            }
        }
    }

    fn tail(&self, lines: usize) -> String {
        let mut end = vec![0; 8192];
        let read = File::open(&self.log).and_then(|log| {
            let start = log.metadata()?.len().saturating_sub(end.len() as u64);
            log.read_at(&mut end, start)
        });
        last_lines(&end[..read.unwrap_or(0)], lines)
    }

    /// An error that shows the line and the end of its log.
    pub fn failure(&self, cause: &str) -> anyhow::Error {
        anyhow!(
            "{cause}: {}\n{}\nthe whole output is in {}",
            self.text,
            self.tail(LINES_SHOWN),
            self.log.display()
        )
    }

    /// Whether the line, or something that it left in the background, still runs.
    pub fn is_alive(&self) -> bool {
        self.group
            .is_some_and(|group| test_kill_process_group(group).is_ok() && !has_only_zombies(group))
    }

    /// Asks all that the line started to end, and then ends it.
    pub fn stop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            let Some(group) = self.group.filter(|_| self.is_alive()) else { break };
            let (_, asked) = (kill_process_group(group, signal), Instant::now());
            while self.is_alive() && asked.elapsed() < GRACE {
                std::thread::sleep(TICK / 10);
            }
        }
        self.group = None;
    }

    /// Lets what the line left in the background run on, as a build's servers should.
    pub fn let_go(mut self) {
        self.group = None;
    }
}

/// In a container without an init process, nobody collects the dead.
fn has_only_zombies(group: Pid) -> bool {
    let Ok(processes) = std::fs::read_dir("/proc") else { return false };
    let group = group.as_raw_nonzero().to_string();
    !processes.flatten().filter_map(|entry| std::fs::read(entry.path().join("stat")).ok()).any(
        |stat| {
            let stat = String::from_utf8_lossy(&stat);
            // The state, the parent and the group follow the name.
            let fields: Vec<&str> =
                stat.rsplit(')').next().unwrap_or_default().split_whitespace().take(3).collect();
            matches!(fields[..], [state, _, own_group] if state != "Z" && own_group == group)
        },
    )
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}
