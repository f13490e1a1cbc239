//! Hands tasks to distcc, which chooses a worker for each.

use super::task::{Task, WORK_ARGUMENT};
use crate::compiled::Compiled;
use crate::config::StageConfig;
use anyhow::{Context, Result, anyhow, bail};
use pgokit_cmdline::Role;
use pgokit_intercept::PROGRAM_FILE;
use pgokit_protocol::build_log::Event;
use pgokit_system::files::{self, AnyPath};
use pgokit_system::process;
use pgokit_toolchain::{Cache, compiler};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;

/// In the build's folder: the distcc that its compiles use, and the name under which the workers
/// have pgokit, which is null if they do not.
const DISTCC_FILE: &str = "distcc.json";
const WORKER_FILE: &str = "worker.json";
const NO_WORKER: &str =
    "no worker could run pgokit; install it on each, and list it in /usr/lib/distcc";

#[derive(Clone, Serialize, Deserialize)]
pub struct Distcc {
    program: AnyPath,
    /// The [`Cache::identity`] that the workers must have.
    identity: String,
}

impl Distcc {
    /// The distcc that a call of this launcher or compiler would go through: the program itself, the
    /// target of a masquerade link, or ccache's prefix.
    pub fn behind(program: &Path, cache: &Cache) -> Option<Self> {
        let prefix = || files::which(std::env::var_os("CCACHE_PREFIX")?);
        let real = program.canonicalize().ok()?;
        let real = if real.ends_with("ccache") { prefix()? } else { real };
        let is_distcc = real.ends_with("distcc") && Role::of(program).is_some();
        is_distcc.then(|| Self { program: AnyPath(real), identity: cache.identity() })
    }

    /// The compiler that a masquerade link stands for, which is the next of its name on `PATH`.
    pub fn unmasked(compiler: PathBuf) -> PathBuf {
        let is_link = |path: &Path| {
            path.canonicalize().is_ok_and(|real| Role::of(&real) == Some(Role::Launcher))
        };
        let mut others =
            files::search_path().into_iter().map(|it| it.join(files::file_name(&compiler)));
        let real =
            is_link(&compiler).then(|| others.find(|it| files::is_executable(it) && !is_link(it)));
        real.flatten().unwrap_or(compiler)
    }

    /// Has the build's links use the workers too.
    pub fn record(&self, config: &StageConfig) -> Result<()> {
        files::write_once(&config.folder.join(DISTCC_FILE), &serde_json::to_vec(self)?)
    }

    pub fn of_build(config: &StageConfig) -> Option<Self> {
        files::load_json(&config.folder.join(DISTCC_FILE))
    }

    /// How many tasks the workers can run at once.
    pub fn slots(&self) -> usize {
        let printed = process::run(Command::new(&*self.program).arg("-j"));
        printed
            .ok()
            .and_then(|it| String::from_utf8_lossy(&it.stdout).trim().parse().ok())
            .unwrap_or(1)
    }

    pub fn log_failure(config: &StageConfig, cause: &anyhow::Error) -> Result<()> {
        config
            .log(&Event::Remark(format!("compiling here and not through distcc, since {cause:#}")))
    }

    /// Runs a ThinLTO backend. `inputs` start at the folder of the backends, and the first is the module.
    pub fn run_backend(
        &self,
        command: &Command,
        inputs: &[PathBuf],
        cache: &Cache,
        config: &StageConfig,
    ) -> Result<Vec<u8>> {
        let clang = compiler::identify_cached(command.get_program(), cache, &config.folder)?;
        let mut task = Task::new(&clang);
        task.add_with_files(command.get_args())?;
        task.add_plain(inputs.first().map(|module| module.into()));
        for input in inputs {
            task.add_file(input, files::read(&config.backends.join(input))?);
        }
        Ok(self.run(task, config)?.object)
    }

    pub fn run(&self, task: Task, config: &StageConfig) -> Result<Compiled> {
        let scratch = files::temp_dir()?;
        let [request, answer] = ["task.i", "answer.o"].map(|name| scratch.path().join(name));
        files::write(&request, &postcard::to_stdvec(&(&self.identity, task))?)?;
        let send = |worker: &Path, is_known: bool| {
            let mut command = Command::new(&*self.program);
            command.arg(worker).args([WORK_ARGUMENT, "-c"]).arg(&request).arg("-o").arg(&answer);
            command.env("DISTCC_FALLBACK", "0").env("DISTCC_SKIP_LOCAL_RETRY", "1");
            // A wrong guess at the name must not put the worker on distcc's list of broken ones.
            command.envs((!is_known).then_some(("DISTCC_BACKOFF_PERIOD", "0")));
            process::run(&mut command).is_ok()
        };
        let file = config.folder.join(WORKER_FILE);
        match files::load_json::<Option<AnyPath>>(&file) {
            Some(Some(worker)) if send(&worker, true) => {}
            Some(Some(_)) => bail!("a worker did not answer, or lacks pgokit"),
            Some(None) => bail!(NO_WORKER),
            None => {
                let names = [PROGRAM_FILE.into(), std::env::current_exe()?];
                let worker = names.into_iter().find(|name| send(name, false)).map(AnyPath);
                files::store_json(&file, &worker)?;
                worker.context(NO_WORKER)?;
            }
        }
        let answer: Result<Compiled, String> = postcard::from_bytes(&files::read(&answer)?)?;
        answer.map_err(|cause| anyhow!(cause))
    }
}
