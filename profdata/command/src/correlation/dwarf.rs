//! Finds the counters that DWARF describes, as `DwarfInstrProfCorrelator` does in LLVM's
//! `InstrProfCorrelator.cpp`.

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, Operation, RunTimeEndian, constants};
use object::{Object, ObjectSection};
use pgokit_io::Printable;
use pgokit_profdata::{Error, ErrorKind, Result};
use std::borrow::Cow;
use std::ops::Range;

const ANNOTATION: DwTag = DwTag(0x6000);
const COUNTERS_PREFIX: &[u8] = pgokit_objfile::names::COUNTERS_PREFIX.as_bytes();
/// The limit on the decompressed size of one section.
const MAX_SECTION_BYTES: u64 = 4 << 30;

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;
type Unit<'a> = gimli::UnitRef<'a, Bytes<'a>>;
type Entry<'a, 'unit> = gimli::DebuggingInformationEntry<'unit, 'unit, Bytes<'a>>;

/// One function's counters.
pub(crate) struct Probe {
    /// The function's name in profiles.
    pub name: Vec<u8>,
    pub hash: u64,
    /// Bytes into the section of the counters.
    pub counters_at: u64,
    pub counter_count: u32,
    pub symbol: Option<Vec<u8>>,
    pub file: Option<Vec<u8>>,
    pub line: Option<u64>,
}

/// The probes within `counters`, and a warning for each that cannot be used. An inline function
/// comes once for each unit that has a copy of it.
pub(super) fn probes(
    elf: &object::File,
    counters: &Range<u64>,
) -> Result<(Vec<Probe>, Vec<Error>)> {
    let endian = if elf.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let sections = gimli::DwarfSections::load(|id| section(elf, id))?;
    let dwarf = sections.borrow(|bytes| EndianSlice::new(bytes, endian));
    let mut search = Search { counters, probes: Vec::new(), warnings: Vec::new() };
    let mut units = dwarf.units();
    while let Some(header) = units.next().map_err(damaged)? {
        dwarf.unit(header).and_then(|unit| search.unit(unit.unit_ref(&dwarf))).map_err(damaged)?;
    }
    Ok((search.probes, search.warnings))
}

fn section<'a>(elf: &object::File<'a>, id: gimli::SectionId) -> Result<Cow<'a, [u8]>> {
    use gimli::SectionId::*;
    let is_needed = matches!(
        id,
        DebugAbbrev | DebugAddr | DebugInfo | DebugLine | DebugLineStr | DebugStr | DebugStrOffsets
    );
    let (true, Some(section)) = (is_needed, elf.section_by_name(id.name())) else {
        return Ok(Cow::default());
    };
    let stored = section.compressed_data().map_err(damaged)?;
    if stored.format != object::CompressionFormat::None
        && stored.uncompressed_size > MAX_SECTION_BYTES
    {
        let cause = format!("{} inflates to more than {} GiB", id.name(), MAX_SECTION_BYTES >> 30);
        return Err(Error::new(ErrorKind::TooLarge, cause).fix("link without -gz"));
    }
    stored.decompress().map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Damaged, format!("damaged debug info: {cause}"))
        .fix("restore the program from a good copy")
}

struct Search<'a> {
    counters: &'a Range<u64>,
    probes: Vec<Probe>,
    warnings: Vec<Error>,
}

impl Search<'_> {
    fn unit(&mut self, unit: Unit<'_>) -> gimli::Result<()> {
        // For each entry from the root to the current one, its offset if it is a function.
        let mut ancestors = Vec::new();
        let mut entries = unit.entries();
        while let Some((step, entry)) = entries.next_dfs()? {
            ancestors.truncate(ancestors.len().saturating_add_signed(step - 1));
            if let Some(&Some(function)) = ancestors.last()
                && entry.tag() == constants::DW_TAG_variable
                && entry.has_children()
                && text(unit, entry.attr_value(constants::DW_AT_name)?)
                    .is_some_and(|name| name.starts_with(COUNTERS_PREFIX))
            {
                self.variable(unit, &unit.entry(function)?, entry)?;
            }
            ancestors.push((entry.tag() == constants::DW_TAG_subprogram).then(|| entry.offset()));
        }
        Ok(())
    }

    fn variable<'a>(
        &mut self,
        unit: Unit<'a>,
        function: &Entry<'a, '_>,
        variable: &Entry<'a, '_>,
    ) -> gimli::Result<()> {
        // Counters that the linker or the optimizer removed have no address, or address zero.
        let Some(address) = address(unit, variable)?.filter(|at| self.counters.contains(at)) else {
            return Ok(());
        };
        let (mut name, mut hash, mut count) = (None, None, None);
        let mut tree = unit.entries_tree(Some(variable.offset()))?;
        let mut children = tree.root()?.children();
        while let Some(child) = children.next()? {
            let child = child.entry();
            if child.tag() != ANNOTATION {
                continue;
            }
            let value = child.attr_value(constants::DW_AT_const_value)?;
            let number = value.and_then(|value| value.udata_value());
            match text(unit, child.attr_value(constants::DW_AT_name)?) {
                Some(b"Function Name") => name = text(unit, value),
                Some(b"CFG Hash") => hash = number,
                Some(b"Num Counters") => count = number.and_then(|count| count.try_into().ok()),
                _ => {}
            }
        }
        let of_function = |attribute| inherited(unit, function, attribute);
        let symbol = text(unit, of_function(constants::DW_AT_linkage_name)?)
            .or(text(unit, of_function(constants::DW_AT_name)?));
        let (Some(name), Some(hash), Some(counter_count)) = (name, hash, count) else {
            let cause = format!(
                "{}: the description of its counters is incomplete, so they are left out",
                Printable(name.or(symbol).unwrap_or(b"a function without a name"))
            );
            self.warnings.push(Error::new(ErrorKind::Damaged, cause));
            return Ok(());
        };
        self.probes.push(Probe {
            name: name.to_vec(),
            hash,
            counters_at: address - self.counters.start,
            counter_count,
            symbol: symbol.map(<[u8]>::to_vec),
            file: of_function(constants::DW_AT_decl_file)?.and_then(|file| path(unit, file)),
            line: of_function(constants::DW_AT_decl_line)?.and_then(|line| line.udata_value()),
        });
        Ok(())
    }
}

fn text<'a>(unit: Unit<'a>, value: Option<AttributeValue<Bytes<'a>>>) -> Option<&'a [u8]> {
    Some(unit.attr_string(value?).ok()?.slice())
}

fn address<'a>(unit: Unit<'a>, variable: &Entry<'a, '_>) -> gimli::Result<Option<u64>> {
    let location = variable.attr_value(constants::DW_AT_location)?;
    let Some(expression) = location.and_then(|value| value.exprloc_value()) else {
        return Ok(None);
    };
    match expression.operations(unit.encoding()).next()? {
        Some(Operation::Address { address }) => Ok(Some(address)),
        Some(Operation::AddressIndex { index }) => unit.address(index).map(Some),
        _ => Ok(None),
    }
}

/// An attribute of a function, following `DW_AT_abstract_origin` and `DW_AT_specification` if it is
/// missing.
fn inherited<'a>(
    unit: Unit<'a>,
    function: &Entry<'a, '_>,
    attribute: DwAt,
) -> gimli::Result<Option<AttributeValue<Bytes<'a>>>> {
    let mut entry = unit.unit.entry(function.offset())?;
    for link in [constants::DW_AT_abstract_origin, constants::DW_AT_specification] {
        if entry.attr_value(attribute)?.is_none()
            && let Some(AttributeValue::UnitRef(offset)) = entry.attr_value(link)?
        {
            entry = unit.unit.entry(offset)?;
        }
    }
    entry.attr_value(attribute)
}

/// The path of a source file, from the folder in which it was compiled.
fn path<'a>(unit: Unit<'a>, file: AttributeValue<Bytes<'a>>) -> Option<Vec<u8>> {
    let AttributeValue::FileIndex(index) = file else { return None };
    let header = unit.unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let name = text(unit, Some(file.path_name()))?;
    let is_relative = file.directory_index() != 0 && !name.starts_with(b"/");
    Some(match text(unit, file.directory(header)) {
        Some(folder) if is_relative => [folder, b"/", name].concat(),
        _ => name.to_vec(),
    })
}
