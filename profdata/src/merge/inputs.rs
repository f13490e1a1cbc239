//! From folders and lists to files.

use std::fs;
use std::path::{Path, PathBuf};

use super::Input;
use crate::error::{Error, ErrorKind, Result};
use crate::output::TEMPORARY_PREFIX;

pub(super) fn expand(inputs: &[Input]) -> Result<Vec<Input>> {
    let mut files = Vec::new();
    for Input { path, weight } in inputs {
        let is_folder = path != Path::new("-")
            && fs::metadata(path).map_err(|error| Error::reading(path, &error))?.is_dir();
        let found = if is_folder { files_below(path)? } else { vec![path.clone()] };
        files.extend(found.into_iter().map(|path| Input { path, weight: *weight }));
    }
    if !files.is_empty() {
        return Ok(files);
    }
    Err(match inputs.first() {
        Some(folder) => Error::new(ErrorKind::NoInput, "this folder holds no files")
            .mend("run the instrumented program first, and check where it writes")
            .in_file(&folder.path),
        None => Error::new(ErrorKind::NoInput, "no input files specified")
            .mend("name files or folders, or a list of them with -f"),
    })
}

/// The regular files in a folder and below it, sorted. Links are followed, but no folder twice.
pub(crate) fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    let mut seen = std::collections::HashSet::new();
    while let Some(folder) = pending.pop() {
        let failed = |error| Error::reading(&folder, &error);
        if !seen.insert(folder.canonicalize().map_err(failed)?) {
            continue;
        }
        for entry in fs::read_dir(&folder).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let mut kind = entry.file_type().map_err(failed)?;
            if kind.is_symlink() {
                kind = fs::metadata(entry.path()).map_or(kind, |target| target.file_type());
            }
            if kind.is_dir() {
                pending.push(entry.path());
            } else if kind.is_file()
                && !entry.file_name().as_encoded_bytes().starts_with(TEMPORARY_PREFIX.as_bytes())
            {
                files.push(entry.path());
            }
        }
    }
    files.sort_unstable();
    Ok(files)
}

/// Reads `WEIGHT,PATH`.
#[cfg(feature = "cli")]
pub(crate) fn weighted(text: &[u8]) -> Result<Input> {
    let parsed = text.iter().position(|&byte| byte == b',').and_then(|comma| {
        let weight = std::str::from_utf8(text[..comma].trim_ascii())
            .ok()?
            .parse()
            .ok()
            .filter(|&weight| weight > 0)?;
        Some(Input { path: crate::lines::path_of(&text[comma + 1..]), weight })
    });
    parsed.ok_or_else(|| {
        let shown = crate::error::Printable(&text[..text.len().min(200)]);
        Error::new(ErrorKind::WrongFormat, format!("`{shown}` does not start with a weight"))
            .mend("write WEIGHT,FILE with a positive integer as the weight")
    })
}

/// Reads a file with a `[WEIGHT,]PATH` on each line.
#[cfg(feature = "cli")]
pub(crate) fn read_list(list: &Path) -> Result<Vec<Input>> {
    use crate::lines::{content_lines, decode, path_of};
    let source = crate::source::Source::open(list)?;
    let text = decode(source.bytes());
    let inputs = content_lines(&text).map(|(number, line)| {
        if line.contains(&0) {
            let error = Error::new(ErrorKind::WrongFormat, "this is not a list of files");
            return Err(error.on_line(number).mend("name a profile without -f"));
        }
        let plain = Input { path: path_of(line), weight: 1 };
        // A path may have a comma of its own.
        if !line.contains(&b',') || plain.path.exists() {
            Ok(plain)
        } else {
            weighted(line).map_err(|error| error.on_line(number))
        }
    });
    source.vouch(inputs.collect())
}
