//! What one run of a command costs. Raw profiles are thrown away, unless the command itself sets
//! `LLVM_PROFILE_FILE`.

use std::fs::{self, File};

use pgokit_measure::{Job, Line, Signals, start_together};
use pgokit_testkit::Cmd;
use tempfile::TempDir;

use crate::cores::own_core;

const PROFILE_VARIABLE: &str = "LLVM_PROFILE_FILE";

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
    let Finished { cpu_seconds, wall_seconds, stdout, stderr } = run(&time.wrap(command.clone()));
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
    run(&valgrind.wrap(command.clone()));
    let report = fs::read_to_string(report).expect("cachegrind wrote its report");
    let summary = report.lines().find_map(|line| line.strip_prefix("summary:"));
    summary.and_then(|count| count.trim().parse().ok()).expect("the report has a summary")
}

/// Runs all commands side by side on one core, as `pgokit compare` does.
pub(crate) fn run_together(commands: &[Cmd]) -> Vec<Finished> {
    let folders = Vec::from_iter(commands.iter().map(|_| temporary_folder()));
    let lines =
        Vec::from_iter(commands.iter().zip(&folders).map(|(each, files)| line(each, files)));
    let jobs = start_together(lines, own_core()).expect("the programs are there");
    jobs.into_iter().zip(&folders).map(|(job, files)| finish(job, files)).collect()
}

fn run(command: &Cmd) -> Finished {
    let files = temporary_folder();
    let job = line(command, &files).start().expect("benches/run has installed the tools");
    finish(job, &files)
}

pub(crate) struct Finished {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub stdout: String,
    pub stderr: String,
}

fn line(command: &Cmd, files: &TempDir) -> Line {
    let mut process = command.to_command();
    if !process.get_envs().any(|(name, value)| name == PROFILE_VARIABLE && value.is_some()) {
        process.env(PROFILE_VARIABLE, files.path().join("%m.profraw"));
    }
    let create = |name| File::create(files.path().join(name)).expect("the folder is writable");
    process.stdout(create("stdout")).stderr(create("stderr"));
    Line::of(process, &files.path().join("stderr"))
}

fn finish(mut job: Job, files: &TempDir) -> Finished {
    let ending = job.finish("a command", &Signals::default(), None);
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| {
        let bytes = fs::read(files.path().join(name)).expect("the file was created");
        String::from_utf8_lossy(&bytes).into_owned()
    });
    let ending = ending.unwrap_or_else(|error| panic!("{error}\n{stdout}"));
    let (cpu_seconds, wall_seconds) = (ending.cpu.as_secs_f64(), ending.wall.as_secs_f64());
    Finished { cpu_seconds, wall_seconds, stdout, stderr }
}

pub(crate) fn temporary_folder() -> TempDir {
    TempDir::with_prefix("pgokit-bench-").expect("the temporary folder is writable")
}
