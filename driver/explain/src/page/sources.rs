//! Reads source files, and collects the lines that are embedded in the page.

use crate::place::Line;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_EMBEDDED_BYTES: usize = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 240;

#[derive(Serialize)]
pub struct File {
    path: Arc<str>,
    is_found: bool,
    /// The lines that the page shows, by number.
    lines: BTreeMap<u32, String>,
    #[serde(skip)]
    text: Vec<String>,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
    indices: HashMap<Arc<str>, usize>,
    embedded_bytes: usize,
}

fn read_lines(path: &str) -> Option<Vec<String>> {
    // Debug info may name any path, and reading a pipe could block forever.
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // Only non-ASCII lines help to detect the encoding, so skip the rest for speed.
    for line in bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| !line.is_ascii()) {
        detector.feed(line, false);
    }
    let (text, ..) = detector.guess(None, Utf8Detection::Allow).decode(&bytes);
    // To clang, a carriage return alone ends a line too.
    Some(text.lines().flat_map(|line| line.split('\r')).map(str::to_owned).collect())
}

impl Sources {
    fn index(&mut self, path: &Arc<str>) -> usize {
        *self.indices.entry(path.clone()).or_insert_with(|| {
            let text = read_lines(path);
            let (path, is_found, lines) = (path.clone(), text.is_some(), BTreeMap::new());
            self.files.push(File { path, is_found, lines, text: text.unwrap_or_default() });
            self.files.len() - 1
        })
    }

    pub fn text(&mut self, line: &Line) -> Option<&str> {
        let file = self.index(&line.file);
        self.files[file].text.get(line.number.checked_sub(1)? as usize).map(String::as_str)
    }

    /// Embeds the line's text in the page, and returns the index of its file in the page's file
    /// list.
    pub fn embed(&mut self, line: &Line) -> usize {
        let file = self.index(&line.file);
        if self.embedded_bytes < MAX_EMBEDDED_BYTES
            && !self.files[file].lines.contains_key(&line.number)
            && let Some(text) = self.text(line)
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
