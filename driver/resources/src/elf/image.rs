//! An ELF file as it would lie in memory. An object is laid out and relocated here, so that the
//! decoder sees no difference. What other files define gets an address too.

use anyhow::{Context, Result, ensure};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SectionFlags, SymbolKind, elf,
};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// Where made-up addresses start. Code stays within a direct call's reach of the imports.
const FIRST_SLOT: u64 = 0x0d00_0000;
const FIRST_IMPORT_OF_OBJECT: u64 = 0x0e00_0000;
const FIRST_SECTION: u64 = 0x1000_0000;
const FIRST_IMPORT_OF_PROGRAM: u64 = 1 << 62;

pub struct Symbol {
    pub name: String,
    pub is_global: bool,
    pub code: Range<u64>,
}

/// How an architecture's code refers to other code.
pub struct Linking {
    /// What a relocation of this type and of so many bits writes, if it matters here.
    pub relocation: fn(u32, u8) -> Option<Relocation>,
    /// The type of the relocation whose value an ifunc's resolver gives.
    pub chosen_at_load: u32,
    /// The slot that the code at this address jumps through, if it is a stub of the procedure
    /// linkage table.
    pub slot_of_stub: fn(&[u8], u64) -> Option<u64>,
}

pub struct Relocation {
    pub field: Field,
    /// Whether it names the symbol's slot in the global offset table, and not the symbol.
    pub is_of_slot: bool,
}

pub enum Field {
    Pointer,
    Absolute32,
    Relative32,
    /// Part of a 32-bit instruction: gives the bits to set, for a value and the instruction's address.
    Bits(fn(u64, u64) -> u32),
}

pub struct Image<'a> {
    linking: &'a Linking,
    sections: BTreeMap<u64, Cow<'a, [u8]>>,
    /// By address.
    pub functions: Vec<Symbol>,
    pub imports: HashMap<u64, String>,
    /// What each entry of the global offset table holds.
    pub slots: HashMap<u64, u64>,
    /// The addresses that data holds once it is relocated, by where they lie.
    pointers: HashMap<u64, u64>,
    /// Those of them through which the program itself may call.
    pub taken: Vec<u64>,
}

fn is_loaded<'a>(section: &impl ObjectSection<'a>) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0)
}

/// Only the loader and the unwinder follow the addresses in these.
fn is_for_the_system(name: &str) -> bool {
    [
        ".init_array",
        ".fini_array",
        ".preinit_array",
        ".eh_frame",
        ".gcc_except_table",
        ".dyn",
        ".rela",
        "__llvm_prf",
    ]
    .iter()
    .any(|start| name.starts_with(start))
}

impl<'a> Image<'a> {
    pub fn load(elf: &object::File<'a>, linking: &'a Linking) -> Result<Self> {
        ensure!(
            elf.symbol_table().is_some(),
            "it is stripped, so its functions cannot be found; name it as it was before stripping"
        );
        let is_object = elf.kind() == ObjectKind::Relocatable;
        let mut image = Self {
            linking,
            sections: BTreeMap::new(),
            functions: Vec::new(),
            imports: HashMap::new(),
            slots: HashMap::new(),
            pointers: HashMap::new(),
            taken: Vec::new(),
        };
        let (mut starts, mut next) = (HashMap::new(), FIRST_SECTION);
        for section in elf.sections().filter(is_loaded) {
            let (data, start) = (
                section.data().context("it is cut off or damaged; build it again")?,
                if is_object { next } else { section.address() },
            );
            starts.insert(section.index(), if is_object { next } else { 0 });
            next += (data.len() as u64 + 16).next_multiple_of(16);
            if !data.is_empty() {
                image.sections.insert(start, Cow::Borrowed(data));
            }
        }
        let address = |symbol: &object::Symbol| {
            Some(starts.get(&symbol.section_index()?)?.wrapping_add(symbol.address()))
        };
        for (symbol, start) in elf
            .symbols()
            .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
            .filter_map(|symbol| address(&symbol).map(|start| (symbol, start)))
        {
            let name =
                String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into_owned();
            image.functions.push(Symbol {
                name,
                is_global: symbol.is_global(),
                code: start..start.saturating_add(symbol.size()),
            });
        }
        // Of several names for one function, a global one is kept.
        image.functions.sort_by_key(|function| (function.code.start, !function.is_global));
        image.functions.dedup_by_key(|function| function.code.start);
        if is_object {
            image.relocate_object(elf, &starts, address);
        } else {
            image.relocate_program(elf);
        }
        Ok(image)
    }

    fn import(&mut self, first: u64, symbol: &object::Symbol) -> u64 {
        let address = first + 16 * symbol.index().0 as u64;
        self.imports.entry(address).or_insert_with(|| {
            String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into_owned()
        });
        address
    }

    fn relocate_object(
        &mut self,
        elf: &object::File,
        starts: &HashMap<object::SectionIndex, u64>,
        address: impl Fn(&object::Symbol) -> Option<u64>,
    ) {
        for section in elf.sections().filter(|section| {
            is_loaded(section) && !is_for_the_system(section.name().unwrap_or_default())
        }) {
            let start = starts[&section.index()];
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    continue;
                };
                let Ok(symbol) = elf.symbol_by_index(index) else { continue };
                let (place, mut target) = (
                    start.wrapping_add(offset),
                    address(&symbol)
                        .unwrap_or_else(|| self.import(FIRST_IMPORT_OF_OBJECT, &symbol)),
                );
                let Some(Relocation { field, is_of_slot }) =
                    (self.linking.relocation)(r_type, relocation.size())
                else {
                    continue;
                };
                if is_of_slot {
                    let slot = FIRST_SLOT + 8 * index.0 as u64;
                    self.slots.insert(slot, std::mem::replace(&mut target, slot));
                }
                let value = target.wrapping_add_signed(relocation.addend());
                let (value, bytes) = match field {
                    Field::Pointer => (value, 8),
                    Field::Absolute32 => (value, 4),
                    Field::Relative32 => (value.wrapping_sub(place), 4),
                    Field::Bits(bits) => {
                        let word = self.bytes_at(place).first_chunk().copied().unwrap_or_default();
                        ((u32::from_le_bytes(word) | bits(value, place)).into(), 4)
                    }
                };
                self.taken.extend((bytes == 8).then_some(value));
                let field = self
                    .sections
                    .get_mut(&start)
                    .and_then(|data| data.to_mut().get_mut(offset as usize..)?.get_mut(..bytes));
                field
                    .into_iter()
                    .for_each(|field| field.copy_from_slice(&value.to_le_bytes()[..bytes]));
            }
        }
    }

    fn relocate_program(&mut self, elf: &object::File) {
        for (place, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let symbol = match relocation.target() {
                RelocationTarget::Symbol(index) => {
                    elf.dynamic_symbol_table().and_then(|table| table.symbol_by_index(index).ok())
                }
                _ => None,
            };
            let base = symbol.map_or(0, |symbol| {
                if symbol.is_definition() {
                    symbol.address()
                } else {
                    self.import(FIRST_IMPORT_OF_PROGRAM, &symbol)
                }
            });
            // What an ifunc's resolver will choose is not known.
            let is_chosen_later =
                relocation.flags() == RelocationFlags::Elf { r_type: self.linking.chosen_at_load };
            self.pointers.insert(
                place,
                if is_chosen_later { 0 } else { base.wrapping_add_signed(relocation.addend()) },
            );
        }
        let (is_fixed, has_packed_relocations) =
            (elf.kind() == ObjectKind::Executable, elf.section_by_name(".relr.dyn").is_some());
        for section in elf
            .sections()
            .filter(|section| is_loaded(section) && section.kind() != object::SectionKind::Text)
        {
            let (name, length) =
                (section.name().unwrap_or_default(), section.data().map_or(0, <[u8]>::len) as u64);
            for place in (section.address().next_multiple_of(8)
                ..section.address().saturating_add(length))
                .step_by(8)
                .filter(|_| !is_for_the_system(name))
            {
                let value = if is_fixed || has_packed_relocations {
                    self.pointer_at(place)
                } else {
                    self.pointers.get(&place).copied()
                };
                match value.filter(|&value| value != 0) {
                    Some(value) if name.starts_with(".got") => _ = self.slots.insert(place, value),
                    value => self.taken.extend(value),
                }
            }
        }
    }

    /// The bytes from an address to the end of its section.
    pub fn bytes_at(&self, address: u64) -> &[u8] {
        let section = self.sections.range(..=address).next_back();
        section.and_then(|(start, data)| data.get((address - start) as usize..)).unwrap_or_default()
    }

    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        self.pointers
            .get(&address)
            .copied()
            .or_else(|| Some(u64::from_le_bytes(*self.bytes_at(address).first_chunk()?)))
    }

    /// Where a call to `address` ends up, if a stub of the procedure linkage table lies there.
    fn behind_stub(&self, address: u64) -> Option<u64> {
        self.slots.get(&(self.linking.slot_of_stub)(self.bytes_at(address), address)?).copied()
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        let holding = |address| {
            self.functions
                .partition_point(|function| function.code.start <= address)
                .checked_sub(1)
                .filter(|&index| self.functions[index].code.contains(&address))
        };
        holding(address).or_else(|| holding(self.behind_stub(address)?))
    }

    pub fn import_at(&self, address: u64) -> Option<&str> {
        self.imports
            .get(&address)
            .or_else(|| self.imports.get(&self.behind_stub(address)?))
            .map(String::as_str)
    }
}
