//! The lists that a merge reads besides its profiles.

use super::options::Options;
use crate::input_lists::{read_lines, read_list, weighted};
use pgokit_profdata::inputs::Input;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::collections::BTreeMap;

/// The files and folders that the command line and its lists name.
pub(super) fn named(options: &Options) -> Result<Vec<Input>> {
    let mut named =
        Vec::from_iter(options.inputs.iter().map(|path| Input { path: path.clone(), weight: 1 }));
    for text in &options.weighted_input {
        named.push(weighted(text.as_encoded_bytes())?);
    }
    for list in &options.input_files {
        named.extend(read_list(list)?);
    }
    Ok(named)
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
