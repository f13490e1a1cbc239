//! Source locations and inlining chains.

use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Parts of the paths of the Rust and C++ standard libraries.
const LIBRARY_FOLDERS: [&str; 5] =
    ["/rustc/", "/rust/deps/", "/rustlib/src/", "/include/c++/", "-linux-gnu/c++/"];

/// A source location. It is called `place` in the JSON output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
    /// Zero if it is not known.
    pub column: u32,
}

impl Place {
    pub fn is_rust(&self) -> bool {
        self.file.ends_with(".rs")
    }

    /// The byte offset of its column in the text of its line. rustc counts characters, and clang
    /// bytes.
    pub fn offset_in(&self, line: &str) -> Option<usize> {
        let column = self.column.checked_sub(1)? as usize;
        let offset = if self.is_rust() { line.char_indices().nth(column)?.0 } else { column };
        (offset < line.len() && line.is_char_boundary(offset)).then_some(offset)
    }

    pub fn whole_line(&self) -> Line {
        Line { file: self.file.clone(), number: self.line }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub file: Arc<str>,
    pub number: u32,
}

/// The source line of some code, with the chain of inlined calls that leads to it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// The line in the function itself. For inlined code, this is the line of the outermost call.
    pub own: Line,
    /// The functions that were inlined there, outermost first.
    pub inlined: Vec<Inlined>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inlined {
    /// Its short name.
    pub function: Arc<str>,
    pub symbol: Arc<str>,
    pub line: Line,
}

impl Line {
    /// Whether it is in the standard library of Rust or C++.
    pub fn is_in_library(&self) -> bool {
        LIBRARY_FOLDERS.iter().any(|folder| self.file.contains(folder))
    }
}

impl Origin {
    /// The line where the code was written, in the innermost inlined function.
    pub fn innermost(&self) -> &Line {
        self.inlined.last().map_or(&self.own, |inlined| &inlined.line)
    }
}

/// Normalizes and interns file paths, since the IR and DWARF differ in their use of `./` and `//`.
#[derive(Default)]
pub struct FileNames(HashMap<String, Arc<str>>);

impl FileNames {
    pub fn get(&mut self, path: &str) -> Arc<str> {
        if let Some(name) = self.0.get(path) {
            return name.clone();
        }
        let normalized: PathBuf = Path::new(path).components().collect();
        self.0.entry(path.to_owned()).or_insert(normalized.to_string_lossy().into()).clone()
    }
}
