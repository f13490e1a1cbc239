//! Runs a build's programs through a runner, such as an emulator or a script that reaches a device.

use crate::built::Built;
use crate::config::Config;
use crate::{code, shell};
use object::{Architecture, Object};
use pgokit_measure::Task;
use pgokit_objfile::Arch;
use pgokit_system::text::shell_word;
use std::ffi::OsString;
use std::path::Path;

/// Passes the runner to scripts, since we cannot insert it before the programs that they start.
pub const VARIABLE: &str = "PGOKIT_RUNNER";

pub struct Runner {
    /// The start of a shell line. Empty if there is none.
    pub prefix: String,
    /// The file names of what it runs.
    programs: Vec<OsString>,
    /// The programs' architecture, if this machine cannot run it natively.
    foreign: Option<Architecture>,
}

fn is_foreign(architecture: &Architecture) -> bool {
    let native: &[_] = match Arch::HOST {
        Arch::X86_64 => &[Architecture::X86_64, Architecture::I386],
        Arch::Aarch64 => &[Architecture::Aarch64],
    };
    !native.contains(architecture)
}

impl Runner {
    /// Uses the `runner` setting, or else Cargo's runner for a cross build.
    pub fn of(config: &Config, built: &Built) -> Self {
        let architecture = |path: &Path| code::with_elf(path, |elf| elf.architecture());
        let all = built.products.iter().filter_map(|(path, _)| Some((path, architecture(path)?)));
        let (foreign, native): (Vec<_>, Vec<_>) = all.partition(|(_, it)| is_foreign(it));
        // In a cross build, the native programs are only build tools.
        let subjects = if foreign.is_empty() { &native } else { &foreign };
        let programs =
            subjects.iter().filter_map(|(path, _)| path.file_name()).map(OsString::from).collect();
        let foreign = foreign.first().map(|(_, architecture)| *architecture);
        let of_cargo = || {
            let arch = match foreign? {
                Architecture::Aarch64 if built.tracks_stage => Arch::Aarch64,
                Architecture::X86_64 if built.tracks_stage => Arch::X86_64,
                _ => return None,
            };
            let build = shlex::split(config.build.as_deref()?)?;
            let arguments = Vec::from_iter(build.into_iter().map(OsString::from));
            let words = pgokit_wrap::cargo_runner(&arguments, arch)?;
            Some(Vec::from_iter(words.iter().map(shell_word)).join(" "))
        };
        let prefix = config.runner.clone().or_else(of_cargo).unwrap_or_default();
        Self { prefix, programs, foreign }
    }

    /// `line`, with the runner before each command that is one of the programs.
    pub fn apply(&self, line: &str) -> String {
        let mut line = line.to_owned();
        for (start, program) in shell::programs(&line).into_iter().rev() {
            let is_ours = self.programs.iter().any(|name| program.file_name() == Some(name));
            if is_ours && !self.prefix.is_empty() {
                line.insert_str(start, &format!("{} ", self.prefix));
            }
        }
        line
    }

    pub fn apply_to_task(&self, task: &Task) -> Task {
        let [server, ready] =
            [&task.server, &task.ready].map(|line| line.as_deref().map(|line| self.apply(line)));
        Task { command: self.apply(&task.command), server, ready }
    }

    /// Adds the likely fix to the failure of a command.
    pub fn explain(&self, failure: anyhow::Error) -> anyhow::Error {
        let Some(architecture) = self.foreign else { return failure };
        failure.context(match self.prefix.is_empty() {
            true => format!(
                "the build is for {architecture:?}, and needs a runner here unless the kernel has one; \
                 pass one as in --runner 'qemu-aarch64 -L /usr/aarch64-linux-gnu'"
            ),
            false => format!("the build is for {architecture:?}, so a script must start its programs with ${VARIABLE}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runner_goes_before_programs_that_are_run_and_nowhere_else() {
        let runner = Runner { prefix: "R".into(), programs: vec!["app".into()], foreign: None };
        for expected in [
            "R ./app a && R \"$PGOKIT_OUT\"/app ./app|R bin/app>out",
            "for f in app b; do N=1 R './app' $f; done",
            "echo 'a; ./app' \"b | app\" \\; app 2>& app",
            "X=./app qemu ./app; (cd out; exec R ./app)",
        ] {
            assert_eq!(runner.apply(&expected.replace("R ", "")), expected);
        }
    }
}
