//! Runs a build's programs through a runner, such as an emulator or a script that reaches a device.

use crate::built::Built;
use crate::config::Config;
use object::{Architecture, Object, ReadCache};
use pgokit_measure::Task;
use pgokit_protocol::target::Processor;
use pgokit_system::text::shell_word;
use std::ffi::OsString;
use std::path::Path;

/// For scripts, within which no program can be found.
pub const VARIABLE: &str = "PGOKIT_RUNNER";
/// The shell's words after which a command begins.
const KEYWORDS: &[&str] =
    &["if", "then", "elif", "else", "while", "until", "do", "{", "!", "exec", "time", "env"];

pub struct Runner {
    /// The start of a shell line. Empty if there is none.
    pub prefix: String,
    /// The file names of what it runs.
    programs: Vec<OsString>,
    /// What the programs are for, if this machine cannot run them by itself.
    foreign: Option<Architecture>,
}

fn architecture(path: &Path) -> Option<Architecture> {
    let file = ReadCache::new(std::fs::File::open(path).ok()?);
    Some(object::File::parse(&file).ok()?.architecture())
}

fn is_foreign(architecture: &Architecture) -> bool {
    let native: &[_] = match Processor::HOST {
        Processor::X86_64 => &[Architecture::X86_64, Architecture::I386],
        Processor::Aarch64 => &[Architecture::Aarch64],
    };
    !native.contains(architecture)
}

impl Runner {
    /// The settings' own, or for a cross build Cargo's.
    pub fn of(config: &Config, built: &Built) -> Self {
        let all = built.products.iter().filter_map(|(path, _)| Some((path, architecture(path)?)));
        let (foreign, native): (Vec<_>, Vec<_>) = all.partition(|(_, it)| is_foreign(it));
        // A cross build's native programs are its tools.
        let subjects = if foreign.is_empty() { &native } else { &foreign };
        let programs =
            subjects.iter().filter_map(|(path, _)| path.file_name()).map(OsString::from).collect();
        let foreign = foreign.first().map(|(_, architecture)| *architecture);
        let of_cargo = || {
            let processor = match foreign.filter(|_| built.ran_cargo)? {
                Architecture::Aarch64 => Processor::Aarch64,
                Architecture::X86_64 => Processor::X86_64,
                _ => return None,
            };
            let build = shlex::split(config.build.as_deref()?)?;
            let words = pgokit_toolchain::cargo_runner(
                &Vec::from_iter(build.into_iter().map(OsString::from)),
                processor,
            )?;
            Some(Vec::from_iter(words.iter().map(shell_word)).join(" "))
        };
        Self {
            prefix: config.runner.clone().or_else(of_cargo).unwrap_or_default(),
            programs,
            foreign,
        }
    }

    /// `line`, with the runner before each command that is one of the programs.
    pub fn apply(&self, line: &str) -> String {
        let mut line = line.to_owned();
        if !self.prefix.is_empty() {
            for start in commands(&line, |program| {
                program.file_name().is_some_and(|name| self.programs.iter().any(|it| it == name))
            })
            .into_iter()
            .rev()
            {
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

    /// Adds the likely mend to the failure of a command.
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

/// Where those commands of a shell line start whose program is wanted.
fn commands(line: &str, is_wanted: impl Fn(&Path) -> bool) -> Vec<usize> {
    let (mut starts, mut is_first) = (Vec::new(), true);
    for (start, word) in words(line) {
        let is_assignment = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let program = word.split(['<', '>']).next().unwrap_or(word).replace(['"', '\'', '\\'], "");
        if is_first && !is_assignment && is_wanted(Path::new(&program)) {
            starts.push(start);
        }
        let is_redirection = word == "&" && line[..start].ends_with(['>', '<']);
        is_first = word.len() == 1 && SEPARATORS.contains(word) && !is_redirection
            || is_first && (is_assignment || KEYWORDS.contains(&word));
    }
    starts
}

const SEPARATORS: &str = ";&|()`\n";

/// The words and the separators of a shell line, each with its place. Quotes stay in their words.
fn words(line: &str) -> Vec<(usize, &str)> {
    let (mut words, mut start, mut quote, mut is_escaped) = (Vec::new(), 0, None, false);
    for (index, character) in line.char_indices() {
        match (character, quote) {
            _ if is_escaped => is_escaped = false,
            ('\\', None | Some('"')) => is_escaped = true,
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(open)) => quote = quote.filter(|_| character != open),
            _ if SEPARATORS.contains(character) || " \t".contains(character) => {
                words.extend([(start, &line[start..index]), (index, &line[index..=index])]);
                start = index + 1;
            }
            _ => {}
        }
    }
    words.push((start, &line[start..]));
    words.retain(|(_, word)| !["", " ", "\t"].contains(word));
    words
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
