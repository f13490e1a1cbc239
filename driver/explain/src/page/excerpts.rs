//! Collects the source lines that are embedded in the page.

use crate::place::Line;
use crate::source::SourceFiles;
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const MAX_EMBEDDED_BYTES: usize = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 240;

#[derive(Serialize)]
pub struct File {
    path: Arc<str>,
    is_found: bool,
    /// The lines that the page shows, by number.
    lines: BTreeMap<u32, String>,
}

pub struct Excerpts<'a> {
    sources: &'a SourceFiles,
    files: Vec<File>,
    indices: HashMap<Arc<str>, usize>,
    embedded_bytes: usize,
}

impl<'a> Excerpts<'a> {
    pub fn of(sources: &'a SourceFiles) -> Self {
        Self { sources, files: Vec::new(), indices: HashMap::new(), embedded_bytes: 0 }
    }

    /// Embeds the line's text in the page, and returns the index of its file in the page's file
    /// list.
    pub fn embed(&mut self, line: &Line) -> usize {
        let file = *self.indices.entry(line.file.clone()).or_insert_with(|| {
            let is_found = self.sources.lines(&line.file).is_some();
            self.files.push(File { path: line.file.clone(), is_found, lines: BTreeMap::new() });
            self.files.len() - 1
        });
        if self.embedded_bytes < MAX_EMBEDDED_BYTES
            && !self.files[file].lines.contains_key(&line.number)
            && let Some(text) = self.sources.text(line)
        {
            let text: String = text.trim_end().chars().take(MAX_LINE_CHARACTERS).collect();
            self.embedded_bytes += text.len();
            self.files[file].lines.insert(line.number, text);
        }
        file
    }

    pub fn into_files(self) -> Vec<File> {
        self.files
    }
}
