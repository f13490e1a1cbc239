//! What there is to explain: a program with its survey, block map and debug lines, or an IR file's survey.

use crate::block_map::{self, MachineFunction};
use anyhow::{Context, Result, anyhow, ensure};
use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};
use pgokit_profdata::cli::demangle;
use pgokit_protocol::section;
use pgokit_protocol::survey::{self, Location, Survey};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// Symbols are looked for under this many nearest names.
const SUGGESTIONS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    /// Zero if it is not known.
    pub column: u32,
}

pub struct Subject {
    pub(crate) path: PathBuf,
    pub(crate) surveys: Vec<Survey>,
    pub(crate) functions: Vec<Function>,
    pub(crate) has_code: bool,
    lines: Option<addr2line::Loader>,
    /// What the user should know of its limits.
    pub remarks: Vec<String>,
}

/// A function as the IR had it, as the program has it, or both.
pub(crate) struct Function {
    /// As in a profile.
    pub symbol: Vec<u8>,
    pub name: String,
    /// The indices of its survey and of its description there.
    pub described: Option<(usize, usize)>,
    pub code: Option<MachineFunction>,
}

/// Without a local function's path, and without what ThinLTO adds to it.
fn bare(name: &[u8]) -> &[u8] {
    let symbol = name.rsplit(|&byte| byte == b';').next().unwrap_or(name);
    &symbol[..symbol.windows(6).position(|part| part == b".llvm.").unwrap_or(symbol.len())]
}

fn machine_functions(elf: &object::File) -> Result<Vec<MachineFunction>> {
    let mut functions = Vec::new();
    for map in elf
        .sections()
        .filter(|section| section.kind() == object::SectionKind::Elf(block_map::SECTION_TYPE))
    {
        functions.extend(block_map::parse(map.data()?)?);
    }
    Ok(functions)
}

/// The addresses of the machine blocks that training never reached, as far as a program records that.
pub fn never_run_ranges(program: &[u8]) -> Vec<Range<u64>> {
    let linked =
        object::File::parse(program).ok().filter(|elf| elf.kind() != ObjectKind::Relocatable);
    let functions = linked.and_then(|elf| machine_functions(&elf).ok()).unwrap_or_default();
    let trained = functions.iter().filter(|function| function.entry_count > 0);
    let blocks = trained
        .flat_map(|function| function.blocks.iter().filter(|block| function.count(block) < 0.1));
    blocks.map(|block| block.address..block.address + block.size).collect()
}

impl Subject {
    pub fn of_ir(path: &Path, surveys: Vec<Survey>) -> Self {
        let mut subject = Self {
            path: path.to_owned(),
            surveys,
            functions: Vec::new(),
            has_code: false,
            lines: None,
            remarks: Vec::new(),
        };
        // Each module that uses an inline function describes it.
        let mut seen = BTreeMap::new();
        for (module, survey) in subject.surveys.iter().enumerate() {
            survey.functions.iter().enumerate().for_each(|(index, function)| {
                _ = seen.entry(&function.name).or_insert((module, index))
            });
        }
        let function = |(symbol, place): (&Vec<u8>, _)| Function {
            symbol: symbol.clone(),
            name: demangle(bare(symbol)),
            described: Some(place),
            code: None,
        };
        subject.functions = seen.into_iter().map(function).collect();
        subject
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
        let surveys: Vec<Survey> =
            section::read(bytes).map_err(|error| anyhow!("{error}; build it again"))?;
        ensure!(
            !surveys.is_empty(),
            "this program keeps nothing to explain; build it with `pgokit profile-use` or `optimize`, with pgokit's own passes and without --no-explain"
        );
        let mut subject = Self::of_ir(path, surveys);
        subject.lines =
            elf.section_by_name(".debug_line").and_then(|_| addr2line::Loader::new(path).ok());
        subject.attach(&elf, machine_functions(&elf)?);
        if !subject.has_code {
            subject.remarks.push(format!("{} has no block map, so our own placement stands in for the real order; link with bfd or lld, and with lld under LTO", path.display()));
        }
        Ok(subject)
    }

    fn attach(&mut self, elf: &object::File, machine: Vec<MachineFunction>) {
        let mut by_symbol: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
        self.functions.iter().enumerate().for_each(|(index, function)| {
            by_symbol.entry(bare(&function.symbol).to_vec()).or_default().push(index)
        });
        // A local symbol follows the name of its file.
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
            let namesakes = names.iter().flat_map(|&(name, file)| {
                by_symbol.get(bare(name)).into_iter().flatten().map(move |&index| (index, file))
            });
            let fit = |&(index, file): &(usize, &[u8])| {
                let function = &self.functions[index];
                let is_of_file = function
                    .symbol
                    .split(|&byte| byte == b';')
                    .next()
                    .is_some_and(|path| path.ends_with(file));
                (
                    is_of_file,
                    self.description(function).and_then(|described| described.entry_count)
                        == Some(code.entry_count),
                )
            };
            match namesakes
                .filter(|&(index, _)| self.functions[index].code.is_none())
                .max_by_key(fit)
            {
                Some((index, _)) => self.functions[index].code = Some(code),
                None => self.functions.push(Function {
                    symbol: names[0].0.to_vec(),
                    name: demangle(bare(names[0].0)),
                    described: None,
                    code: Some(code),
                }),
            }
            self.has_code = true;
        }
    }

    pub fn was_built_from(&self, profile_id: u64) -> bool {
        self.surveys.iter().any(|survey| survey.profile_id == profile_id)
    }

    pub(crate) fn description(&self, function: &Function) -> Option<&survey::Function> {
        function.described.map(|(module, index)| &self.surveys[module].functions[index])
    }

    pub(crate) fn place(&self, module: usize, location: Option<Location>) -> Option<Place> {
        let Location { file, line, column } = location?;
        Some(Place {
            file: String::from_utf8_lossy(self.surveys[module].files.get(file as usize)?)
                .into_owned(),
            line,
            column,
        })
    }

    /// The first and the last source line of some code.
    pub(crate) fn places_of(&self, code: Range<u64>) -> [Option<Place>; 2] {
        let rows = self
            .lines
            .as_ref()
            .and_then(|lines| lines.find_location_range(code.start, code.end).ok());
        let known: Vec<_> = rows
            .into_iter()
            .flatten()
            .filter_map(|(_, _, row)| Some((row.file?, row.line?, row.column.unwrap_or(0))))
            .collect();
        [known.first(), known.last()].map(|row| {
            row.map(|&(file, line, column)| Place { file: file.to_owned(), line, column })
        })
    }

    /// The functions that go by this name: mangled or not, with or without their path and parameters.
    pub(crate) fn named(&self, wanted: &str) -> Result<Vec<&Function>> {
        fn short(function: &Function) -> &str {
            function.name.split('(').next().unwrap_or_default()
        }
        let tests: [&dyn Fn(&Function) -> bool; 2] = [
            &|function| {
                [
                    &function.symbol[..],
                    bare(&function.symbol),
                    function.name.as_bytes(),
                    short(function).as_bytes(),
                ]
                .contains(&wanted.as_bytes())
            },
            &|function| {
                short(function).strip_suffix(wanted).is_some_and(|path| path.ends_with("::"))
            },
        ];
        let found = tests
            .iter()
            .map(|test| Vec::from_iter(self.functions.iter().filter(|function| test(function))))
            .find(|found| !found.is_empty());
        found.with_context(|| {
            let likeness = |name: &str| {
                [name, name.rsplit("::").next().unwrap_or(name)]
                    .map(|name| strsim::jaro_winkler(wanted, name))
                    .into_iter()
                    .fold(0.0, f64::max)
            };
            let mut names: Vec<(f64, &str)> = self
                .functions
                .iter()
                .map(|function| (likeness(short(function)), short(function)))
                .collect();
            names.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
            names.dedup();
            let nearest: Vec<&str> =
                names.iter().take(SUGGESTIONS).map(|&(_, name)| name).collect();
            format!(
                "{} has no function `{wanted}`; the nearest are: {}",
                self.path.display(),
                nearest.join(", ")
            )
        })
    }
}
