//! `profdata merge` for instrumentation profiles.

use super::files;
use super::options::{CorrelationOptions, Options};
use crate::correlation::{Correlator, Program};
use crate::destination::Destination;
use crate::messages::{warn, warn_of};
use indicatif::{ProgressBar, ProgressStyle};
use pgokit_profdata::flat::FlatRecords;
use pgokit_profdata::inputs::Input;
use pgokit_profdata::merge::{TraceLimits, version_needed};
use pgokit_profdata::raw::{Correlation, ProgramLookup};
use pgokit_profdata::{Format, Merge, Merged, Profile, Result, indexed, write_output};
use pgokit_sample_profile::Supplement;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// What `--write-prev-version` writes in LLVM 19 to 22.
const PREVIOUS_VERSION: u32 = 11;
/// A merge shows its progress once it has taken this long.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);

pub(super) fn merge(options: &Options, files: &[Input]) -> Result<()> {
    let correlator = correlator(&options.correlation)?.map(Arc::new);
    let mut merge = plan(options, files)?;
    merge.options.programs = correlator.clone().map(|it| it as Arc<dyn ProgramLookup>);
    let mut merged = run_with_bar(&merge)?;
    warn_of(&merged.warnings);
    if let Some(correlator) = correlator {
        let max = options.correlation.max_debug_info_correlation_warnings;
        warn_of(&correlator.warnings(if max == 0 { usize::MAX } else { max }));
    }
    Destination::of(options.destination()).check_not_among(&merged.left_out)?;
    if let Some(samples) = &options.instr_options.supplement_instr_with_sample {
        supplement(options, &mut merged.profile, samples)?;
    }
    select(options, &mut merged.profile, &mut merged.flat);
    let (profile, path) = (&merged.profile, options.destination());
    match format(options, &merged) {
        Format::Indexed(version) => {
            write_output(path, |out| indexed::write(profile, &merged.flat, None, version, out))?
        }
        text => profile.write(path, text)?,
    }
    // The process is about to end, and freeing each record would take a tenth of its time.
    std::mem::forget(merged);
    Ok(())
}

fn correlator(options: &CorrelationOptions) -> Result<Option<Correlator>> {
    let described =
        options.debug_info.iter().map(|path| Program::read(path, Correlation::DebugInfo));
    let unstripped =
        options.binary_file.iter().map(|path| Program::read(path, Correlation::Binary));
    let programs = described.chain(unstripped).collect::<Result<Vec<_>>>()?;
    let how = match options.correlate.as_deref() {
        Some("binary") => Correlation::Binary,
        _ => Correlation::DebugInfo,
    };
    let folders =
        Some((options.debug_file_directory.clone(), how)).filter(|(all, _)| !all.is_empty());
    Ok((!programs.is_empty() || folders.is_some()).then(|| Correlator::new(programs, folders)))
}

fn plan(options: &Options, files: &[Input]) -> Result<Merge> {
    let (instr, mut merge) = (&options.instr_options, Merge::new());
    merge.inputs(files);
    options.program.iter().for_each(|path| _ = merge.program(path));
    merge.threads(instr.num_threads.unwrap_or(0)).failure_mode(options.failure_mode());
    merge.options.trace_limits = TraceLimits {
        traces: instr.temporal_profile_trace_reservoir_size,
        length: instr.temporal_profile_max_trace_length,
    };
    merge.options.renames = files::renames(options)?;
    merge.options.allows_flat = !options.text && instr.supplement_instr_with_sample.is_none();
    Ok(merge)
}

fn supplement(options: &Options, profile: &mut Profile, samples: &Path) -> Result<()> {
    let ([sampled], names) = options.kind.read_samples([samples])?;
    let thresholds = &options.supplement;
    let supplement = Supplement {
        min_counters: thresholds.suppl_min_size_threshold,
        max_zero_share: thresholds.zero_counter_threshold,
        cold_threshold: thresholds.instr_prof_cold_threshold.filter(|&count| count > 0),
    };
    supplement.apply(profile, &sampled, &names);
    Ok(())
}

fn select(options: &Options, profile: &mut Profile, flat: &mut FlatRecords) {
    if options.filters_functions() {
        let keeps =
            |name: &[u8]| options.keeps(|pattern| pattern.is_match(&String::from_utf8_lossy(name)));
        profile.records.retain(|record| keeps(record.name()));
        flat.rows.retain(|row| keeps(row.name(&flat.names)));
    }
    if options.instr_options.sparse {
        // As in LLVM, a name stays with all its records if one of them ran.
        let records = profile.records.iter().filter(|record| record.ran());
        let ran: foldhash::HashSet<u64> = records.map(|record| record.name_hash()).collect();
        profile.records.retain(|record| ran.contains(&record.name_hash()));
        flat.rows.retain(|row| row.ran(&flat.counters));
    }
    if !options.instr_options.keep_vtable_symbols {
        profile.vtable_names.clear();
    }
}

fn format(options: &Options, merged: &Merged) -> Format {
    if options.text {
        if merged.profile.kind.function_entry_only {
            let cause = "the text format cannot record that only function entries were counted";
            warn(cause, "keep the indexed profile for compilers");
        }
        return Format::Text;
    }
    let instr = &options.instr_options;
    let previous = instr.write_prev_version.then_some(Format::Indexed(PREVIOUS_VERSION));
    let Some(asked) = instr.llvm_version.and_then(Format::for_llvm).or(previous) else {
        return merged.format;
    };
    let needed = version_needed(&merged.profile);
    if let Format::Indexed(version) = asked
        && version < needed
    {
        let cause = format!(
            "indexed version {version} cannot hold all of this profile's temporal traces, bitmaps and vtables, which need {needed}"
        );
        warn(cause, "ask for a later LLVM to keep them");
    }
    asked
}

/// The bar draws nothing unless standard error is a terminal.
fn run_with_bar(merge: &Merge) -> Result<Merged> {
    let style = ProgressStyle::with_template("merging {wide_bar} {pos}/{len} files, {eta} left");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let merged = merge.run_with_progress(|done, all| {
        if !bar.is_hidden() && bar.elapsed() > PROGRESS_DELAY {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        }
    });
    bar.finish_and_clear();
    merged
}
