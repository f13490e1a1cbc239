//! `profdata merge --sample`.

use super::files;
use super::options::{Options, SampleOptions};
use crate::destination::Destination;
use crate::messages::{usage_error, warn, warn_of};
use pgokit_profdata::inputs::Input;
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, Result, write_output};
use pgokit_recording::{Converted, Importer, is_recording};
use pgokit_sample_profile::{
    BinaryOptions, ColdContexts, Encoding, MergedSamples, SampleMerge, SampleProfile, SampleWriter,
};

pub(super) fn merge(options: &Options, files: &[Input]) -> Result<()> {
    let (sample, extensible, path) =
        (&options.sample_options, &options.extensible, options.destination());
    let merge = SampleMerge {
        failure_mode: options.failure_mode(),
        renames: files::renames(options)?,
        ..options.kind.sample_merge()
    };
    let symbols = files::symbols(options)?;
    let importer = Importer {
        programs: &options.program,
        debug_folders: &options.correlation.debug_file_directory,
    };
    let mut convert = |source: &Source| {
        if !is_recording(source.bytes()) {
            return Ok(None);
        }
        let Converted { file, warnings, .. } = importer.import(source)?;
        warn_of(&Vec::from_iter(warnings.into_iter().map(|it| it.in_file(source.path()))));
        Ok(Some(file))
    };
    let MergedSamples { mut profile, names, warnings, left_out } =
        merge.run(files, &mut convert)?;
    warn_of(&warnings);
    Destination::of(path).check_not_among(left_out)?;

    if sample.drop_profile_symbol_list {
        profile.symbol_list.clear();
    }
    profile.symbol_list.extend(symbols);
    rearrange(sample, &mut profile)?;
    if options.filters_functions() {
        profile.functions.retain(|context, _| {
            let text = context.text(&names);
            let text = String::from_utf8_lossy(&text);
            // A name that is known only by its hash can only be asked for in full.
            options.keeps(|pattern| {
                pattern.is_match(&text)
                    || names.is_called(context.function(), pattern.as_str().as_bytes())
            })
        });
    }

    let encoding = match (options.text, options.binary) {
        (true, _) => Encoding::Text,
        (_, true) => Encoding::Plain,
        _ => Encoding::Extensible,
    };
    fit_to(encoding, options, &mut profile)?;
    let options = BinaryOptions {
        compress: extensible.compress_all_sections,
        md5: extensible.use_md5,
        split: sample.split_layout,
        vtables: extensible.extbinary_write_vtable_type_prof,
    };
    let writer = SampleWriter { names: &names, encoding, options };
    if let Some(limit) =
        sample.output_size_limit.filter(|&limit| limit > 0 && !profile.functions.is_empty())
    {
        writer.trim(&mut profile, limit).map_err(|error| Error::writing(path, &error))?;
        if profile.functions.is_empty() {
            let cause = format!("no function fits into {limit} bytes");
            return Err(usage_error(cause, "raise --output-size-limit"));
        }
    }
    write_output(path, |out| writer.write(&profile, out))?;
    // The process is about to end, so there is no need to free each function.
    std::mem::forget((profile, names));
    Ok(())
}

fn rearrange(options: &SampleOptions, profile: &mut SampleProfile) -> Result<()> {
    let has_contexts = profile.kind.context_sensitive;
    let ignored =
        |what| warn(format!("{what} has no effect on a profile without contexts"), "leave it out");
    if options.sample_merge_cold_context || options.sample_trim_cold_context {
        if has_contexts {
            let by_summary = || profile.summary().threshold(options.profile_summary_cutoff_cold);
            let cold = ColdContexts {
                threshold: options.profile_summary_cold_count.unwrap_or_else(by_summary),
                merge_frames: options
                    .sample_merge_cold_context
                    .then_some(options.sample_frame_depth_for_cold_context as usize),
                trim: options.sample_trim_cold_context,
            };
            warn_of(&profile.shrink_cold_contexts(&cold));
        } else {
            ignored("merging or trimming cold contexts");
        }
    }
    match options.convert_sample_profile_layout.as_deref() {
        Some("flat") => warn_of(&profile.flatten()),
        Some(_) if has_contexts => warn_of(&profile.nest(options.generate_merged_base_profiles)?),
        Some(_) => ignored("--convert-sample-profile-layout=nest"),
        None => {}
    }
    Ok(())
}

/// Removes what the output format cannot hold, with a warning for each part.
fn fit_to(encoding: Encoding, options: &Options, profile: &mut SampleProfile) -> Result<()> {
    let (kind, extensible) = (profile.kind, &options.extensible);
    if encoding == Encoding::Plain && (kind.context_sensitive || kind.probe_based) {
        let cause = "the plain binary format holds neither contexts nor probes";
        return Err(usage_error(cause, "write --extbinary or --text"));
    }
    let is_extensible = encoding == Encoding::Extensible;
    let lost = |what, option| {
        warn(format!("the output leaves out {what}"), &format!("pass {option} to keep that"))
    };
    if !is_extensible && !profile.symbol_list.is_empty() {
        lost("the symbol list", "--extbinary");
    }
    if !is_extensible && kind.flow_sensitive {
        lost("that the discriminators are flow-sensitive", "--extbinary");
    }
    // A profile of timer samples is always partial, and our pass needs no flag to know that.
    let is_ours = profile.has_columns();
    profile.kind.partial = is_extensible && (extensible.gen_partial_profile || is_ours);
    if kind.partial && !profile.kind.partial && !is_ours {
        lost("that an input is a partial profile", "--extbinary --gen-partial-profile");
    }
    let holds_vtables =
        encoding == Encoding::Text || is_extensible && extensible.extbinary_write_vtable_type_prof;
    if !holds_vtables && profile.has_vtables() {
        lost("the counts of vtables", "--extbinary --extbinary-write-vtable-type-prof");
        profile.drop_vtables();
    }
    Ok(())
}
