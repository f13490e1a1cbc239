//! Symbol resolution: finds the modules that a link used, and the definition that each symbol
//! resolves to.

use crate::compile::Compile;
use crate::elf::{Object, Symbol};
use crate::inputs::InputFile;
use crate::linked_file::LinkedFile;
use crate::linker_call::LinkerCall;
use crate::script;
use pgokit_protocol::lto::ModuleId;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// An object that our passes compiled, and that the plain link took.
pub struct Module<'a> {
    pub id: ModuleId,
    /// As linkers print it.
    pub name: String,
    pub bytes: &'a [u8],
    pub object: Object<'a>,
    /// `None` unless its bitcode is known to match its machine code.
    pub compile: Option<Compile>,
}

/// Why a reference to a symbol may resolve to something other than a module's definition of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Redirect {
    /// A shared library exports it, so the loader may choose another.
    Interposable,
    /// A script assigns it, or it has several definitions of which one is strong.
    Replaceable,
    /// The link has `--wrap` for it.
    Wrapped,
}

/// What the link's objects do with one symbol that a module names.
#[derive(Default)]
struct Uses<'a> {
    /// The first definition in link order, with the index of its module.
    definition: Option<(usize, Symbol<'a>)>,
    /// Whether a module defines it or refers to it strongly, so that the plain link has resolved
    /// it.
    is_resolved: bool,
    /// Whether more than one object names it, or the linked file exports it.
    is_shared: bool,
}

pub struct Resolution<'a> {
    /// In link order.
    pub modules: Vec<Module<'a>>,
    /// The objects with bitcode that were linked, but changed after their compile.
    pub edited: Vec<String>,
    symbols: HashMap<&'a [u8], Uses<'a>>,
    redirects: HashMap<Vec<u8>, Redirect>,
}

impl<'a> Resolution<'a> {
    /// `compile_of` tells how an object or archive member was compiled.
    pub fn new(
        call: &LinkerCall,
        files: &'a [InputFile],
        scripts: &[&[u8]],
        plain: &LinkedFile,
        compile_of: impl Fn(&InputFile, &[u8]) -> Option<Compile>,
    ) -> Self {
        let Candidates { modules, foreign, edited } = Candidates::find(files, plain, compile_of);
        let mut found =
            Self { modules, edited, symbols: HashMap::new(), redirects: HashMap::new() };
        let ours = found.modules.iter().map(|module| &module.object).zip((0..).map(Some));
        // We cannot tell whether the link used a foreign object, so assume that it did.
        let objects = ours.chain(foreign.iter().map(|object| (object, None)));
        let mut contested = Vec::new();
        for (object, number) in objects {
            for &symbol in &object.symbols {
                let uses = match (found.symbols.entry(symbol.name), number) {
                    (Entry::Occupied(known), _) => {
                        let uses = known.into_mut();
                        uses.is_shared = true;
                        uses
                    }
                    (Entry::Vacant(new), Some(_)) => new.insert(Uses::default()),
                    (Entry::Vacant(_), None) => continue,
                };
                let is_contested =
                    |(_, first): (_, Symbol)| first.is_strong() || symbol.is_strong();
                if symbol.is_defined() && uses.definition.is_some_and(is_contested) {
                    contested.push(symbol.name);
                }
                if let Some(number) = number {
                    uses.is_resolved |= symbol.is_defined() || !symbol.is_weak();
                    if symbol.is_defined() {
                        uses.definition.get_or_insert((number, symbol));
                    }
                }
            }
        }
        contested.into_iter().for_each(|name| found.redirect(name, Redirect::Replaceable));
        for name in plain.exports() {
            found.symbols.get_mut(name).into_iter().for_each(|uses| uses.is_shared = true);
        }
        let statements = scripts.iter().copied().chain(call.assignments.iter().map(Vec::as_slice));
        for name in statements.flat_map(script::assigned_symbols) {
            found.redirect(name, Redirect::Replaceable);
        }
        if call.is_shared {
            let interposable = plain.interposable(call.symbolic);
            interposable.for_each(|name| found.redirect(name, Redirect::Interposable));
        }
        call.wrapped.iter().for_each(|name| found.redirect(name, Redirect::Wrapped));
        found
    }

    fn redirect(&mut self, name: &[u8], why: Redirect) {
        let known = self.redirects.entry(name.to_vec()).or_insert(why);
        *known = why.max(*known);
    }

    pub fn redirect_of(&self, name: &[u8]) -> Option<Redirect> {
        self.redirects.get(name).copied()
    }

    /// The prevailing definition with the index of its module, if every reference is sure to get
    /// it.
    pub fn final_definition(&self, name: &[u8]) -> Option<(usize, Symbol<'a>)> {
        if self.redirects.contains_key(name) { None } else { self.symbols.get(name)?.definition }
    }

    pub fn is_resolved(&self, name: &[u8]) -> bool {
        self.symbols.get(name).is_some_and(|uses| uses.is_resolved)
    }

    /// Whether one module defines it, and nothing else in the link knows of it.
    pub fn is_private(&self, name: &[u8]) -> bool {
        self.final_definition(name).is_some() && !self.symbols[name].is_shared
    }
}

/// The objects among a link's inputs. Objects of ours that the link did not use are left out.
struct Candidates<'a> {
    modules: Vec<Module<'a>>,
    /// Objects that do not correspond to exactly one of our modules. Only their symbols matter.
    foreign: Vec<Object<'a>>,
    edited: Vec<String>,
}

impl<'a> Candidates<'a> {
    fn find(
        files: &'a [InputFile],
        plain: &LinkedFile,
        compile_of: impl Fn(&InputFile, &[u8]) -> Option<Compile>,
    ) -> Self {
        let mut positions: HashMap<ModuleId, Vec<usize>> = HashMap::new();
        for (position, note) in plain.notes.iter().enumerate() {
            positions.entry(note.module).or_default().push(position);
        }
        let mut found = Self { modules: Vec::new(), foreign: Vec::new(), edited: Vec::new() };
        let mut holders: HashMap<ModuleId, Vec<&[u8]>> = HashMap::new();
        for file in files {
            for (part, bytes) in file.parts().into_iter().enumerate() {
                let Some(object) = Object::parse(bytes) else { continue };
                let linked =
                    object.notes.iter().filter(|note| positions.contains_key(&note.module));
                let linked = Vec::from_iter(linked.map(|note| note.module));
                if linked.is_empty() && !object.notes.is_empty() {
                    continue;
                }
                let is_seen = |id| holders.get(id).is_some_and(|it| it.contains(&bytes));
                if linked.iter().any(is_seen) {
                    continue;
                }
                linked.iter().for_each(|&id| holders.entry(id).or_default().push(bytes));
                let (name, compile) = (file.name_of(part), compile_of(file, bytes));
                if object.has_bitcode && compile.is_none() {
                    found.edited.push(name.clone());
                }
                match object.notes[..] {
                    [note] => {
                        found.modules.push(Module { id: note.module, name, bytes, object, compile })
                    }
                    _ => found.foreign.push(object),
                }
            }
        }
        // Where an object and an edited copy of it are both there, the notes cannot tell them
        // apart.
        let is_ambiguous =
            |module: &mut Module| positions[&module.id].len() > 1 || holders[&module.id].len() > 1;
        found.foreign.extend(found.modules.extract_if(.., is_ambiguous).map(|it| it.object));
        found.modules.sort_by_key(|module| positions[&module.id][0]);
        found
    }
}
