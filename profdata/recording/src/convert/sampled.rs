//! The functions of one program that have samples, with their estimated counts.

use super::counts;
use crate::program::{Lines, MachineFunction, Program, find_debug_file};
use object::{Object, ObjectSymbol, SymbolKind};
use pgokit_cfg::{Flows, Observation, PerBlock};
use pgokit_names::symbols;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::ops::Range;
use std::path::PathBuf;

/// If more than this share of the time is not at the start of an instruction, other code was sampled.
const MAX_MISPLACED: f64 = 0.1;

pub(super) struct Symbol {
    pub addresses: Range<u64>,
    pub name: Vec<u8>,
}

pub(super) struct SampledFunction {
    /// An index into the program's symbols.
    pub symbol: usize,
    pub code: MachineFunction,
    pub observed: PerBlock<Observation>,
    pub counts: Flows,
    /// The index of its first instruction in the program's [`Lines`].
    pub first_index: usize,
}

#[derive(Default)]
pub(super) struct SampledProgram {
    /// These two are sorted by address.
    pub symbols: Vec<Symbol>,
    pub functions: Vec<SampledFunction>,
    pub lines: Lines,
}

/// The symbol of the function that this one is a part or a copy of.
fn original(symbol: &[u8]) -> &[u8] {
    let suffixes = [&b".cold"[..], b".whole", b".specialized", b".part", b".isra", b".constprop"];
    let stem = symbols::stem(symbol);
    suffixes.iter().find_map(|suffix| stem.strip_suffix(*suffix)).map_or(stem, original)
}

fn symbols_of(elf: &object::File) -> Vec<Symbol> {
    let all = elf.symbols().chain(elf.dynamic_symbols());
    let functions = all.filter(|it| it.kind() == SymbolKind::Text && it.size() > 0);
    let mut symbols = Vec::from_iter(functions.filter_map(|it| {
        let addresses = it.address()..it.address().checked_add(it.size())?;
        Some(Symbol { addresses, name: original(it.name_bytes().ok()?).to_vec() })
    }));
    // Of two aliases the later name is kept, which for a C++ constructor is the one with the body.
    symbols.sort_by(|a, b| a.addresses.start.cmp(&b.addresses.start).then(b.name.cmp(&a.name)));
    symbols.dedup_by(|later, first| later.addresses.start < first.addresses.end);
    symbols
}

impl SampledProgram {
    /// `times` has the nanoseconds at each address, in order. One sample stands for `period` of them.
    pub fn of(
        program: &Program,
        debug_folders: &[PathBuf],
        times: &[(u64, f64)],
        period: f64,
    ) -> Result<Self> {
        let debug_file = find_debug_file(program, debug_folders);
        let source = debug_file.as_ref().unwrap_or(&program.source);
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorKind::Damaged, format!("cannot read its debug information: {cause}"))
                .fix("build it again")
        };
        let elf = source.checked(object::File::parse(source.bytes()).map_err(|it| damaged(&it)))?;
        if elf.section_by_name(".debug_line").is_none() {
            return Ok(Self::default());
        }
        let mut sampled = Self { symbols: symbols_of(&elf), ..Self::default() };
        let (mut addresses, mut misplaced, mut decoded) = (Vec::new(), 0.0, 0.0);
        let symbol_of = |&(address, _): &(u64, f64)| symbol_at(&sampled.symbols, address);
        for own in times.chunk_by(|a, b| symbol_of(a) == symbol_of(b)) {
            let Some(symbol) = symbol_of(&own[0]) else { continue };
            let Some(code) = MachineFunction::decode(program, &sampled.symbols[symbol].addresses)
            else {
                continue;
            };
            let mut samples = vec![0.0; code.instructions.len()];
            for &(address, time) in own {
                decoded += time;
                match code.index_at(address) {
                    Some(index) => samples[index] = time / period,
                    None => misplaced += time,
                }
            }
            let observed = counts::observe(&code, &samples);
            let Some(counts) = counts::estimate(&code, &observed) else { continue };
            let first_index = addresses.len();
            addresses.extend(code.instructions.iter().map(|it| it.address));
            sampled.functions.push(SampledFunction { symbol, code, observed, counts, first_index });
        }
        if misplaced > MAX_MISPLACED * decoded {
            let cause = "the samples do not fit its instructions, so they are of another build";
            let error = Error::new(ErrorKind::Incompatible, cause).in_file(&program.path);
            return Err(error.fix("name the very file that ran"));
        }
        let lines = Lines::of(&elf, &program.path, &addresses).map_err(|it| damaged(&it));
        sampled.lines = source.checked(program.source.checked(Ok(())).and(lines))?;
        Ok(sampled)
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        symbol_at(&self.symbols, address).map(|index| &self.symbols[index])
    }

    pub fn function_at(&self, address: u64) -> Option<&SampledFunction> {
        let symbol = symbol_at(&self.symbols, address)?;
        self.functions.get(self.functions.binary_search_by_key(&symbol, |it| it.symbol).ok()?)
    }

    /// Whether any instruction of the function has a source line.
    pub fn has_lines(&self, function: &SampledFunction) -> bool {
        let own = &self.lines.found[function.first_index..][..function.code.instructions.len()];
        own.iter().any(|found| found.row.line > 0)
    }
}

fn symbol_at(symbols: &[Symbol], address: u64) -> Option<usize> {
    let index = symbols.partition_point(|it| it.addresses.end <= address);
    symbols.get(index).filter(|it| it.addresses.contains(&address)).and(Some(index))
}
