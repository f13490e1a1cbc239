//! The lists that a merge reads besides its profiles.

use super::options::Options;
use crate::input_lists::{read_lines, read_list, weighted};
use pgokit_profdata::detect::is_sample_profile;
use pgokit_profdata::inputs::Input;
use pgokit_profdata::source::Source;
use pgokit_profdata::{Error, ErrorKind, Result};
use pgokit_recording::is_recording;
use std::collections::BTreeMap;

/// The files and folders that the command line and its lists name.
pub(super) fn named(options: &Options) -> Result<Vec<Input>> {
    let mut named = Vec::from_iter(
        options.inputs.iter().map(|path| Input { path: path.clone(), weight: 1.into() }),
    );
    for text in &options.weighted_input {
        named.push(weighted(text.as_encoded_bytes())?);
    }
    for list in &options.input_files {
        named.extend(read_list(list)?);
    }
    Ok(named)
}

/// Whether the first input on the command line is a sample profile or a recording. A pipe can be read only
/// once, so it is not looked at.
pub(super) fn first_has_samples(options: &Options) -> bool {
    let weighted = options.weighted_input.iter().flat_map(|it| weighted(it.as_encoded_bytes()));
    let lists = options.input_files.iter().filter(|list| list.is_file());
    let listed = lists.flat_map(|list| read_list(list)).flatten();
    let first =
        options.inputs.iter().cloned().chain(weighted.chain(listed).map(|it| it.path)).next();
    let file = first.and_then(|path| match path.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).min(),
        Err(_) => Some(path),
    });
    let source = file.filter(|path| path.is_file()).and_then(|path| Source::open(&path).ok());
    source.is_some_and(|it| is_sample_profile(it.bytes()) || is_recording(it.bytes()))
}

pub(super) fn symbols(options: &Options) -> Result<Vec<Vec<u8>>> {
    let Some(path) = &options.sample_options.prof_sym_list else { return Ok(Vec::new()) };
    read_lines(path, |line| {
        if line.contains(&0) {
            let error = Error::new(ErrorKind::WrongFormat, "this is not a list of symbols");
            return Err(error.fix("name a text file with one symbol on each line"));
        }
        Ok(line.to_vec())
    })
}

pub(super) fn renames(options: &Options) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let Some(path) = &options.remapping_file else { return Ok(BTreeMap::new()) };
    read_lines(path, |line| {
        let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let [old, new] = Vec::from_iter(words)[..] else {
            let error = Error::new(ErrorKind::WrongFormat, "unexpected line in the remapping file");
            return Err(error.fix("write OLD_NAME NEW_NAME"));
        };
        Ok((old.to_vec(), new.to_vec()))
    })
}
