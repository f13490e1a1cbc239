//! Finds the source line and the inline stack of many addresses, in one pass over the DWARF.

use foldhash::HashMap;
use gimli::{
    AttributeValue, DebuggingInformationEntry, Dwarf, DwarfPackage, EndianSlice, LittleEndian,
    SectionId, Unit, UnitOffset, UnitRef, constants as dw,
};
use object::{Object, ObjectSection};
use pgokit_profdata::source::Source;
use std::borrow::Cow;
use std::path::Path;
use typed_arena::Arena;

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// A function's name and first line may be in a declaration that it refers to, at most this far away.
const MAX_REFERENCES: usize = 8;

#[derive(Clone, Copy, Default)]
pub(crate) struct Row {
    pub line: u32,
    pub column: u32,
    pub discriminator: u32,
}

/// A function, by itself or inlined at one call.
pub(crate) struct Scope {
    /// The index of the calling scope, which is always lower, and the place of the call.
    pub inlined_at: Option<(usize, Row)>,
    /// The symbol, where that is known.
    pub name: Vec<u8>,
    pub has_linkage_name: bool,
    /// Zero if the program has only line tables.
    pub first_line: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Found {
    pub row: Row,
    /// The innermost scope.
    pub scope: Option<usize>,
    /// An index into [`Lines::file_names`].
    pub file: usize,
    /// Whether it is in Rust's precompiled standard library, which no build of the user's compiles.
    pub is_precompiled: bool,
}

#[derive(Default)]
pub(crate) struct Lines {
    /// One for each address.
    pub found: Vec<Found>,
    pub scopes: Vec<Scope>,
    /// For each scope, the file of its call as an index into the names.
    pub call_files: Vec<usize>,
    /// Without their folders.
    pub file_names: Vec<Vec<u8>>,
}

fn section<'a>(
    elf: &object::File<'a>,
    name: Option<&str>,
    arena: &'a Arena<Vec<u8>>,
) -> gimli::Result<Reader<'a>> {
    let data = name.and_then(|name| elf.section_by_name(name)?.uncompressed_data().ok());
    let bytes = match data.unwrap_or_default() {
        Cow::Borrowed(bytes) => bytes,
        Cow::Owned(bytes) => &arena.alloc(bytes)[..],
    };
    Ok(Reader::new(bytes, LittleEndian))
}

struct Search<'s> {
    /// Sorted.
    addresses: &'s [u64],
    lines: Lines,
    /// The index in `lines.file_names` of each file of the current unit.
    files: HashMap<u64, usize>,
}

impl Lines {
    /// `addresses` must be sorted. With split DWARF, the package is looked for beside `program`.
    pub fn of(elf: &object::File, program: &Path, addresses: &[u64]) -> gimli::Result<Self> {
        let (arena, sources) = (Arena::new(), Arena::new());
        let dwarf = Dwarf::load(|id| section(elf, Some(id.name()), &arena))?;
        let open = |path: &Path| {
            let source = path.is_file().then(|| Source::open(path).ok())??;
            object::File::parse(sources.alloc(source).bytes()).ok()
        };
        let package = open(&program.with_added_extension("dwp")).and_then(|file| {
            let load = |id: SectionId| section(&file, id.dwo_name(), &arena);
            DwarfPackage::load(load, Reader::new(&[], LittleEndian)).ok()
        });
        let split_part = |unit: UnitRef<Reader>| -> Option<Dwarf<Reader>> {
            let id = unit.dwo_id?;
            package.as_ref().and_then(|it| it.find_cu(id, &dwarf).ok()?).or_else(|| {
                let name = unit.attr_string(unit.dwo_name().ok()??).ok()?.to_string_lossy();
                let folder = unit.comp_dir.map(|it| it.to_string_lossy()).unwrap_or_default();
                let file = open(&Path::new(&*folder).join(&*name))?;
                let mut part = Dwarf::load(|id| section(&file, id.dwo_name(), &arena)).ok()?;
                part.make_dwo(&dwarf);
                Some(part)
            })
        };
        let found = vec![Found::default(); addresses.len()];
        let lines = Self { found, file_names: vec![Vec::new()], ..Self::default() };
        let mut search = Search { addresses, lines, files: HashMap::default() };
        let units = units_of(&dwarf)?;
        for unit in units.iter().map(|unit| unit.unit_ref(&dwarf)) {
            if search.within(unit.unit_ranges()?)?.is_empty() {
                continue;
            }
            search.files.clear();
            search.read_rows(unit)?;
            let Some(part) = split_part(unit) else {
                search.read_scopes(unit, unit, &units)?;
                continue;
            };
            let mut own = units_of(&part)?;
            own.iter_mut().for_each(|it| it.copy_relocated_attributes(&unit));
            for split in own.iter().filter(|it| it.dwo_id == unit.dwo_id) {
                search.read_scopes(split.unit_ref(&part), unit, &own)?;
            }
        }
        Ok(search.lines)
    }
}

fn units_of<'a>(dwarf: &Dwarf<Reader<'a>>) -> gimli::Result<Vec<Unit<Reader<'a>>>> {
    let (mut headers, mut units) = (dwarf.units(), Vec::new());
    while let Some(header) = headers.next()? {
        units.push(dwarf.unit(header)?);
    }
    Ok(units)
}

fn number(entry: &DebuggingInformationEntry<Reader>, name: gimli::DwAt) -> u32 {
    entry.attr(name).ok().flatten().and_then(|it| it.udata_value()).unwrap_or(0) as u32
}

impl Search<'_> {
    /// The linker gives the address zero to code that it has discarded.
    fn indices(&self, start: u64, end: u64) -> std::ops::Range<usize> {
        let [first, last] =
            [start, end].map(|bound| self.addresses.partition_point(|&it| it < bound));
        if start == 0 || first > last { 0..0 } else { first..last }
    }

    fn within(&self, mut ranges: gimli::RangeIter<Reader>) -> gimli::Result<Vec<usize>> {
        let mut indices = Vec::new();
        while let Some(range) = ranges.next()? {
            indices.extend(self.indices(range.begin, range.end));
        }
        Ok(indices)
    }

    fn file(&mut self, unit: UnitRef<Reader>, index: u64) -> usize {
        *self.files.entry(index).or_insert_with(|| {
            let file = unit.line_program.as_ref().and_then(|it| it.header().file(index));
            let path = file.and_then(|it| unit.attr_string(it.path_name()).ok());
            let name = path.and_then(|it| it.slice().rsplit(|&byte| byte == b'/').next());
            self.lines.file_names.push(name.unwrap_or_default().to_vec());
            self.lines.file_names.len() - 1
        })
    }

    fn read_rows(&mut self, unit: UnitRef<Reader>) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let is_precompiled = unit.comp_dir.is_some_and(|folder| {
            folder.starts_with(b"/rustc/") || folder.starts_with(b"/rust/deps")
        });
        let (mut rows, mut previous) = (program.rows(), None::<gimli::LineRow>);
        let mut is_discarded = false;
        while let Some((_, &next)) = rows.next_row()? {
            let Some(row) = previous.replace(next).filter(|row| !row.end_sequence()) else {
                is_discarded = next.address() == 0;
                continue;
            };
            let indices = self.indices(row.address(), next.address());
            if is_discarded || indices.is_empty() {
                continue;
            }
            let column =
                if let gimli::ColumnType::Column(it) = row.column() { it.get() } else { 0 };
            let (line, file) = (row.line().map_or(0, u64::from), self.file(unit, row.file_index()));
            let [line, column, discriminator] =
                [line, column, row.discriminator()].map(|it| it as u32);
            let row = Row { line, column, discriminator };
            self.lines.found[indices].fill(Found { row, scope: None, file, is_precompiled });
        }
        Ok(())
    }

    /// `skeleton` has the unit's line table, and `units` are those that it may refer to.
    fn read_scopes<'a>(
        &mut self,
        unit: UnitRef<Reader<'a>>,
        skeleton: UnitRef<Reader<'a>>,
        units: &[Unit<Reader<'a>>],
    ) -> gimli::Result<()> {
        let (mut entries, mut depth, mut open) = (unit.entries(), 0, Vec::new());
        while let Some((step, entry)) = entries.next_dfs()? {
            depth += step;
            open.retain(|&(own, _)| own < depth);
            let is_inlined = entry.tag() == dw::DW_TAG_inlined_subroutine;
            let caller = if is_inlined { open.last().map(|&(_, scope)| scope) } else { None };
            if caller.is_none() && entry.tag() != dw::DW_TAG_subprogram {
                continue;
            }
            let indices = self.within(unit.die_ranges(entry)?)?;
            if indices.is_empty() {
                continue;
            }
            let attributes =
                [dw::DW_AT_call_line, dw::DW_AT_call_column, dw::DW_AT_GNU_discriminator];
            let [line, column, discriminator] = attributes.map(|name| number(entry, name));
            let inlined_at = caller.map(|caller| (caller, Row { line, column, discriminator }));
            let scope = self.lines.scopes.len();
            self.lines.scopes.push(Scope { inlined_at, ..describe(unit, entry.offset(), units)? });
            let file = self.file(skeleton, number(entry, dw::DW_AT_call_file).into());
            self.lines.call_files.push(file);
            indices.into_iter().for_each(|index| self.lines.found[index].scope = Some(scope));
            open.push((depth, scope));
        }
        Ok(())
    }
}

fn describe<'a>(
    start: UnitRef<Reader<'a>>,
    mut offset: UnitOffset,
    units: &[Unit<Reader<'a>>],
) -> gimli::Result<Scope> {
    let (mut unit, mut name, mut linkage_name, mut first_line) = (start, None, None, 0);
    for _ in 0..MAX_REFERENCES {
        let entry = unit.entry(offset)?;
        let text = |name| unit.attr_string(entry.attr_value(name).ok()??).ok();
        name = name.or_else(|| text(dw::DW_AT_name));
        linkage_name = linkage_name.or_else(|| text(dw::DW_AT_linkage_name));
        linkage_name = linkage_name.or_else(|| text(dw::DW_AT_MIPS_linkage_name));
        if first_line == 0 {
            first_line = number(&entry, dw::DW_AT_decl_line);
        }
        let origin = entry.attr_value(dw::DW_AT_abstract_origin)?;
        (unit, offset) = match origin.or(entry.attr_value(dw::DW_AT_specification)?) {
            Some(AttributeValue::UnitRef(offset)) => (unit, offset),
            Some(AttributeValue::DebugInfoRef(target)) => {
                let after = units.partition_point(|it| it.header.offset() <= target.into());
                let Some(other) = units[..after].last() else { break };
                let Some(offset) = target.to_unit_offset(&other.header) else { break };
                (other.unit_ref(unit.dwarf), offset)
            }
            _ => break,
        };
    }
    let name = linkage_name.or(name).map_or(Vec::new(), |name| name.to_vec());
    Ok(Scope { inlined_at: None, name, has_linkage_name: linkage_name.is_some(), first_line })
}
