//! Converts all programs of a recording, and says which samples could not be used.

use super::attribute::Attribution;
use super::calls::Calls;
use super::sampled::SampledProgram;
use crate::program::Program;
use crate::recording::Recording;
use pgokit_profdata::{Error, ErrorKind, Result};
use pgokit_sample_profile::{
    BinaryOptions, Encoding, Names, ProfileBuilder, SampleProfile, SampleWriter,
};
use std::path::PathBuf;

/// A program gets a warning if its samples that cannot be used are this share of all.
const NOTABLE_SHARE: f64 = 0.05;
/// Only the ratios of counts matter to a compiler. This gives them about their true size.
const EXECUTIONS_PER_NANOSECOND: f64 = 10.0;
/// With fewer samples, even the hottest branches are uncertain.
const FEW_SAMPLES: f64 = 2000.0;
const ADD_LINE_TABLES: &str = "build it with `-g -fdebug-info-for-profiling`, or with `debug = 1` in \
    Cargo, and do not strip it, or name the folder of its debug file with --debug-file-directory";

pub struct Converted {
    /// A sample profile in LLVM's extensible format.
    pub file: Vec<u8>,
    pub samples: u64,
    /// How many of the samples lie in code with line tables.
    pub usable_samples: u64,
    /// One of the kind `Incompatible` says that a program is another build than the one that ran.
    pub warnings: Vec<Error>,
}

/// How the time of all programs divides, in nanoseconds.
#[derive(Default)]
struct Account {
    usable: f64,
    unusable: Vec<(f64, Error)>,
}

/// Debug files are also looked for in `debug_folders`. A program that cannot be read does not keep the others
/// from being converted.
pub fn convert(recording: &Recording, debug_folders: &[PathBuf]) -> Result<Converted> {
    let mut times = vec![Vec::new(); recording.programs.len()];
    recording.times.iter().for_each(|(at, &time)| times[at.program].push((at.address, time)));
    let (mut programs, mut account) = (Vec::new(), Account::default());
    for (program, mut times) in recording.programs.iter().zip(times) {
        times.sort_by_key(|&(address, _)| address);
        programs.push(match times.is_empty() || program.is_system_library() {
            true => SampledProgram::default(),
            false => account.read(recording, program, debug_folders, &times),
        });
    }
    account.unusable.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (profile, names) = profile_of(recording, programs);
    if profile.functions.is_empty() {
        let none = Error::new(ErrorKind::Empty, "no sample lies in the program's own code")
            .fix("record for longer, while the program is busy");
        return Err(account.unusable.into_iter().next().map_or(none, |(_, error)| error));
    }
    let options = BinaryOptions { compress: true, ..BinaryOptions::default() };
    let writer = SampleWriter { names: &names, encoding: Encoding::Extensible, options };
    let mut file = Vec::new();
    let written = writer.write(&profile, &mut file);
    written.map_err(|cause| Error::new(ErrorKind::TooLarge, cause.to_string()))?;

    let usable = account.usable / recording.period();
    account.unusable.retain(|(time, error)| {
        *time >= NOTABLE_SHARE * recording.nanoseconds || error.kind() == ErrorKind::Incompatible
    });
    let warnings = account.unusable.into_iter().map(|(_, it)| it).chain(doubts(recording, usable));
    let [samples, usable_samples] = [recording.samples, usable].map(|it| it.round() as u64);
    Ok(Converted { file, samples, usable_samples, warnings: warnings.collect() })
}

impl Account {
    fn read(
        &mut self,
        recording: &Recording,
        program: &Program,
        debug_folders: &[PathBuf],
        times: &[(u64, f64)],
    ) -> SampledProgram {
        let (sampled, fault) =
            match SampledProgram::of(program, debug_folders, times, recording.period()) {
                Ok(sampled) => (sampled, None),
                Err(fault) => (SampledProgram::default(), Some(fault)),
            };
        let mut unusable = 0.0;
        for &(address, time) in times {
            match sampled.function_at(address).is_some_and(|it| sampled.has_lines(it)) {
                true => self.usable += time,
                false => unusable += time,
            }
        }
        if unusable > 0.0 {
            let percent = 100.0 * unusable / recording.nanoseconds;
            let cause = format!("{percent:.0}% of the samples lie in its code without line tables");
            let lacks_lines = Error::new(ErrorKind::Unsupported, cause).fix(ADD_LINE_TABLES);
            self.unusable.push((unusable, fault.unwrap_or(lacks_lines).in_file(&program.path)));
        }
        sampled
    }
}

fn profile_of(recording: &Recording, mut programs: Vec<SampledProgram>) -> (SampleProfile, Names) {
    let calls = &Calls::of(recording, &programs);
    for (index, program) in programs.iter_mut().enumerate() {
        program.functions.iter_mut().for_each(|function| calls.refine(function, index));
    }
    let (programs, unit) = (&programs[..], recording.period() * EXECUTIONS_PER_NANOSECOND);
    let mut builder = ProfileBuilder::default();
    for (index, program) in programs.iter().enumerate() {
        let mut attribution = Attribution { builder: &mut builder, programs, index, calls, unit };
        program.functions.iter().for_each(|function| attribution.add(function));
    }
    builder.finish()
}

fn doubts(recording: &Recording, usable_samples: f64) -> impl Iterator<Item = Error> {
    let warning = |cause: String, fix| Error::new(ErrorKind::Unsupported, cause).fix(fix);
    let lost = (recording.lost > 0).then(|| {
        let cause =
            format!("the kernel's buffer overflowed, and {} events were lost", recording.lost);
        warning(cause, "record at a lower rate")
    });
    let few = (usable_samples < FEW_SAMPLES).then(|| {
        let cause =
            format!("only {usable_samples:.0} samples are usable, which gives a rough profile");
        warning(cause, "record ten seconds of work or more, or merge several recordings")
    });
    lost.into_iter().chain(few)
}
