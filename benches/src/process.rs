//! What one run of a command costs. Raw profiles are thrown away, unless the command itself sets
//! `LLVM_PROFILE_FILE`.

use std::fs::{self, File};
use std::process::Child;
use std::time::Instant;
use std::{io, mem};

use pgokit_testkit::Cmd;
use tempfile::TempDir;

use crate::cores::own_core;

#[derive(Clone, Debug)]
pub struct Usage {
    /// User and system time, of child processes too.
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    /// The most resident memory that any one of its processes had.
    pub peak_bytes: u64,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command, which must succeed, on any core.
pub fn usage(command: &Cmd) -> Usage {
    // Linux counts the memory of the process that starts a program towards that program's peak,
    // so a small one has to start it.
    let files = temporary_folder();
    let report = files.path().join("peak");
    let time = Cmd::new("time").args(["--format=%M", "--output"]).arg(&report);
    let started = Instant::now();
    let Finished { cpu_seconds, stdout, stderr } = Running::start(time, command).wait();
    let wall_seconds = started.elapsed().as_secs_f64();
    let report = fs::read_to_string(report).expect("time wrote its report");
    let kibibytes: u64 = report.trim().parse().expect("time reports a number");
    Usage { cpu_seconds, wall_seconds, peak_bytes: kibibytes * 1024, stdout, stderr }
}

/// The instructions that the command's own process executes, as cachegrind counts them.
pub fn instructions(command: &Cmd) -> u64 {
    let files = temporary_folder();
    let report = files.path().join("counts");
    let valgrind = Cmd::new("valgrind")
        .words("--tool=cachegrind --cache-sim=no")
        .arg(format!("--cachegrind-out-file={}", report.display()));
    Running::start(valgrind, command).wait();
    let report = fs::read_to_string(report).expect("cachegrind wrote its report");
    let summary = report.lines().find_map(|line| line.strip_prefix("summary:"));
    summary.and_then(|count| count.trim().parse().ok()).expect("the report has a summary")
}

/// Starts all commands at once on one core. The scheduler switches between them every few
/// milliseconds, so whatever slows the machine slows them alike.
pub(crate) fn run_together(commands: &[Cmd]) -> Vec<Finished> {
    let pin = Cmd::new("taskset").arg("--cpu-list").arg(own_core().to_string());
    let running: Vec<_> = commands.iter().map(|each| Running::start(pin.clone(), each)).collect();
    running.into_iter().map(Running::wait).collect()
}

pub(crate) struct Finished {
    pub cpu_seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

struct Running {
    child: Child,
    command: String,
    files: TempDir,
}

impl Running {
    fn start(wrapper: Cmd, command: &Cmd) -> Self {
        let files = temporary_folder();
        let raw = files.path().join("%m.profraw");
        let wrapped = wrapper.env("LLVM_PROFILE_FILE", raw).wrap(command.clone());
        let create = |name| File::create(files.path().join(name)).expect("the folder is writable");
        let child =
            wrapped.start(wrapped.to_command().stdout(create("stdout")).stderr(create("stderr")));
        Self { child, command: command.to_string(), files }
    }

    fn wait(self) -> Finished {
        let (status, used) = wait_for(&self.child);
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| {
            let bytes = fs::read(self.files.path().join(name)).expect("the file was created");
            String::from_utf8_lossy(&bytes).into_owned()
        });
        assert!(status == 0, "`{}` failed (wait status {status})\n{stdout}{stderr}", self.command);
        let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
        Finished { cpu_seconds: seconds(used.ru_utime) + seconds(used.ru_stime), stdout, stderr }
    }
}

fn wait_for(child: &Child) -> (i32, libc::rusage) {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, for which zero is valid.
    let mut used: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, 0, &mut used) } < 0 {
        let error = io::Error::last_os_error();
        assert!(error.kind() == io::ErrorKind::Interrupted, "cannot wait for a child: {error}");
    }
    (status, used)
}

pub(crate) fn temporary_folder() -> TempDir {
    TempDir::with_prefix("pgokit-bench-").expect("the temporary folder is writable")
}
