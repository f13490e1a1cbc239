//! The lists that a merge reads besides its profiles.

use std::collections::BTreeMap;

use super::options::Options;
use pgokit_profdata::error::{Error, ErrorKind, Result};
use pgokit_profdata::inputs::Input;
use pgokit_profdata::lines;
use pgokit_profdata::source::Source;

/// The files and folders that the command line and its lists name.
pub(super) fn named(options: &Options) -> Result<Vec<Input>> {
    let mut named =
        Vec::from_iter(options.inputs.iter().map(|path| Input { path: path.clone(), weight: 1 }));
    for text in &options.weighted_input {
        named.push(crate::input_lists::weighted(text.as_encoded_bytes())?);
    }
    for list in &options.input_files {
        named.extend(crate::input_lists::read_list(list)?);
    }
    Ok(named)
}

pub(super) fn symbols(options: &Options) -> Result<Vec<Vec<u8>>> {
    let Some(path) = &options.sample_options.prof_sym_list else { return Ok(Vec::new()) };
    let source = Source::open(path)?;
    let text = pgokit_io::decoded(source.bytes());
    let symbols = lines::content_lines(&text).map(|(number, line)| {
        if line.contains(&0) {
            let error = Error::new(ErrorKind::WrongFormat, "this is not a list of symbols");
            return Err(error.on_line(number).fix("name a text file with one symbol on each line"));
        }
        Ok(line.to_vec())
    });
    source.vouch(symbols.collect())
}

pub(super) fn renames(options: &Options) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let Some(path) = &options.remapping_file else { return Ok(BTreeMap::new()) };
    let source = Source::open(path)?;
    let text = pgokit_io::decoded(source.bytes());
    let pairs = lines::content_lines(&text).map(|(number, line)| {
        match line
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()[..]
        {
            [old, new] => Ok((old.to_vec(), new.to_vec())),
            _ => Err(Error::new(ErrorKind::WrongFormat, "unexpected line in the remapping file")
                .on_line(number)
                .fix("write OLD_NAME NEW_NAME")),
        }
    });
    source.vouch(pairs.collect())
}
