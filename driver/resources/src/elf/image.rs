//! An ELF file as it would be loaded into memory.
//!
//! A relocatable object is laid out and relocated here, so that the instruction decoders can treat
//! it like a linked file. Symbols that other files define get synthetic addresses.

use anyhow::{Context, Result, ensure};
use object::{
    Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SectionFlags, SymbolKind, elf,
};
use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

/// The starts of the synthetic address ranges. They are close enough together for a direct call to
/// reach an import.
const FIRST_GOT_ENTRY: u64 = 0x0d00_0000;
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
    /// Describes a relocation, given its type and its size in bits. Returns `None` for one that
    /// does not affect the analysis.
    pub relocation: fn(u32, u8) -> Option<Relocation>,
    /// The `IRELATIVE` relocation type, whose value comes from an ifunc resolver.
    pub irelative: u32,
    /// Given code and its address, returns the GOT entry that it jumps through if it is a PLT
    /// entry.
    pub got_entry_of_plt: fn(&[u8], u64) -> Option<u64>,
}

pub struct Relocation {
    pub field: Field,
    /// Whether it refers to the symbol's GOT entry instead of the symbol itself.
    pub is_got: bool,
}

pub enum Field {
    Pointer,
    Absolute32,
    Relative32,
    /// An immediate in a 32-bit instruction. The function takes the target value and the
    /// instruction's address, and returns the bits to set.
    Bits(fn(u64, u64) -> u32),
}

pub struct Image<'a> {
    linking: &'a Linking,
    sections: BTreeMap<u64, Cow<'a, [u8]>>,
    /// Sorted by address.
    pub functions: Vec<Symbol>,
    pub imports: HashMap<u64, String>,
    /// The contents of each GOT entry, keyed by the entry's address.
    pub got: HashMap<u64, u64>,
    /// The values that dynamic relocations write, keyed by the address that they are written to.
    pointers: HashMap<u64, u64>,
    /// The pointers in data through which the program itself may make an indirect call.
    pub address_taken: Vec<u64>,
}

fn name_of(symbol: &object::Symbol) -> String {
    String::from_utf8_lossy(symbol.name_bytes().unwrap_or_default()).into_owned()
}

fn is_loaded<'a>(section: &impl ObjectSection<'a>) -> bool {
    matches!(section.flags(), SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0)
}

/// Whether the pointers in this section are followed only by the loader, the unwinder or the
/// profiling runtime, so that they do not make a function a target of indirect calls.
fn is_runtime_metadata(name: &str) -> bool {
    let arrays = [".init_array", ".fini_array", ".preinit_array"];
    let others = [".eh_frame", ".gcc_except_table", ".dyn", ".rela", "__llvm_prf"];
    arrays.iter().chain(&others).any(|prefix| name.starts_with(prefix))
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
            got: HashMap::new(),
            pointers: HashMap::new(),
            address_taken: Vec::new(),
        };
        let (mut starts, mut next) = (HashMap::new(), FIRST_SECTION);
        for section in elf.sections().filter(is_loaded) {
            let data = section.data().context("it is cut off or damaged; build it again")?;
            let start = if is_object { next } else { section.address() };
            starts.insert(section.index(), if is_object { next } else { 0 });
            next += (data.len() as u64 + 16).next_multiple_of(16);
            if !data.is_empty() {
                image.sections.insert(start, Cow::Borrowed(data));
            }
        }
        let address = |symbol: &object::Symbol| {
            Some(starts.get(&symbol.section_index()?)?.wrapping_add(symbol.address()))
        };
        for symbol in elf.symbols().filter(|it| it.kind() == SymbolKind::Text && it.size() > 0) {
            let Some(start) = address(&symbol) else { continue };
            let (name, code) = (name_of(&symbol), start..start.saturating_add(symbol.size()));
            image.functions.push(Symbol { name, is_global: symbol.is_global(), code });
        }
        // If a function has several symbols, prefer a global one.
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
        self.imports.entry(address).or_insert_with(|| name_of(symbol));
        address
    }

    fn relocate_object(
        &mut self,
        elf: &object::File,
        starts: &HashMap<object::SectionIndex, u64>,
        address: impl Fn(&object::Symbol) -> Option<u64>,
    ) {
        for section in elf.sections().filter(|section| {
            is_loaded(section) && !is_runtime_metadata(section.name().unwrap_or_default())
        }) {
            let start = starts[&section.index()];
            for (offset, relocation) in section.relocations() {
                let (RelocationTarget::Symbol(index), RelocationFlags::Elf { r_type }) =
                    (relocation.target(), relocation.flags())
                else {
                    continue;
                };
                let Ok(symbol) = elf.symbol_by_index(index) else { continue };
                let place = start.wrapping_add(offset);
                let mut target = address(&symbol)
                    .unwrap_or_else(|| self.import(FIRST_IMPORT_OF_OBJECT, &symbol));
                let Some(Relocation { field, is_got }) =
                    (self.linking.relocation)(r_type, relocation.size())
                else {
                    continue;
                };
                if is_got {
                    let slot = FIRST_GOT_ENTRY + 8 * index.0 as u64;
                    self.got.insert(slot, std::mem::replace(&mut target, slot));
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
                self.address_taken.extend((bytes == 8).then_some(value));
                if let Some(data) = self.sections.get_mut(&start)
                    && let Some(rest) = data.to_mut().get_mut(offset as usize..)
                    && let Some(field) = rest.get_mut(..bytes)
                {
                    field.copy_from_slice(&value.to_le_bytes()[..bytes]);
                }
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
            let base = match symbol {
                Some(symbol) if symbol.is_definition() => symbol.address(),
                Some(symbol) => self.import(FIRST_IMPORT_OF_PROGRAM, &symbol),
                None => 0,
            };
            // What an ifunc's resolver will choose is not known.
            let is_ifunc =
                relocation.flags() == RelocationFlags::Elf { r_type: self.linking.irelative };
            let value = if is_ifunc { 0 } else { base.wrapping_add_signed(relocation.addend()) };
            self.pointers.insert(place, value);
        }
        // A non-PIE executable, or a file with RELR relocations, stores its pointers in place.
        let has_pointers_in_place =
            elf.kind() == ObjectKind::Executable || elf.section_by_name(".relr.dyn").is_some();
        for section in elf.sections().filter(is_loaded) {
            let (name, start) = (section.name().unwrap_or_default(), section.address());
            if section.kind() == object::SectionKind::Text || is_runtime_metadata(name) {
                continue;
            }
            let end = start.saturating_add(section.data().map_or(0, <[u8]>::len) as u64);
            for place in (start.next_multiple_of(8)..end).step_by(8) {
                let value = match has_pointers_in_place {
                    true => self.pointer_at(place),
                    false => self.pointers.get(&place).copied(),
                };
                match value.filter(|&value| value != 0) {
                    Some(value) if name.starts_with(".got") => _ = self.got.insert(place, value),
                    value => self.address_taken.extend(value),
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
        let relocated = self.pointers.get(&address).copied();
        relocated.or_else(|| Some(u64::from_le_bytes(*self.bytes_at(address).first_chunk()?)))
    }

    /// The final target of a call to `address`, if there is a PLT entry at that address.
    fn plt_target(&self, address: u64) -> Option<u64> {
        self.got.get(&(self.linking.got_entry_of_plt)(self.bytes_at(address), address)?).copied()
    }

    pub fn function_at(&self, address: u64) -> Option<usize> {
        let containing = |address| {
            let after = self.functions.partition_point(|function| function.code.start <= address);
            after.checked_sub(1).filter(|&index| self.functions[index].code.contains(&address))
        };
        containing(address).or_else(|| containing(self.plt_target(address)?))
    }

    pub fn import_at(&self, address: u64) -> Option<&String> {
        self.imports.get(&address).or_else(|| self.imports.get(&self.plt_target(address)?))
    }
}
