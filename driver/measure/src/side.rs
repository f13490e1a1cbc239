//! One side of a comparison (the baseline or a candidate), and how to run it once.

use crate::footprint::Footprint;
use crate::instructions::Counter;
use crate::job::{Job, Line, SHELL};
use crate::metric::{Cost, Metric};
use crate::placed::{self, Placed};
use crate::server::Server;
use crate::signals::Signals;
use crate::task::Task;
use anyhow::{Context, Result, ensure};
use md5::{Digest, Md5};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

/// The size limit of each output stream that is searched for a score.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

pub struct Side<'a> {
    /// Its name in messages, such as "the baseline build".
    pub name: String,
    pub task: Task,
    pub files: Vec<Placed>,
    /// Sets the environment of each of its commands.
    pub prepare: Box<dyn Fn(&mut Command) + 'a>,
    /// The common prefix of the paths of its log files.
    pub logs: PathBuf,
}

/// The result of one run.
#[derive(Clone)]
pub(crate) struct Sample {
    pub figure: f64,
    /// CPU time if that is the metric, and otherwise wall-clock time.
    pub seconds: f64,
    /// A digest of standard output.
    pub output: [u8; 16],
}

impl Side<'_> {
    /// A side that has no files to place, and runs in our own environment.
    pub fn new(name: &str, task: Task, logs: PathBuf) -> Self {
        Self { name: name.to_owned(), task, files: Vec::new(), prepare: Box::new(|_| {}), logs }
    }

    /// Where the standard output of its last run is.
    pub fn output_file(&self) -> PathBuf {
        self.log("-output")
    }

    fn log(&self, suffix: &str) -> PathBuf {
        let mut path = self.logs.clone().into_os_string();
        path.push(format!("{suffix}.log"));
        path.into()
    }

    fn new_log(&self, suffix: &str) -> Result<File> {
        let path = self.log(suffix);
        // Remove the file instead of truncating it. ext4 flushes a truncated file when it is
        // closed, and that would be included in the timing.
        let _ = fs::remove_file(&path);
        File::create(&path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn line(&self, text: &str, log: &str, counter: Option<&Counter>) -> Result<Line> {
        let shell = counter.map_or_else(|| Command::new(SHELL), Counter::shell);
        self.new_log(log)?;
        let mut line = Line::with_shell(shell, text, &self.log(log))?;
        (self.prepare)(&mut line.command);
        Ok(line)
    }

    fn main_line(&self, counter: Option<&Counter>) -> Result<Line> {
        let mut line = self.line(&self.task.command, "", counter)?;
        line.command.stdout(self.new_log("-output")?);
        Ok(line)
    }

    /// The command for a concurrent run, which sees `files` through private bind mounts.
    pub(crate) fn private_line(&self, files: &[Placed]) -> Result<Line> {
        let mut line = self.main_line(None)?;
        placed::bind(&mut line.command, files)?;
        Ok(line)
    }

    /// Runs this side alone, after putting its files in place.
    pub(crate) fn run(
        &self,
        metric: &Metric,
        is_traced: bool,
        signals: &Signals,
    ) -> Result<(Sample, Footprint)> {
        self.files.iter().try_for_each(Placed::put_in_place)?;
        let counts = *metric == Metric::Cost(Cost::Instructions);
        let counter = counts.then(Counter::new).transpose()?;
        let mut server = self.start_server(counter.as_ref(), is_traced, signals)?;
        let server_time = |server: &mut Option<Server>| match server {
            Some(server) if *metric == Metric::Cost(Cost::Cpu) => server.cpu_time(signals),
            _ => Ok(Duration::ZERO),
        };
        let before = server_time(&mut server)?;
        let mut line = self.main_line(counter.as_ref())?;
        line.is_traced = is_traced;
        let mut job = line.start()?;
        job.wait(signals, None, None)?;
        // Check the server first, because its failure would be the cause of the workload's.
        server.iter_mut().try_for_each(|server| server.check(signals))?;
        let ending = job.finish(&self.name, signals, None)?;
        let served = server_time(&mut server)?.saturating_sub(before);
        let has_leftovers = is_traced && job.is_alive();
        job.stop();
        let mut footprint = job.footprint();
        if has_leftovers {
            footprint.note_hazard("leaves a process running");
        }
        if ending.cpu > ending.wall.mul_f64(1.05) {
            footprint.note_timing_mismatch("uses several cores");
        }
        if let Some(mut server) = server {
            footprint.join(server.stop());
            footprint.hazard = Some("has a server".to_owned());
        }
        let time =
            if *metric == Metric::Cost(Cost::Cpu) { ending.cpu + served } else { ending.wall };
        let mut sample = self.sample(&job, metric, time)?;
        if let Some(counter) = counter {
            sample.figure = counter.total()?;
        }
        footprint.output = sample.output;
        Ok((sample, footprint))
    }

    fn start_server(
        &self,
        counter: Option<&Counter>,
        is_traced: bool,
        signals: &Signals,
    ) -> Result<Option<Server>> {
        let Some(text) = &self.task.server else { return Ok(None) };
        let mut line = self.line(text, "-server", counter)?;
        line.is_traced = is_traced;
        let ready = self.task.ready.as_deref().map(|ready| || self.line(ready, "-ready", None));
        let server = Server::start(line, ready, signals)?;
        server.check_no_other_server()?;
        Ok(Some(server))
    }

    /// Builds the sample of a finished `job`. The measured value is `time`, unless the metric reads
    /// it from the output.
    pub(crate) fn sample(&self, job: &Job, metric: &Metric, time: Duration) -> Result<Sample> {
        // A time below the clock's resolution would be zero, which has no logarithm.
        let seconds = time.as_secs_f64().max(1e-6);
        let Some(pattern) = metric.pattern() else {
            let mut digest = Md5::new();
            std::io::copy(&mut File::open(self.output_file())?, &mut digest)?;
            return Ok(Sample { figure: seconds, seconds, output: digest.finalize().into() });
        };
        let read = |path: PathBuf| -> Result<Vec<u8>> {
            ensure!(
                path.metadata()?.len() <= MAX_OUTPUT_BYTES,
                "{} printed over 256 MiB, the limit for finding a figure; filter it with `tail`",
                self.name
            );
            Ok(fs::read(path)?)
        };
        let (stdout, log) = (read(self.output_file())?, read(self.log(""))?);
        // Skip the command at the start of the log, since the pattern may well match it.
        let stderr = log.get(format!("$ {}\n", self.task.command).len()..).unwrap_or_default();
        let figure = pattern.figure(&stdout, stderr).map_err(|error| {
            let failure = job.failure(&format!("{} gave no figure: {error}", self.name));
            anyhow::anyhow!("{failure} and {}", self.output_file().display())
        })?;
        Ok(Sample { figure, seconds, output: Md5::digest(pattern.remove_matches(&stdout)).into() })
    }
}
