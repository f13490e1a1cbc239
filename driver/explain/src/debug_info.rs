//! The source of machine code, from a program's DWARF.

use crate::demangle::demangle;
use crate::names::Name;
use crate::place::{FileNames, Inlined, Line, Origin, Place};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub struct DebugInfo {
    loader: addr2line::Loader,
    files: RefCell<FileNames>,
    /// The short name for each symbol that was met.
    names: RefCell<HashMap<String, Arc<str>>>,
}

/// Where a stretch of code was written.
#[derive(Default)]
pub struct Written {
    pub first: Option<Place>,
    pub last: Option<Place>,
    /// In the order of the code.
    pub origins: Vec<Origin>,
}

impl DebugInfo {
    pub fn open(program: &Path) -> Option<Self> {
        let loader = addr2line::Loader::new(program).ok()?;
        Some(Self { loader, files: RefCell::default(), names: RefCell::default() })
    }

    pub fn written(&self, code: Range<u64>) -> Written {
        let mut written = Written::default();
        let rows = self.loader.find_location_range(code.start, code.end);
        for (address, _, row) in rows.into_iter().flatten() {
            if let Some(Line { file, number }) = self.line(&row) {
                written.last = Some(Place { file, line: number, column: row.column.unwrap_or(0) });
                written.first = written.first.or_else(|| written.last.clone());
            }
            // A row may have begun in the block before.
            written.origins.extend(self.origin(address.max(code.start)));
        }
        written.origins.dedup();
        written
    }

    fn line(&self, location: &addr2line::Location) -> Option<Line> {
        let number = location.line.filter(|&line| line > 0)?;
        Some(Line { file: self.files.borrow_mut().get(location.file?), number })
    }

    fn origin(&self, address: u64) -> Option<Origin> {
        let (mut frames, mut innermost_first) =
            (self.loader.find_frames(address).ok()?, Vec::new());
        while let Some(frame) = frames.next().ok()? {
            let line = frame.location.and_then(|location| self.line(&location));
            innermost_first.push((frame.function, line));
        }
        // Merged code has no line. A call's line would not do for it, since it may be in a loop.
        innermost_first.first()?.1.as_ref()?;
        let own = innermost_first.pop()?.1?;
        let inlined = innermost_first.into_iter().rev().filter_map(|(function, line)| {
            let symbol = function.as_ref().and_then(|function| function.raw_name().ok());
            Some(Inlined { line: line?, function: symbol.map(|symbol| self.short_name(&symbol)) })
        });
        Some(Origin { own, inlined: inlined.collect() })
    }

    fn short_name(&self, symbol: &str) -> Arc<str> {
        let mut names = self.names.borrow_mut();
        if let Some(name) = names.get(symbol) {
            return name.clone();
        }
        let name = Name::parse(&demangle(symbol.as_bytes())).short();
        names.entry(symbol.to_owned()).or_insert(name.into()).clone()
    }
}
