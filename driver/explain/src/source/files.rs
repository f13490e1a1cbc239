//! Reads source files, each at most once.

use crate::place::{Line, Place};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// How many lines an expression is followed in each direction.
const CONTEXT_LINES: usize = 4;
/// Generated code may have a whole program on one line, which each of its branches would copy.
const MAX_CONTEXT_BYTES: usize = 4000;

type Lines = Option<Arc<[String]>>;

#[derive(Default)]
pub struct SourceFiles(Mutex<HashMap<Arc<str>, Arc<OnceLock<Lines>>>>);

fn read_lines(path: &str) -> Lines {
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

impl SourceFiles {
    pub fn lines(&self, path: &Arc<str>) -> Lines {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = files.entry(path.clone()).or_default().clone();
        drop(files);
        file.get_or_init(|| read_lines(path)).clone()
    }

    pub fn text(&self, line: &Line) -> Option<String> {
        let lines = self.lines(&line.file)?;
        let text = lines.get(line.number.checked_sub(1)? as usize)?;
        Some(text[..text.floor_char_boundary(MAX_CONTEXT_BYTES)].to_owned())
    }

    /// The lines around a place, and the offset of its column within them.
    pub fn context(&self, place: &Place) -> Option<(String, usize)> {
        let (lines, index) = (self.lines(&place.file)?, place.line.checked_sub(1)? as usize);
        let column = place.offset_in(lines.get(index)?)?;
        let around =
            index.saturating_sub(CONTEXT_LINES)..lines.len().min(index + CONTEXT_LINES + 1);
        if lines[around.clone()].iter().map(String::len).sum::<usize>() > MAX_CONTEXT_BYTES {
            return None;
        }

        let before: usize = lines[around.start..index].iter().map(|line| line.len() + 1).sum();
        Some((lines[around].join("\n"), before + column))
    }
}
