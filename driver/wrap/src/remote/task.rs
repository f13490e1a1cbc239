//! One call of clang, with all the files that it reads.

use crate::bundle::Bundle;
use anyhow::Result;
use pgokit_plan::Compiler;
use pgokit_protocol::settings::PLUGIN_FILE;
use pgokit_system::files::AnyPath;
use pgokit_system::process::joined;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// The first argument with which distcc starts pgokit on a worker.
pub const WORK_ARGUMENT: &str = "__work";

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub(super) clang: Compiler,
    pub(super) arguments: Vec<AnyPath>,
    pub(super) bundle: Bundle,
}

impl Task {
    /// The worker's own defaults have no say in the result.
    pub fn new(clang: &Compiler) -> Self {
        let mut task = Self { clang: clang.clone(), arguments: Vec::new(), bundle: <_>::default() };
        task.add_plain([joined("--target=", &clang.triple), "-Qunused-arguments".into()]);
        task.add_plain((clang.llvm >= 16).then(|| "--no-default-config".into()));
        task
    }

    pub fn add_plain(&mut self, arguments: impl IntoIterator<Item = OsString>) {
        self.arguments.extend(arguments.into_iter().map(|word| AnyPath(word.into())));
    }

    /// Adds the arguments, and the files that they name. The worker has the plugin already.
    pub fn add_with_files<'a>(&mut self, words: impl IntoIterator<Item = &'a OsStr>) -> Result<()> {
        let arguments = self.bundle.add(words, Path::new("."))?;
        self.bundle.files.remove(&AnyPath(PLUGIN_FILE.into()));
        self.add_plain(arguments);
        Ok(())
    }

    pub fn add_file(&mut self, name: &Path, content: Vec<u8>) {
        self.bundle.files.insert(AnyPath(name.into()), content.into());
    }

    pub fn add_input(&mut self, name: &Path, content: Vec<u8>) {
        self.add_file(name, content);
        self.add_plain([name.into()]);
    }
}
