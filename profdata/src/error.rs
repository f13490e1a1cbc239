//! Errors that name the file, the place, the cause and the fix.

use pgokit_io::Printable;
use std::fmt::{self, Write};
use std::io;
use std::path::{Path, PathBuf};

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file does not exist.
    Missing,
    /// The file could not be read or written.
    Io,
    /// The file has no content.
    Empty,
    /// The file ends before its content does, or shrank while it was read.
    CutOff,
    /// The file contradicts itself.
    Damaged,
    /// The file is not a profile, or not in the format that the call needs.
    WrongFormat,
    /// A version or a sort of profile that this library does not handle.
    Unsupported,
    /// The file exceeds a stated limit.
    TooLarge,
    /// The inputs cannot be merged with each other.
    Incompatible,
    /// There was nothing to work on.
    NoInput,
}

/// A failure. Its text is one line for each file at fault: the file, the cause, the offset or line,
/// and the fix.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    path: Option<PathBuf>,
    place: Option<Place>,
    cause: String,
    fix: Option<String>,
}

#[derive(Clone, Copy, Debug)]
enum Place {
    Byte(usize),
    Line(usize),
}

/// When many files or functions have the same problem, only this many are listed.
const NAMED: usize = 10;
const MAKE_AGAIN: &str = "make the profile again, or restore it from a good copy";

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }
}

/// For the sample profile and command crates only.
#[doc(hidden)]
impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, path: None, place: None, cause: cause.into(), fix: None }))
    }

    #[cold]
    pub fn damaged(offset: usize, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Damaged, format!("damaged profile: {cause}"))
            .at(offset)
            .fix(MAKE_AGAIN)
    }

    #[cold]
    pub fn cut_off(offset: usize, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::CutOff, format!("the profile is cut off: {cause}"))
            .at(offset)
            .fix(MAKE_AGAIN)
    }

    pub fn reading(path: &Path, error: &io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::new(ErrorKind::Missing, "no such file or directory")
                .fix("check the path, and that the step that writes it has run"),
            io::ErrorKind::IsADirectory => {
                Self::new(ErrorKind::WrongFormat, "this is a folder, not a profile")
                    .fix("make one profile of it with `profdata merge FOLDER -o FILE`")
            }
            _ => Self::new(ErrorKind::Io, format!("cannot read: {error}"))
                .fix("check the path and its permissions"),
        }
        .in_file(path)
    }

    pub fn writing(path: &Path, error: &io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot write: {error}"))
            .fix("check that the folder exists, is writable and has room")
            .in_file(path)
    }

    pub fn unexpected_line(expected: &str, line: &[u8], number: usize) -> Self {
        let found = Printable(&line[..line.len().min(60)]);
        let cause = format!("malformed text profile: expected {expected}, found `{found}`");
        Self::new(ErrorKind::Damaged, cause)
            .on_line(number)
            .fix("correct that line, or leave the file out if it is no profile")
    }

    /// For a profile of the first of `kinds`, which cannot be merged or compared with `other`.
    pub fn other_kind([this, that]: [&str; 2], verb: &str, other: &Path) -> Self {
        let other = Printable::path(other);
        let cause = format!("this is {this}, and cannot be {verb} with {other}, {that}");
        Self::new(ErrorKind::Incompatible, cause)
            .fix("keep each kind by itself, or build all programs alike")
    }

    /// The input that could not be read, unless it was empty. The output must not overwrite it,
    /// since its counts would be lost.
    pub fn unread_input(&self) -> Option<PathBuf> {
        if self.kind() == ErrorKind::Empty { None } else { self.0.path.clone() }
    }

    /// The error for a merge that fails because of the `bad` inputs. It lists the first few.
    pub(crate) fn first_of(bad: &[&Self], others_are_good: bool) -> Self {
        let mut first = bad[0].clone();
        let fix = first.0.fix.get_or_insert_default();
        if others_are_good {
            fix.push_str(", or pass --failure-mode=all to merge the other files");
        }
        for other in bad.iter().take(NAMED).skip(1) {
            let _infallible = write!(fix, "\n{other}");
        }
        if bad.len() > NAMED {
            let _infallible = write!(fix, "\nand {} more files", bad.len() - NAMED);
        }
        first
    }

    pub fn at(mut self, offset: usize) -> Self {
        self.0.place = Some(Place::Byte(offset));
        self
    }

    pub fn on_line(mut self, line: usize) -> Self {
        self.0.place = Some(Place::Line(line));
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    /// Names the file, unless one is named already.
    pub fn in_file(mut self, path: &Path) -> Self {
        self.0.path.get_or_insert_with(|| path.to_owned());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.0.path {
            write!(f, "{}: ", Printable::path(path))?;
        }
        f.write_str(&self.0.cause)?;
        match self.0.place {
            Some(Place::Byte(offset)) => write!(f, " (at offset {offset})")?,
            Some(Place::Line(line)) => write!(f, " (on line {line})")?,
            None => {}
        }
        self.0.fix.iter().try_for_each(|fix| write!(f, "; {fix}"))
    }
}

impl std::error::Error for Error {}

/// Keeps the first few warnings, each about one function, and replaces the rest by "N more
/// functions `others`".
pub fn truncate_warnings(mut warnings: Vec<Error>, others: &str) -> Vec<Error> {
    if let Some(kind) = warnings.get(NAMED).map(Error::kind) {
        let unnamed = warnings.drain(NAMED..).count();
        warnings.push(Error::new(kind, format!("{unnamed} more functions {others}")));
    }
    warnings
}
