//! Where code was written.

use serde::Serialize;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
    /// Zero if it is not known.
    pub column: u32,
}

impl Place {
    pub fn whole_line(&self) -> Line {
        Line { file: self.file.clone(), number: self.line }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub file: Arc<str>,
    pub number: u32,
}

/// Where some of a function's code comes from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    /// In the function itself. For inlined code, that of the call.
    pub own: Line,
    /// The functions that were inlined there, outermost first.
    pub inlined: Vec<Inlined>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Inlined {
    pub function: Option<Arc<str>>,
    pub line: Line,
}

impl Origin {
    /// The line that the code itself stands on.
    pub fn innermost(&self) -> &Line {
        self.inlined.last().map_or(&self.own, |inlined| &inlined.line)
    }
}

/// Gives each file one name, since the IR and the debug lines differ in `./` and `//`.
#[derive(Default)]
pub struct FileNames(HashMap<String, Arc<str>>);

impl FileNames {
    pub fn get(&mut self, path: &str) -> Arc<str> {
        if let Some(name) = self.0.get(path) {
            return name.clone();
        }
        let tidied: PathBuf = Path::new(path).components().collect();
        self.0.entry(path.to_owned()).or_insert(tidied.to_string_lossy().into()).clone()
    }
}
