//! Maps machine code back to source lines, using the executable's DWARF.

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
    /// A cache of the short name of each symbol.
    names: RefCell<HashMap<Arc<str>, Arc<str>>>,
}

/// The source locations of a range of machine code.
#[derive(Default)]
pub struct SourceRange {
    pub first: Option<Place>,
    pub last: Option<Place>,
    /// In address order.
    pub origins: Vec<Origin>,
}

impl DebugInfo {
    pub fn open(program: &Path) -> Option<Self> {
        let loader = addr2line::Loader::new(program).ok()?;
        Some(Self { loader, files: RefCell::default(), names: RefCell::default() })
    }

    pub fn source_range(&self, code: Range<u64>) -> SourceRange {
        let mut source = SourceRange::default();
        let rows = self.loader.find_location_range(code.start, code.end);
        for (address, _, row) in rows.into_iter().flatten() {
            if let Some(Line { file, number }) = self.line(&row) {
                source.last = Some(Place { file, line: number, column: row.column.unwrap_or(0) });
                source.first = source.first.or_else(|| source.last.clone());
            }
            // A row of the line table may start in the previous block.
            source.origins.extend(self.origin(address.max(code.start)));
        }
        source.origins.dedup();
        source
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
        // Code that the optimizer merged has no line. The line of the inlined call cannot replace
        // it, because the code may be in a loop and run more often than the call.
        innermost_first.first()?.1.as_ref()?;
        let own = innermost_first.pop()?.1?;
        let inlined = innermost_first.into_iter().rev().filter_map(|(function, line)| {
            let (function, symbol) = self.names(&function?.raw_name().ok()?);
            Some(Inlined { function, symbol, line: line? })
        });
        Some(Origin { own, inlined: inlined.collect() })
    }

    /// The short name of a symbol, and the symbol itself.
    fn names(&self, symbol: &str) -> (Arc<str>, Arc<str>) {
        let mut names = self.names.borrow_mut();
        if let Some((symbol, name)) = names.get_key_value(symbol) {
            return (name.clone(), symbol.clone());
        }
        let name: Arc<str> = Name::parse(&demangle(symbol.as_bytes())).short().into();
        let symbol: Arc<str> = symbol.into();
        names.insert(symbol.clone(), name.clone());
        (name, symbol)
    }
}
