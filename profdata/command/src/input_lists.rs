//! Inputs with weights, on the command line and in list files.

use pgokit_io::{Printable, decoded};
use pgokit_profdata::inputs::Input;
use pgokit_profdata::lines::content_lines;
use pgokit_profdata::source::Source;
use pgokit_profdata::weight::Weight;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};

/// Reads `WEIGHT,PATH`.
pub(crate) fn weighted(text: &[u8]) -> Result<Input> {
    let parsed = text.iter().position(|&byte| byte == b',').and_then(|comma| {
        let weight = Weight::parse(std::str::from_utf8(text[..comma].trim_ascii()).ok()?)?;
        Some(Input { path: path_of(&text[comma + 1..]), weight })
    });
    parsed.ok_or_else(|| {
        let shown = Printable(&text[..text.len().min(200)]);
        Error::new(ErrorKind::WrongFormat, format!("`{shown}` does not start with a weight"))
            .fix("write WEIGHT,FILE with a positive number as the weight, such as 3 or 0.9")
    })
}

/// Reads a file with a `[WEIGHT,]PATH` on each line.
pub(crate) fn read_list(list: &Path) -> Result<Vec<Input>> {
    read_lines(list, |line| {
        if line.contains(&0) {
            let error = Error::new(ErrorKind::WrongFormat, "this is not a list of files");
            return Err(error.fix("name a profile without -f"));
        }
        let plain = Input { path: path_of(line), weight: Weight::ONE };
        // A path may have a comma of its own.
        if !line.contains(&b',') || plain.path.exists() { Ok(plain) } else { weighted(line) }
    })
}

/// Parses each line of a text file that is neither blank nor a comment. Errors get the line number.
pub(crate) fn read_lines<T, C: FromIterator<T>>(
    path: &Path,
    parse: impl Fn(&[u8]) -> Result<T>,
) -> Result<C> {
    let source = Source::open(path)?;
    let text = decoded(source.bytes());
    let parse = |(number, line)| parse(line).map_err(|error| error.on_line(number));
    source.checked(content_lines(&text).map(parse).collect())
}

#[cfg(unix)]
pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(not(unix))]
pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}
