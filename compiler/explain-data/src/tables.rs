//! Interns the texts, subprograms and sites that the explain data refers to by index.

use pgokit_llvm::{DebugLocation, DebugScope, Function};
use pgokit_protocol::explain_data::{Location, Site, SiteId, Subprogram, Text};
use std::collections::HashMap;

/// The tables of a module. They hold no handle of LLVM's, and so can outlast a pass.
#[derive(Default)]
pub struct Tables {
    pub texts: Vec<Vec<u8>>,
    pub subprograms: Vec<Subprogram>,
    text_indices: HashMap<Vec<u8>, Text>,
    subprogram_indices: HashMap<(Text, Text, u32), u32>,
}

impl Tables {
    pub fn text(&mut self, text: Vec<u8>) -> Text {
        *self.text_indices.entry(text).or_insert_with_key(|text| {
            self.texts.push(text.clone());
            Text(self.texts.len() as u32 - 1)
        })
    }

    fn subprogram(&mut self, subprogram: DebugScope) -> u32 {
        let (name, symbol) = (self.text(subprogram.name()), subprogram.linkage_name());
        let symbol = if symbol.is_empty() { name } else { self.text(symbol) };
        let location =
            Location { file: self.text(subprogram.file()), line: subprogram.line(), column: 0 };
        let key = (symbol, location.file, location.line);
        *self.subprogram_indices.entry(key).or_insert_with(|| {
            self.subprograms.push(Subprogram { symbol, name, location });
            self.subprograms.len() as u32 - 1
        })
    }
}

/// Fills the tables during one pass, and collects the sites of one function at a time.
pub struct Sites<'ir> {
    pub tables: Tables,
    /// The subprogram and the file of each scope.
    scopes: HashMap<DebugScope<'ir>, (u32, Text)>,
    sites: Vec<Site>,
    ids: HashMap<DebugLocation<'ir>, SiteId>,
}

impl<'ir> Sites<'ir> {
    pub fn new(tables: Tables) -> Self {
        Self { tables, scopes: HashMap::new(), sites: Vec::new(), ids: HashMap::new() }
    }

    fn scope(&mut self, scope: DebugScope<'ir>) -> (u32, Text) {
        *self.scopes.entry(scope).or_insert_with(|| {
            (self.tables.subprogram(scope.subprogram()), self.tables.text(scope.file()))
        })
    }

    pub fn subprogram_of(&mut self, function: Function<'ir>) -> Option<u32> {
        Some(self.scope(function.subprogram()?).0)
    }

    pub fn location(&mut self, at: DebugLocation<'ir>) -> Location {
        Location { file: self.scope(at.scope()).1, line: at.line(), column: at.column() }
    }

    pub fn site(&mut self, at: Option<DebugLocation<'ir>>) -> Option<SiteId> {
        let at = at?;
        if let Some(&known) = self.ids.get(&at) {
            return Some(known);
        }
        let inlined_at = self.site(at.inlined_at());
        let (subprogram, location) = (self.scope(at.scope()).0, self.location(at));
        let id = SiteId(self.sites.len() as u32);
        self.sites.push(Site { subprogram, location, inlined_at });
        self.ids.insert(at, id);
        Some(id)
    }

    /// The sites of the function that was just described.
    pub fn take(&mut self) -> Vec<Site> {
        self.ids.clear();
        std::mem::take(&mut self.sites)
    }
}
