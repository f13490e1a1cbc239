//! Converts all programs of a recording, and says which samples could not be used.

use super::attribute::Attribution;
use super::calls::Calls;
use super::sampled::SampledProgram;
use crate::recording::Recording;
use pgokit_profdata::{Error, ErrorKind, Result};
use pgokit_sample_profile::{BinaryOptions, Encoding, ProfileBuilder, SampleWriter};
use std::path::PathBuf;

/// A program is named if its code without line tables has this share of all samples.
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
    pub warnings: Vec<Error>,
}

/// Debug files are also looked for in `debug_folders`.
pub fn convert(recording: &Recording, debug_folders: &[PathBuf]) -> Result<Converted> {
    let mut times = vec![Vec::new(); recording.programs.len()];
    recording.times.iter().for_each(|(at, &time)| times[at.program].push((at.address, time)));
    let period = recording.nanoseconds / recording.samples;
    let (mut programs, mut usable, mut unusable) = (Vec::new(), 0.0, Vec::new());
    for (program, times) in recording.programs.iter().zip(&mut times) {
        if times.is_empty() || program.is_system_library() {
            programs.push(SampledProgram::default());
            continue;
        }
        times.sort_by_key(|&(address, _)| address);
        let sampled = SampledProgram::of(program, debug_folders, times, period)?;
        let has_lines = |address| sampled.function_at(address).is_some_and(|it| sampled.has_lines(it));
        let [mut with_lines, mut without] = [0.0; 2];
        for &(address, time) in &*times {
            *if has_lines(address) { &mut with_lines } else { &mut without } += time;
        }
        usable += with_lines;
        unusable.push((without / recording.nanoseconds, program));
        programs.push(sampled);
    }
    unusable.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut lacking = unusable.into_iter().filter(|&(share, _)| share > 0.0).map(|(share, program)| {
        let cause = format!("{:.0}% of the samples lie in its code without line tables", 100.0 * share);
        (share, Error::new(ErrorKind::Unsupported, cause).fix(ADD_LINE_TABLES).in_file(&program.path))
    });

    let (mut builder, calls) = (ProfileBuilder::default(), Calls::of(recording, &programs, period));
    for (index, program) in programs.iter_mut().enumerate() {
        program.functions.iter_mut().for_each(|function| calls.refine(function, index));
    }
    let (programs, calls, unit) = (&programs[..], &calls, period * EXECUTIONS_PER_NANOSECOND);
    for (index, program) in programs.iter().enumerate() {
        let mut attribution = Attribution { builder: &mut builder, programs, index, calls, unit };
        program.functions.iter().for_each(|function| attribution.add(function));
    }
    let (profile, names) = builder.finish();
    if profile.functions.is_empty() {
        let none = Error::new(ErrorKind::Empty, "no sample lies in the program's own code")
            .fix("record for longer, while the program is busy");
        return Err(lacking.next().map_or(none, |(_, error)| error));
    }
    let notable = lacking.take_while(|&(share, _)| share >= NOTABLE_SHARE);
    let warnings = notable.map(|(_, warning)| warning).chain(doubts(recording, usable / period));
    let options = BinaryOptions { compress: true, ..BinaryOptions::default() };
    let (writer, mut file) = (SampleWriter { names: &names, encoding: Encoding::Extensible, options }, Vec::new());
    writer.write(&profile, &mut file).map_err(|it| Error::new(ErrorKind::TooLarge, it.to_string()))?;
    let [samples, usable_samples] = [recording.samples, usable / period].map(|it| it.round() as u64);
    Ok(Converted { file, samples, usable_samples, warnings: warnings.collect() })
}

fn doubts(recording: &Recording, usable_samples: f64) -> impl Iterator<Item = Error> {
    let warning = |cause: String, fix| Error::new(ErrorKind::Unsupported, cause).fix(fix);
    let lost = (recording.lost > 0).then(|| {
        let cause = format!("the kernel's buffer overflowed, and {} events were lost", recording.lost);
        warning(cause, "record at a lower rate")
    });
    let few = (usable_samples < FEW_SAMPLES).then(|| {
        let cause = format!("only {usable_samples:.0} samples are usable, which gives a rough profile");
        warning(cause, "record ten seconds of work or more, or merge several recordings")
    });
    lost.into_iter().chain(few)
}
