//! Loads the input of `pgokit explain`: either an executable with its explain data, block map and
//! debug lines, or the explain data of an IR file.

use crate::block_map::{self, MachineFunction};
use crate::debug_info::DebugInfo;
use crate::demangle::{self, demangle};
use crate::names::plain_symbol;
use crate::place::{FileNames, Place};
use anyhow::{Context, Result, anyhow, ensure};
use object::{Object, ObjectKind, ObjectSymbol, SymbolKind};
use pgokit_protocol::explain_data::{self, ExplainData, Location};
use pgokit_protocol::section;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Subject {
    pub(crate) path: PathBuf,
    pub(crate) modules: Vec<ExplainData>,
    /// The source file names of each module.
    files: Vec<Vec<Arc<str>>>,
    pub(crate) functions: Vec<Function>,
    pub(crate) has_code: bool,
    pub(crate) debug_info: Option<DebugInfo>,
    /// Notes for the user on what cannot be shown for this input.
    pub remarks: Vec<String>,
}

/// A function that has explain data, machine code, or both.
pub(crate) struct Function {
    /// The function's name in the profile.
    pub symbol: Vec<u8>,
    pub name: String,
    /// The index of its module in `modules`, and its index within that module.
    pub described: Option<(usize, usize)>,
    pub code: Option<MachineFunction>,
}

/// The explain data of one function.
#[derive(Clone, Copy)]
pub(crate) struct Description<'a> {
    pub function: &'a explain_data::Function,
    pub files: &'a [Arc<str>],
}

impl<'a> Description<'a> {
    pub fn counts(self) -> Option<&'a explain_data::Counts> {
        self.function.counts.as_ref()
    }

    pub fn place(self, location: Option<Location>) -> Option<Place> {
        place(self.files, location)
    }
}

fn place(files: &[Arc<str>], location: Option<Location>) -> Option<Place> {
    let Location { file, line, column } = location?;
    Some(Place { file: files.get(file as usize)?.clone(), line, column })
}

impl Subject {
    pub fn of_ir(path: &Path, modules: Vec<ExplainData>) -> Self {
        // Every module that uses an inline function describes it, but the profile may not match all
        // the copies. Prefer the first copy that has blocks.
        let mut described = BTreeMap::new();
        for (module, data) in modules.iter().enumerate() {
            for (index, function) in data.functions.iter().enumerate() {
                let first = described.entry(&function.name).or_insert((module, index));
                if modules[first.0].functions[first.1].blocks.is_empty()
                    && !function.blocks.is_empty()
                {
                    *first = (module, index);
                }
            }
        }
        let function = |(symbol, indices): (&Vec<u8>, _)| Function {
            symbol: symbol.clone(),
            name: demangle(plain_symbol(symbol)),
            described: Some(indices),
            code: None,
        };
        let mut names = FileNames::default();
        let files_of = |data: &ExplainData| {
            data.files.iter().map(|path| names.get(&String::from_utf8_lossy(path))).collect()
        };
        Self {
            path: path.to_owned(),
            functions: described.into_iter().map(function).collect(),
            files: modules.iter().map(files_of).collect(),
            modules,
            has_code: false,
            debug_info: None,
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
        let mut subject = Self::of_ir(path, modules);
        subject.debug_info = elf.section_by_name(".debug_line").and_then(|_| DebugInfo::open(path));
        subject.attach(&elf, block_map::read(&elf)?);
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
                None => self.functions.push(Function {
                    symbol: names[0].0.to_vec(),
                    name: demangle(plain_symbol(names[0].0)),
                    described: None,
                    code: Some(code),
                }),
            }
            self.has_code = true;
        }
    }

    pub fn was_built_from(&self, profile_id: u64) -> bool {
        self.modules.iter().any(|data| data.profile_id == profile_id)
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
        self.description(function).is_some_and(|described| !described.function.blocks.is_empty())
            || function.code.as_ref().is_some_and(|code| code.entry_count > 0)
    }

    pub(crate) fn description(&self, function: &Function) -> Option<Description<'_>> {
        let (module, index) = function.described?;
        let data = &self.modules[module];
        Some(Description { function: &data.functions[index], files: &self.files[module] })
    }

    pub(crate) fn place(&self, module: usize, location: Option<Location>) -> Option<Place> {
        place(&self.files[module], location)
    }
}
