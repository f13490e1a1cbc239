//! The bytes of an input file. Large files are mapped, and small ones are read.

#[cfg(unix)]
mod guard;
mod mapping;

use crate::error::{Error, ErrorKind, Result};
use mapping::Mapping;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// Below this size, reading costs less than setting up a mapping.
const MAP_FROM: u64 = 64 << 10;
/// The limit on what is read from a pipe or a device, whose size is not known beforehand.
const MAX_STREAM: u64 = 4 << 30;

pub struct Source {
    path: PathBuf,
    content: Content,
}

enum Content {
    Mapped(Mapping),
    Read(Vec<u8>),
}

impl Source {
    /// Opens a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let content =
            if path == Path::new("-") { read_stream(io::stdin().lock()) } else { load(path) };
        let content = content.map_err(|error| Error::reading(path, &error))?;
        Ok(Self { path: path.to_owned(), content })
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { path: PathBuf::from("<memory>"), content: Content::Read(bytes) }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn bytes(&self) -> &[u8] {
        match &self.content {
            Content::Mapped(mapping) => mapping.bytes(),
            Content::Read(bytes) => bytes,
        }
    }

    /// Takes what has been read of a large file out of this process's memory. It can still be read again.
    pub fn release_pages(&self) {
        if let Content::Mapped(mapping) = &self.content {
            mapping.release_pages();
        }
    }

    /// Checks a `result` that was computed from [`Self::bytes`]. If the file has been truncated
    /// since it was opened, those bytes were partly zeros, and the result is replaced by an error.
    /// Any error gets the file's name.
    pub fn checked<T>(&self, result: Result<T>) -> Result<T> {
        if let Content::Mapped(mapping) = &self.content
            && let Some(len) = mapping.shrunk_to()
        {
            let cause =
                format!("the file shrank from {} bytes while it was read", mapping.bytes().len());
            let error = Error::new(ErrorKind::CutOff, cause).at(len).in_file(&self.path);
            return Err(error.fix("try again when the program that writes it has finished"));
        }
        result.map_err(|error| error.in_file(&self.path))
    }
}

fn load(path: &Path) -> io::Result<Content> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return read_stream(file);
    }
    if metadata.len() >= MAP_FROM
        && let Some(mapping) = Mapping::new(&file)
    {
        return Ok(Content::Mapped(mapping));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(Content::Read(bytes))
}

fn read_stream(stream: impl Read) -> io::Result<Content> {
    let mut bytes = Vec::new();
    if stream.take(MAX_STREAM + 1).read_to_end(&mut bytes)? as u64 > MAX_STREAM {
        let cause = format!("a stream may hold at most {} GiB", MAX_STREAM >> 30);
        return Err(io::Error::other(cause));
    }
    Ok(Content::Read(bytes))
}
