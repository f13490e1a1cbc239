//! The explain data of one module, with its indices resolved.

use crate::demangle::demangle;
use crate::names::Name;
use crate::place::{FileNames, Inlined, Line, Origin, Place};
use pgokit_protocol::explain_data::{
    Body, ExplainData, Function, Location, Site, SiteId, SourceFunction, Text,
};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

/// LLVM puts this between a function's symbol and the number of a specialized clone.
pub const SPECIALIZED_INFIX: &str = ".specialized.";

/// Identifies a function of the source in all modules.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Identity {
    /// What tells it from others of the same symbol, such as the file of a `static` function.
    pub scope: Arc<[u8]>,
    pub symbol: Arc<[u8]>,
}

pub struct Module {
    pub data: ExplainData,
    files: HashMap<Text, Arc<str>>,
    by_symbol: HashMap<Vec<u8>, u32>,
    by_subprogram: HashMap<u32, u32>,
    /// For each subprogram, whether it is in the standard library.
    is_library: Vec<bool>,
    has_variables: bool,
    /// For each subprogram, a cache of its short name and its symbol.
    inlined_names: Vec<OnceLock<(Arc<str>, Arc<str>)>>,
}

fn is_rust_symbol(symbol: &[u8]) -> bool {
    let hash = symbol.len().checked_sub("17h0123456789abcdefE".len()).map(|at| &symbol[at..]);
    symbol.starts_with(b"_R")
        || symbol.starts_with(b"_ZN") && hash.is_some_and(|it| it.starts_with(b"17h"))
}

/// A site, and then the calls that it was inlined at, from the innermost one outward.
pub fn inline_stack(body: &Body, site: SiteId) -> impl Iterator<Item = (SiteId, &Site)> {
    let with_id = |id: SiteId| (id, &body.sites[id.0 as usize]);
    std::iter::successors(Some(with_id(site)), move |(_, site)| site.inlined_at.map(with_id))
}

impl Module {
    pub fn new(data: ExplainData, names: &mut FileNames) -> Self {
        let bodies =
            data.functions.iter().map(|it| &it.body).chain(data.sources.iter().map(|it| &it.body));
        let locations = (bodies.flat_map(|body| &body.sites).map(|site| site.location))
            .chain(data.subprograms.iter().map(|it| it.location))
            .chain(data.promotions.iter().filter_map(|it| it.location));
        let mut files = HashMap::new();
        for Location { file, .. } in locations {
            let path = &data.texts[file.0 as usize];
            files.entry(file).or_insert_with(|| names.get(&String::from_utf8_lossy(path)));
        }
        let is_library = |file: &Arc<str>| Line { file: file.clone(), number: 0 }.is_in_library();
        let numbered = || data.sources.iter().zip(0..);
        Self {
            is_library: data
                .subprograms
                .iter()
                .map(|it| is_library(&files[&it.location.file]))
                .collect(),
            by_symbol: numbered()
                .map(|(it, index)| (data.texts[it.symbol.0 as usize].clone(), index))
                .collect(),
            by_subprogram: numbered()
                .filter_map(|(it, index)| Some((it.body.subprogram?, index)))
                .collect(),
            has_variables: data.sources.iter().any(|it| !it.variable_sites.is_empty()),
            inlined_names: vec![OnceLock::new(); data.subprograms.len()],
            files,
            data,
        }
    }

    pub fn text(&self, text: Text) -> &[u8] {
        &self.data.texts[text.0 as usize]
    }

    pub fn source(&self, index: u32) -> &SourceFunction {
        &self.data.sources[index as usize]
    }

    /// The source function that is defined here under this symbol, if its body was kept.
    pub fn source_named(&self, symbol: &[u8]) -> Option<u32> {
        self.by_symbol.get(symbol).copied().filter(|&it| !self.source(it).body.blocks.is_empty())
    }

    pub fn source_with(&self, subprogram: u32) -> Option<u32> {
        self.by_subprogram.get(&subprogram).copied()
    }

    /// The symbol in a function's profile name.
    pub fn symbol_of<'a>(&self, function: &'a Function) -> &'a [u8] {
        match function.name.strip_prefix(&self.data.source_name[..]) {
            Some([b';' | b':', symbol @ ..]) => symbol,
            _ => &function.name,
        }
    }

    /// The source function that `function` was made from.
    pub fn source_of(&self, function: &Function) -> Option<u32> {
        let symbol = self.symbol_of(function);
        let original = memchr::memmem::find(symbol, SPECIALIZED_INFIX.as_bytes());
        let symbol = &symbol[..original.unwrap_or(symbol.len())];
        // A profile name lacks the byte that marks the name of an `asm` label.
        self.source_named(symbol).or_else(|| self.source_named(&[b"\x01", symbol].concat()))
    }

    pub fn is_library(&self, subprogram: u32) -> bool {
        self.is_library[subprogram as usize]
    }

    pub fn name_of(&self, subprogram: u32) -> String {
        String::from_utf8_lossy(self.text(self.data.subprograms[subprogram as usize].name)).into()
    }

    pub fn declaration(&self, subprogram: u32) -> Option<Place> {
        self.place(self.data.subprograms[subprogram as usize].location)
    }

    pub fn place(&self, Location { file, line, column }: Location) -> Option<Place> {
        (line > 0).then(|| Place { file: self.files[&file].clone(), line, column })
    }

    pub fn place_of(&self, body: &Body, site: Option<SiteId>) -> Option<Place> {
        self.place(body.sites[site?.0 as usize].location)
    }

    /// Whether a function of C or C++ is defined in another file than the one that was compiled.
    pub fn is_in_header(&self, subprogram: u32) -> bool {
        let compiled = String::from_utf8_lossy(&self.data.source_name);
        let name = compiled.rsplit('/').next().unwrap_or_default();
        self.declaration(subprogram)
            .is_some_and(|place| !place.is_rust() && !place.file.ends_with(name))
    }

    /// Whether its debug information has the variables of functions that rustc has inlined.
    pub fn has_variables(&self) -> bool {
        self.has_variables
    }

    /// The variants of an enum, as a pattern lists them.
    pub fn variants(&self, names: &[Text]) -> String {
        Vec::from_iter(names.iter().map(|&name| String::from_utf8_lossy(self.text(name))))
            .join(" | ")
    }

    pub fn origin(&self, body: &Body, site: SiteId) -> Option<Origin> {
        let mut stack = Vec::from_iter(inline_stack(body, site).map(|(_, site)| site));
        self.place(stack[0].location)?;
        let own = self.place(stack.pop()?.location)?.whole_line();
        let inlined = stack.into_iter().rev().filter_map(|site| {
            let (function, symbol) = self.inlined_names[site.subprogram as usize]
                .get_or_init(|| {
                    let symbol = self.text(self.data.subprograms[site.subprogram as usize].symbol);
                    (
                        Name::parse(&demangle(symbol)).short().into(),
                        String::from_utf8_lossy(symbol).into(),
                    )
                })
                .clone();
            Some(Inlined { function, symbol, line: self.place(site.location)?.whole_line() })
        });
        Some(Origin { own, inlined: inlined.collect() })
    }

    /// The generic arguments of a Rust function, which its legacy symbol does not have.
    pub fn generic_arguments(&self, subprogram: u32) -> Option<String> {
        let (name, symbol) =
            (self.name_of(subprogram), self.data.subprograms[subprogram as usize].symbol);
        let is_legacy = self.text(symbol).starts_with(b"_ZN") && is_rust_symbol(self.text(symbol));
        let start = name.find('<')?;
        is_legacy.then(|| name[start..].to_owned())
    }

    fn identity(&self, symbol: &[u8], is_local: bool, subprogram: Option<u32>) -> Identity {
        // Each codegen unit of Rust has its own local copy of an inline function, and each crate
        // its own symbol for the instance of a generic one.
        if let Some(subprogram) = subprogram
            && let Some(place) = self.declaration(subprogram).filter(Place::is_rust)
        {
            let path = demangle(self.text(self.data.subprograms[subprogram as usize].symbol));
            let scope = format!("{}:{} {}", place.file, place.line, self.name_of(subprogram));
            return Identity { scope: scope.as_bytes().into(), symbol: path.as_bytes().into() };
        }
        let scope =
            if is_local && !is_rust_symbol(symbol) { &self.data.source_name[..] } else { b"" };
        Identity {
            scope: scope.into(),
            symbol: symbol.strip_prefix(b"\x01").unwrap_or(symbol).into(),
        }
    }

    /// The function that this module calls by this symbol.
    pub fn identity_of_symbol(&self, symbol: &[u8]) -> Identity {
        match self.by_symbol.get(symbol) {
            Some(&source) => self.identity_of_source(source),
            None => self.identity(symbol, false, None),
        }
    }

    pub fn identity_of_source(&self, index: u32) -> Identity {
        let source = self.source(index);
        self.identity(self.text(source.symbol), source.is_local, source.body.subprogram)
    }

    pub fn identity_of(&self, function: &Function) -> Identity {
        let symbol = self.symbol_of(function);
        match self.source_of(function) {
            Some(source) => self.identity_of_source(source),
            None => self.identity(symbol, symbol != function.name, function.body.subprogram),
        }
    }

    pub fn identity_of_subprogram(&self, subprogram: u32) -> Identity {
        match self.source_with(subprogram) {
            Some(source) => self.identity_of_source(source),
            None => {
                let symbol = self.text(self.data.subprograms[subprogram as usize].symbol);
                self.identity(symbol, false, Some(subprogram))
            }
        }
    }

    /// The name that a profile would have for a function.
    pub fn profile_name_of(&self, subprogram: u32) -> Vec<u8> {
        let of_source = self.source_with(subprogram).map(|source| self.source(source).symbol);
        self.profile_name(
            self.text(of_source.unwrap_or(self.data.subprograms[subprogram as usize].symbol)),
        )
    }

    /// The profile name of the function that this module calls by this symbol.
    pub fn profile_name(&self, symbol: &[u8]) -> Vec<u8> {
        match self.by_symbol.get(symbol).is_some_and(|&index| self.source(index).is_local) {
            true => [&self.data.source_name, symbol].join(&b';'),
            false => symbol.to_vec(),
        }
    }
}
