//! Compiles one source to one object in the quickest way: from the cache, on a worker, or here.

use crate::compiled::Compiled;
use crate::config::StageConfig;
use crate::object_cache;
use crate::remote::{Distcc, Task};
use anyhow::Result;
use pgokit_cmdline::{ClangCall, unit_flags};
use pgokit_plan::Compiler;
use pgokit_system::files;
use pgokit_system::process::{self, joined};
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Output};

pub struct Unit {
    pub clang: Compiler,
    pub call: ClangCall,
    /// The build's own arguments, and those that the stage adds.
    pub arguments: Vec<OsString>,
    pub added: Vec<OsString>,
    pub distcc: Option<Distcc>,
}

impl Unit {
    /// `command` compiles it on this machine. If that fails, the result is what it printed.
    pub fn compile(&self, command: &mut Command, config: &StageConfig) -> Result<Option<Output>> {
        let object = self.call.outputs().remove(0);
        let entry = config.objects.as_ref().and_then(|folder| {
            Some(folder.join(object_cache::key(self.preprocessor(), &self.clang, config)?))
        });
        if let Some(compiled) =
            entry.as_deref().and_then(|it| object_cache::load(it, &config.stage))
        {
            pgokit_protocol::log::line(|| format!("{} comes from the cache", object.display()));
            files::write(&object, &compiled.object)?;
            return compiled.report(config).map(|()| None);
        }
        let remote = self.distcc.as_ref().and_then(|distcc| self.on_worker(distcc, config));
        let compiled = if let Some(Ok(compiled)) = remote {
            files::write(&object, &compiled.object)?;
            compiled
        } else {
            let compiled = match Compiled::by(command, &object)? {
                Ok(compiled) => compiled,
                Err(output) => return Ok(Some(output)),
            };
            // The source is not at fault, so the user should know why the workers were idle.
            if let Some(Err(cause)) = remote {
                Distcc::log_failure(config, &cause)?;
            }
            compiled
        };
        entry.iter().try_for_each(|entry| object_cache::store(entry, &compiled, &config.stage))?;
        compiled.report(config).map(|()| None)
    }

    fn preprocessor(&self) -> Command {
        let mut command = Command::new(&*self.clang.path);
        command.args(&self.arguments).args(&self.added);
        command.args(unit_flags::for_preprocessing(&self.call));
        command
    }

    /// `None` if it is not one for a worker.
    fn on_worker(&self, distcc: &Distcc, config: &StageConfig) -> Option<Result<Compiled>> {
        let own = unit_flags::for_worker(&self.call)?;
        let preprocessed = process::run(&mut self.preprocessor()).ok()?;
        let here = joined("-ffile-compilation-dir=", std::env::current_dir().ok()?);
        let compile = || {
            let mut task = Task::new(&self.clang);
            task.add_plain([here].into_iter().chain(own));
            task.add_with_files(self.added.iter().map(OsString::as_os_str))?;
            let name = if self.call.reads_cxx { "source.ii" } else { "source.i" };
            task.add_input(Path::new(name), preprocessed.stdout);
            let mut compiled = distcc.run(task, config)?;
            compiled.diagnostics.splice(..0, preprocessed.stderr);
            Ok(compiled)
        };
        Some(compile())
    }
}
