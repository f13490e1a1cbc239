//! What all stages of one run share.

use crate::config::Config;
use crate::folder::WorkFolder;
use crate::resume::Journal;
use anyhow::Result;
use pgokit_measure::{Method, Observer, Signals, Task};
use pgokit_toolchain::{Kit, Mode, Stage, Toolchain};

pub struct Run<'a> {
    pub kit: &'a Kit,
    pub config: &'a Config,
    pub observer: &'a dyn Observer,
    pub toolchain: Toolchain,
    pub folder: WorkFolder,
    pub journal: Journal,
    pub signals: Signals,
    pub method: Method,
    /// What is measured, with the server that it has turned out to need.
    pub task: Task,
    /// The name of the build that the project's own folders hold.
    pub in_place: Option<String>,
}

impl Run<'_> {
    pub fn stage(&self, mode: &Mode) -> Result<Stage> {
        Stage::prepare(self.kit, mode, self.toolchain.passes)
    }
}
