//! The text of source files, and the lines of it that the page carries.

use crate::place::Line;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_BYTES_CARRIED: usize = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 240;

#[derive(Serialize)]
pub struct File {
    path: Arc<str>,
    is_found: bool,
    /// Those that the page shows.
    lines: BTreeMap<u32, String>,
    #[serde(skip)]
    text: Vec<String>,
}

#[derive(Default)]
pub struct Sources {
    files: Vec<File>,
    indices: HashMap<Arc<str>, usize>,
    bytes_carried: usize,
}

fn read_lines(path: &str) -> Option<Vec<String>> {
    // Debug info may name anything, and a pipe would never end.
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    let bytes = std::fs::read(path).ok()?;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    // The other lines would only cost time.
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

    /// Puts the line's text into the page, and returns its file's index there.
    pub fn carry(&mut self, line: &Line) -> usize {
        let file = self.index(&line.file);
        if self.bytes_carried < MAX_BYTES_CARRIED
            && !self.files[file].lines.contains_key(&line.number)
            && let Some(text) = self.text(line)
        {
            let text: String = text.trim_end().chars().take(MAX_LINE_CHARACTERS).collect();
            self.bytes_carried += text.len();
            self.files[file].lines.insert(line.number, text);
        }
        file
    }

    pub fn into_files(self) -> Vec<File> {
        self.files
    }
}
