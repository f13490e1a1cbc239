//! Reads other profilers' recordings of the programs that the user names.

use crate::convert::{Converted, convert};
use crate::program::Program;
use crate::recording::Recording;
use crate::{perf_data, pprof};
use pgokit_profdata::detect::recording_format;
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::path::PathBuf;

/// Whether the file starts like `perf.data` or a pprof file.
pub fn is_recording(file: &[u8]) -> bool {
    recording_format(file).is_some()
}

pub struct Importer<'a> {
    pub programs: &'a [PathBuf],
    /// More folders in which to find debug files by build ID.
    pub debug_folders: &'a [PathBuf],
}

impl Importer<'_> {
    pub fn import(&self, source: &Source) -> Result<Converted> {
        if self.programs.is_empty() {
            let cause = "a recording has only addresses, and needs the program that ran";
            return Err(Error::new(ErrorKind::NoInput, cause)
                .fix("name it, and each of its libraries, with --program"));
        }
        let mut recording = Recording::default();
        for path in self.programs {
            recording.add_program(Program::open(path, path)?);
        }
        let (recording, files) = match recording_format(source.bytes()) {
            Some("perf") => perf_data::read(source, recording)?,
            _ => pprof::read(source.bytes(), recording)?,
        };
        files.check(&recording)?;
        let converted = convert(&recording, self.debug_folders)?;
        let other_build = converted.warnings.iter().find(|it| it.kind() == ErrorKind::Incompatible);
        other_build.cloned().map_or(Ok(converted), Err)
    }
}
