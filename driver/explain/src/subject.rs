//! Loads the input of `pgokit explain`: either an executable with its explain data, block map and
//! debug lines, or the explain data of an IR file.

use crate::block_map::{self, MachineFunction};
use crate::copies::{self, CopyKind};
use crate::debug_info::DebugInfo;
use crate::demangle::{self, demangle};
use crate::function_report::CopyOf;
use crate::module::Module;
use crate::names::plain_symbol;
use crate::place::{FileNames, Place};
use crate::source::{Catalog, SourceFiles};
use anyhow::{Context, Result, anyhow, ensure};
use object::{Object, ObjectKind, ObjectSymbol, SymbolKind};
use pgokit_protocol::explain_data::{self, ExplainData, SiteId};
use pgokit_protocol::section;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Subject {
    pub(crate) path: PathBuf,
    pub(crate) modules: Vec<Module>,
    pub(crate) catalog: Catalog,
    pub(crate) functions: Vec<Function>,
    pub(crate) has_code: bool,
    pub(crate) debug_info: Option<DebugInfo>,
    pub(crate) files: Arc<SourceFiles>,
    /// Notes for the user on what cannot be shown for this input.
    pub remarks: Vec<String>,
}

/// A function that has explain data, machine code, or counts in the source.
#[derive(Default)]
pub(crate) struct Function {
    /// The function's name in the profile.
    pub symbol: Vec<u8>,
    pub name: String,
    /// The index of its module in `modules`, and its index within that module.
    pub described: Option<(usize, usize)>,
    pub code: Option<MachineFunction>,
    /// Its index in the catalog. A copy has none.
    pub written: Option<usize>,
    pub copy: Option<CopyOf>,
}

/// The explain data of one function.
#[derive(Clone, Copy)]
pub(crate) struct Description<'a> {
    pub module: &'a Module,
    pub function: &'a explain_data::Function,
}

impl<'a> Description<'a> {
    pub fn counts(self) -> Option<&'a explain_data::Counts> {
        self.function.counts.as_ref()
    }

    pub fn place(self, site: Option<SiteId>) -> Option<Place> {
        self.module.place_of(&self.function.body, site)
    }
}

impl Function {
    fn named(symbol: &[u8]) -> Self {
        Self { symbol: symbol.to_vec(), name: demangle(plain_symbol(symbol)), ..Self::default() }
    }
}

impl Subject {
    pub fn of_ir(path: &Path, modules: Vec<ExplainData>) -> Self {
        let mut subject = Self::of_modules(path, modules);
        subject.add_sources();
        subject
    }

    fn of_modules(path: &Path, modules: Vec<ExplainData>) -> Self {
        // Every module that uses an inline function describes it, but the profile may not match all
        // the copies. Prefer the first copy that has blocks.
        let mut described = BTreeMap::new();
        for (module, data) in modules.iter().enumerate() {
            for (index, function) in data.functions.iter().enumerate() {
                let first = described.entry(&function.name).or_insert((module, index));
                if modules[first.0].functions[first.1].body.blocks.is_empty()
                    && !function.body.blocks.is_empty()
                {
                    *first = (module, index);
                }
            }
        }
        let function = |(symbol, indices): (&Vec<u8>, _)| Function {
            described: Some(indices),
            ..Function::named(symbol)
        };
        let (functions, mut names) =
            (described.into_iter().map(function).collect(), FileNames::default());
        let modules = Vec::from_iter(modules.into_iter().map(|data| Module::new(data, &mut names)));
        Self {
            path: path.to_owned(),
            functions,
            catalog: Catalog::of(&modules),
            modules,
            has_code: false,
            debug_info: None,
            files: Arc::default(),
            remarks: Vec::new(),
        }
    }

    pub fn of_program(path: &Path, bytes: &[u8]) -> Result<Self> {
        Self::read_program(path, bytes).with_context(|| path.display().to_string())
    }

    fn read_program(path: &Path, bytes: &[u8]) -> Result<Self> {
        let elf = object::File::parse(bytes).ok().context(
            "this is neither an ELF program nor LLVM IR; name what `pgokit profile-use` built",
        )?;
        ensure!(
            elf.kind() != ObjectKind::Relocatable,
            "this is an object file; name the program or library that it is linked into"
        );
        ensure!(
            elf.symbol_table().is_some(),
            "this program is stripped; name it as it was before stripping, or link without -s"
        );
        let modules: Vec<ExplainData> =
            section::read(bytes).map_err(|error| anyhow!("{error}; build it again"))?;
        ensure!(
            !modules.is_empty(),
            "this program keeps nothing to explain; build it with `pgokit profile-use` or `optimize`, with pgokit's own passes and without --no-explain"
        );
        let mut subject = Self::of_modules(path, modules);
        subject.debug_info = elf.section_by_name(".debug_line").and_then(|_| DebugInfo::open(path));
        subject.attach(&elf, block_map::read(&elf)?);
        subject.add_sources();
        if !subject.has_code {
            subject.remarks.push(format!("{} has no block map, so an estimated block order is shown instead of the real one; with -flto only lld keeps the map, and with rustc any linker but gold does", path.display()));
        }
        Ok(subject)
    }

    /// Matches each function in the block map to its explain data, by symbol name. Among local
    /// functions of the same name, the source file decides, and then the entry count.
    fn attach(&mut self, elf: &object::File, machine: Vec<MachineFunction>) {
        let mut by_symbol: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
        for (index, function) in self.functions.iter().enumerate() {
            by_symbol.entry(plain_symbol(&function.symbol).to_vec()).or_default().push(index);
        }
        // In the symbol table, local symbols follow the `STT_FILE` symbol of their source file.
        let (mut symbols, mut file): (HashMap<u64, Vec<_>>, &[u8]) = (HashMap::new(), &[]);
        for symbol in elf.symbols() {
            match (symbol.kind(), symbol.name_bytes()) {
                (SymbolKind::File, Ok(name)) => file = name,
                (SymbolKind::Text, Ok(name)) => {
                    symbols.entry(symbol.address()).or_default().push((name, file))
                }
                _ => {}
            }
        }
        for code in machine {
            let Some(names) = symbols.get(&code.blocks[0].address) else { continue };
            let same_named = names.iter().flat_map(|&(name, file)| {
                by_symbol
                    .get(plain_symbol(name))
                    .into_iter()
                    .flatten()
                    .map(move |&index| (index, file))
            });
            let score = |&(index, file): &(usize, &[u8])| {
                let function = &self.functions[index];
                let path = function.symbol.split(|&byte| byte == b';').next();
                let entry_count = self.description(function).and_then(|it| it.function.entry_count);
                (
                    path.is_some_and(|path| path.ends_with(file)),
                    entry_count == Some(code.entry_count),
                )
            };
            let unmatched = same_named.filter(|&(index, _)| self.functions[index].code.is_none());
            match unmatched.max_by_key(score) {
                Some((index, _)) => self.functions[index].code = Some(code),
                None => self
                    .functions
                    .push(Function { code: Some(code), ..Function::named(names[0].0) }),
            }
            self.has_code = true;
        }
    }

    /// Gives each function of the catalog to the hottest of its copies, and adds those of the user
    /// that were inlined everywhere.
    fn add_sources(&mut self) {
        let mut copies_of = vec![Vec::new(); self.catalog.functions.len()];
        for (index, function) in self.functions.iter().enumerate() {
            if let Some(Description { module, function: described }) = self.description(function)
                && copies::original(plain_symbol(&function.symbol)).is_none()
                && let Some(written) = self.catalog.find(&module.identity_of(described))
            {
                copies_of[written].push((
                    function.code.as_ref().map(|it| it.entry_count),
                    described.entry_count,
                    index,
                ));
            }
        }
        let mut holders = Vec::new();
        for (index, (written, mut copies)) in
            self.catalog.functions.iter().zip(copies_of).enumerate()
        {
            let module = &self.modules[written.module];
            copies.sort_unstable();
            let holder = copies.pop().map_or(self.functions.len(), |(.., holder)| holder);
            if holder == self.functions.len() {
                if module.is_library(written.subprogram) && written.work == 0.0 {
                    holders.push(None);
                    continue;
                }
                self.functions.push(Function::named(&module.profile_name_of(written.subprogram)));
            }
            self.functions[holder].written = Some(index);
            let name = &mut self.functions[holder].name;
            if !name.ends_with('>') {
                name.extend(module.generic_arguments(written.subprogram));
            }
            holders.push(Some(holder));
            for (.., copy) in copies {
                let original =
                    Some(String::from_utf8_lossy(&self.functions[holder].symbol).into_owned());
                self.functions[copy].copy = Some(CopyOf { kind: CopyKind::OtherUnit, original });
            }
        }
        self.find_originals(&holders);
    }

    /// Links the functions whose symbols mark them as copies. `holders` has the function that
    /// stands for each one of the catalog.
    fn find_originals(&mut self, holders: &[Option<usize>]) {
        let mut by_symbol: HashMap<&[u8], Vec<&Function>> = HashMap::new();
        for function in self.functions.iter().filter(|function| self.has_run(function)) {
            by_symbol.entry(plain_symbol(&function.symbol)).or_default().push(function);
        }
        let copy_of = |function: &Function| {
            let (symbol, kind) = copies::original(plain_symbol(&function.symbol))?;
            let written = self
                .description(function)
                .and_then(|it| self.catalog.find(&it.module.identity_of(it.function)));
            let original = match (
                written.and_then(|it| holders[it]),
                by_symbol.get(symbol).map(Vec::as_slice),
            ) {
                (Some(holder), _) => {
                    Some(String::from_utf8_lossy(&self.functions[holder].symbol).into_owned())
                }
                (None, Some([Function { copy: Some(copy), .. }])) => copy.original.clone(),
                (None, Some([only])) => Some(String::from_utf8_lossy(&only.symbol).into_owned()),
                (None, _) => None,
            };
            Some(CopyOf { kind, original })
        };
        let found = Vec::from_iter(self.functions.iter().map(copy_of));
        for (function, copy) in self.functions.iter_mut().zip(found) {
            function.copy = copy.or(function.copy.take());
        }
    }

    /// Uses LLVM's demangler for the C++ names that ours can read only in part. `find` is called to
    /// locate `llvm-cxxfilt`, and only if there are such names.
    pub fn complete_names(&mut self, find: impl FnOnce() -> Option<PathBuf>) {
        let is_partial =
            |function: &&mut Function| demangle::needs_llvm(plain_symbol(&function.symbol));
        let partial: Vec<&mut Function> = self.functions.iter_mut().filter(is_partial).collect();
        if partial.is_empty() {
            return;
        }
        let symbols: Vec<&[u8]> =
            partial.iter().map(|function| plain_symbol(&function.symbol)).collect();
        let names = find().and_then(|cxxfilt| demangle::with_cxxfilt(&cxxfilt, &symbols));
        for (function, name) in partial.into_iter().zip(names.unwrap_or_default()) {
            if !name.starts_with("_Z") {
                function.name = name;
            }
        }
    }

    pub(crate) fn has_run(&self, function: &Function) -> bool {
        function.written.is_some()
            || self.description(function).is_some_and(|it| !it.function.body.blocks.is_empty())
            || function.code.as_ref().is_some_and(|code| code.entry_count > 0)
    }

    pub(crate) fn description(&self, function: &Function) -> Option<Description<'_>> {
        let (module, index) = function.described?;
        let module = &self.modules[module];
        Some(Description { module, function: &module.data.functions[index] })
    }
}
