//! Runs commands in an environment that does not depend on who started the tests.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use crate::{missing, shared_folder};

/// Beginnings of the names of variables that would change a build or a profile.
const CLEARED_PREFIXES: &[&str] = &[
    "CARGO_BIN_",
    "CARGO_BUILD_",
    "CARGO_ENCODED_",
    "CARGO_INCREMENTAL",
    "CARGO_MAKEFLAGS",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "CARGO_PROFILE_",
    "CARGO_TARGET_",
    "CARGO_TERM_",
    "LLVM_PROFILE_",
    "PGOKIT_",
    "RUSTC",
    "RUSTFLAGS",
    "RUST_BACKTRACE",
];
const CLEARED: &[&str] =
    &["CARGO", "CC", "CFLAGS", "CPPFLAGS", "CXX", "CXXFLAGS", "LDFLAGS", "MAKEFLAGS", "OUT_DIR"];

/// A command that has not run yet.
#[derive(Clone)]
#[must_use]
pub struct Cmd {
    words: Vec<OsString>,
    variables: Vec<(OsString, Option<OsString>)>,
    dir: Option<PathBuf>,
    stdin: Option<Vec<u8>>,
}

impl Cmd {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self { words: vec![program.as_ref().into()], variables: vec![], dir: None, stdin: None }
    }

    /// A line for `sh -c`.
    pub fn sh(line: &str) -> Self {
        Self::new("sh").args(["-c", line])
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.words.push(argument.as_ref().into());
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    /// Adds arguments that are separated by spaces. There is no quoting.
    pub fn words(self, arguments: &str) -> Self {
        self.args(arguments.split_whitespace())
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    pub fn env_remove(mut self, name: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), None));
        self
    }

    pub fn dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.dir = Some(folder.as_ref().into());
        self
    }

    pub fn stdin(mut self, input: impl AsRef<[u8]>) -> Self {
        self.stdin = Some(input.as_ref().into());
        self
    }

    /// Appends `inner` as arguments, and takes over its folder, variables and input.
    pub fn wrap(mut self, inner: Cmd) -> Self {
        self.words.extend(inner.words);
        self.variables.extend(inner.variables);
        Self { dir: inner.dir.or(self.dir), stdin: inner.stdin.or(self.stdin), ..self }
    }

    /// Runs the command, which must succeed.
    #[track_caller]
    pub fn run(&self) -> Output {
        let output = self.output();
        assert!(output.status.success(), "a command failed\n{output}");
        output
    }

    /// Runs the command, which must exit with an error: no success, signal or panic.
    #[track_caller]
    pub fn fails(&self) -> Output {
        let output = self.output();
        let refused = output.status.code().is_some_and(|code| code != 0);
        assert!(refused && !output.stderr.contains("panicked at"), "expected an error\n{output}");
        output
    }

    /// Runs the command, however it ends.
    #[track_caller]
    pub fn output(&self) -> Output {
        let output = self.spawn().wait_with_output().expect("a child can be waited for");
        Output {
            command: self.to_string(),
            status: output.status,
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
            stdout_bytes: output.stdout,
        }
    }

    /// Starts the command with its output in pipes.
    #[track_caller]
    pub fn spawn(&self) -> Child {
        self.start(self.to_command().stdout(Stdio::piped()).stderr(Stdio::piped()))
    }

    /// Starts `command`, an adjusted result of [`Self::to_command`].
    #[track_caller]
    pub fn start(&self, command: &mut Command) -> Child {
        match command.spawn() {
            Ok(child) => child,
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && self.dir.as_deref().is_none_or(Path::is_dir) =>
            {
                let program = self.words[0].to_string_lossy();
                panic!("{program} is missing: {}", missing::how_to_install(&program))
            }
            Err(error) => panic!("cannot start `{self}`: {error}"),
        }
    }

    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        for (name, _) in env::vars_os().filter(|(name, _)| is_cleared(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command.env("PGOKIT_CACHE_DIR", shared_folder("cache"));
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command.stdin(self.stdin.as_deref().map_or_else(Stdio::null, input_from));
        command
    }
}

fn is_cleared(name: &str) -> bool {
    CLEARED.contains(&name) || CLEARED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// A file and not a pipe, so that a large input cannot block.
fn input_from(bytes: &[u8]) -> Stdio {
    let mut file = tempfile::tempfile().expect("the temporary folder is writable");
    file.write_all(bytes).and_then(|()| file.rewind()).expect("the input can be stored");
    file.into()
}

impl fmt::Display for Cmd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(dir) = &self.dir {
            write!(f, "cd {} && ", shell_quoted(dir))?;
        }
        for (name, value) in &self.variables {
            if let Some(value) = value {
                write!(f, "{}={} ", name.display(), shell_quoted(value))?;
            }
        }
        f.write_str(&self.words.iter().map(shell_quoted).collect::<Vec<_>>().join(" "))
    }
}

/// `word` as a shell line has to spell it.
pub fn shell_quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.into_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// What a command printed, and how it ended. Displays as all of that.
pub struct Output {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub stdout_bytes: Vec<u8>,
}

impl Output {
    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "{text:?} is not in stdout\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in stderr\n{self}");
        self
    }

    #[track_caller]
    pub fn stderr_lacks(self, text: &str) -> Self {
        assert!(!self.stderr.contains(text), "{text:?} is in stderr\n{self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON: {error}\n{self}"),
        }
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_BYTES: usize = 8000;
        writeln!(f, "$ {}\n{}", self.command, self.status)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            let start = text.ceil_char_boundary(text.len().saturating_sub(SHOWN_BYTES));
            let cut = if start > 0 { ", its end" } else { "" };
            writeln!(f, "--- {name}{cut}\n{}", &text[start..])?;
        }
        Ok(())
    }
}
