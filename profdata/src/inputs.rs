//! From folders and lists to files.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::error::{Error, ErrorKind, Result};
use crate::output::is_temporary;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Input {
    pub path: PathBuf,
    pub weight: u64,
}

pub(crate) fn expand(inputs: &[Input]) -> Result<Vec<Input>> {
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
    let mut seen = foldhash::HashSet::default();
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| {
        !entry.file_type().is_dir()
            || entry.path().canonicalize().map_or(true, |real| seen.insert(real))
    }) {
        match entry {
            Ok(file) if file.file_type().is_file() && !is_temporary(file.file_name()) => {
                files.push(file.into_path());
            }
            Ok(_) => {}
            // A link that leads nowhere, or back up, hides no file.
            Err(error) if error.path().is_some_and(|link| link.is_symlink() && !link.exists()) => {}
            Err(error) => {
                if let Some(cause) = error.io_error() {
                    return Err(Error::reading(error.path().unwrap_or(folder), cause));
                }
            }
        }
    }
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
