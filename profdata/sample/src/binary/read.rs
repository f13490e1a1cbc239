//! Reads binary sample profiles. It must agree with LLVM's `SampleProfReader.cpp`.

use super::sections::{self, Section, SectionTable, after_version, flag};
use crate::names::{Name, Names};
use crate::profile::{Context, Frame, SampleProfile, add};
use crate::samples::{Call, Location, Losses, MAX_DEPTH, MAX_LINE, Samples, find, too_deep};
use pgokit_profdata::cursor::{Cursor, Endian};
use pgokit_profdata::sections::inflate;
use pgokit_profdata::{Cutoff, Error, ErrorKind, Result, Summary};

/// The limit on the total decompressed size of one file's sections.
const MAX_INFLATED_BYTES: u64 = 2 << 30;

pub fn read_plain(file: &[u8], names: &mut Names, losses: &mut Losses) -> Result<SampleProfile> {
    let (mut reader, mut cursor) = (Reader::new(names, losses), after_version(file)?);
    reader.summary(&mut cursor)?;
    reader.name_table(&mut cursor, 0)?;
    reader.functions(&mut cursor)?;
    // A file that is truncated between two functions can be detected only by this count.
    let expected = reader.profile.stored_summary.as_ref().map_or(0, |all| all.num_functions);
    if (reader.profile.functions.len() as u64) < expected {
        let cause = format_args!("it should hold {expected} functions");
        return Err(Error::cut_off(file.len(), cause));
    }
    Ok(reader.profile)
}

pub fn read_extensible(
    file: &[u8],
    names: &mut Names,
    losses: &mut Losses,
) -> Result<SampleProfile> {
    let mut reader = Reader::new(names, losses);
    let mut room = MAX_INFLATED_BYTES;
    for section in SectionTable::parse(file)?.sections {
        section.check_known()?;
        if section.size == 0 {
            continue;
        }
        let mut stored =
            Cursor::at(file, section.offset, "a section")?.section(section.size, "a section")?;
        if section.has(flag::COMPRESSED) {
            let plain = inflate_section(&mut stored, &mut room)?;
            let mut cursor =
                Cursor::new(&plain, Endian::Little).section(plain.len() as u64, "a section")?;
            // An offset into what was inflated would mean nothing to the user.
            reader.section(section, &mut cursor).map_err(|e| e.at(section.offset as usize))?;
        } else {
            reader.section(section, &mut stored)?;
        }
    }
    Ok(reader.profile)
}

fn inflate_section(stored: &mut Cursor<'_>, room: &mut u64) -> Result<Vec<u8>> {
    const WHAT: &str = "a compressed section";
    let start = stored.offset();
    let (size, packed_size) = (stored.leb128(WHAT)?, stored.leb128(WHAT)?);
    *room = room.checked_sub(size).ok_or_else(|| {
        let limit = MAX_INFLATED_BYTES >> 30;
        let cause = format!("the sections inflate to more than the limit of {limit} GiB");
        Error::new(ErrorKind::TooLarge, cause).at(start).fix("store the profile uncompressed")
    })?;
    let (packed, mut plain) = (stored.take(packed_size, WHAT)?, Vec::new());
    inflate(&mut flate2::Decompress::new(true), packed, size as usize, &mut plain)
        .ok_or_else(|| Error::damaged(start, "a compressed section does not inflate"))?;
    Ok(plain)
}

struct Reader<'a> {
    names: &'a mut Names,
    losses: &'a mut Losses,
    profile: SampleProfile,
    has_vtables: bool,
    /// The file refers to names and contexts by their indices in these tables.
    name_table: Vec<Name>,
    context_table: Vec<Context>,
    /// For each table entry that is a top-level function, its index in the profile.
    places: Vec<Option<usize>>,
}

impl<'a> Reader<'a> {
    fn new(names: &'a mut Names, losses: &'a mut Losses) -> Self {
        Self {
            names,
            losses,
            profile: SampleProfile::default(),
            has_vtables: false,
            name_table: Vec::new(),
            context_table: Vec::new(),
            places: Vec::new(),
        }
    }

    fn section(&mut self, section: Section, cursor: &mut Cursor<'_>) -> Result<()> {
        let is_table = matches!(
            section.section_type,
            sections::SUMMARY | sections::NAMES | sections::CONTEXTS
        );
        if is_table && !self.profile.functions.is_empty() {
            return Err(Error::damaged(cursor.offset(), "a table comes after its functions"));
        }
        match section.section_type {
            sections::SUMMARY => {
                let kind = &mut self.profile.kind;
                kind.partial = section.has(flag::PARTIAL);
                kind.context_sensitive = section.has(flag::CONTEXT_SENSITIVE);
                kind.flow_sensitive = section.has(flag::FLOW_SENSITIVE);
                kind.preinlined = section.has(flag::PREINLINED);
                self.has_vtables = section.has(flag::VTABLES);
                self.summary(cursor)?;
            }
            sections::NAMES => self.name_table(cursor, section.flags)?,
            sections::CONTEXTS => self.context_table(cursor)?,
            sections::FUNCTIONS => self.functions(cursor)?,
            sections::METADATA => self.all_metadata(cursor, section)?,
            sections::SYMBOL_LIST => {
                while !cursor.is_empty() {
                    self.profile.symbol_list.insert(cursor.c_string("a symbol")?.to_vec());
                }
            }
            // The offsets serve compilers, which read only some functions.
            _ => return Ok(()),
        }
        if cursor.is_empty() {
            Ok(())
        } else {
            Err(Error::damaged(cursor.offset(), "a section is longer than its content"))
        }
    }

    fn summary(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        const WHAT: &str = "the summary";
        let mut summary = Summary::default();
        summary.total_count = cursor.leb128(WHAT)?;
        summary.max_count = cursor.leb128(WHAT)?;
        summary.max_function_count = cursor.leb128(WHAT)?;
        summary.num_counts = cursor.leb128(WHAT)?;
        summary.num_functions = cursor.leb128(WHAT)?;
        for _ in 0..cursor.leb128(WHAT)? {
            let cutoff = small(cursor, u32::MAX, WHAT)?;
            let (min_count, num_counts) = (cursor.leb128(WHAT)?, cursor.leb128(WHAT)?);
            summary.cutoffs.push(Cutoff { cutoff, min_count, num_counts });
        }
        self.profile.stored_summary = Some(summary);
        Ok(())
    }

    fn name_table(&mut self, cursor: &mut Cursor<'_>, flags: u64) -> Result<()> {
        const WHAT: &str = "the table of names";
        self.name_table.clear();
        for _ in 0..cursor.leb128(WHAT)? {
            self.name_table.push(if flags & flag::FIXED_LENGTH_MD5 != 0 {
                self.names.add_hash(cursor.u64(WHAT)?)
            } else if flags & flag::MD5 != 0 {
                self.names.add_hash(cursor.leb128(WHAT)?)
            } else {
                self.names.add_text(cursor.c_string(WHAT)?)
            });
        }
        Ok(())
    }

    fn context_table(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        const WHAT: &str = "the table of contexts";
        self.context_table.clear();
        for _ in 0..cursor.leb128(WHAT)? {
            let mut frames = Vec::new();
            for _ in 0..cursor.leb128(WHAT)? {
                let name = self.name(cursor)?;
                frames.push(Frame { name, location: location(cursor, u32::MAX)? });
            }
            let Some(last) = frames.last_mut() else {
                return Err(Error::damaged(cursor.offset(), "a context is empty"));
            };
            last.location = Location::default();
            self.context_table.push(Context(frames.into()));
        }
        Ok(())
    }

    #[inline]
    fn name(&self, cursor: &mut Cursor<'_>) -> Result<Name> {
        Ok(self.name_table[index(cursor, self.name_table.len())?])
    }

    /// The size of the table by which the file refers to outermost functions.
    fn num_keys(&self) -> usize {
        if self.profile.kind.context_sensitive {
            self.context_table.len()
        } else {
            self.name_table.len()
        }
    }

    fn functions(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.places.resize(self.num_keys(), None);
        while !cursor.is_empty() {
            let (head, key) = (cursor.leb128("a function")?, index(cursor, self.num_keys())?);
            let samples = Samples { head, ..self.samples(cursor, 1)? };
            if let Some(place) = self.places[key] {
                self.profile.functions[place].add(samples, self.losses);
                continue;
            }
            let context = if self.profile.kind.context_sensitive {
                self.context_table[key].clone()
            } else {
                Context::of(self.name_table[key])
            };
            self.places[key] =
                Some(add(&mut self.profile.functions, context, samples, self.losses));
        }
        Ok(())
    }

    fn samples(&mut self, cursor: &mut Cursor<'_>, depth: usize) -> Result<Samples> {
        const WHAT: &str = "a function's samples";
        if depth > MAX_DEPTH {
            return Err(too_deep().at(cursor.offset()));
        }
        let mut samples = Samples { total: cursor.leb128(WHAT)?, ..Samples::default() };
        for _ in 0..list_length(cursor, &mut samples.lines)? {
            let location = location(cursor, MAX_LINE)?;
            samples.lines.push((location, cursor.leb128(WHAT)?));
            self.targets(cursor, location, &mut samples.calls)?;
        }
        for _ in 0..list_length(cursor, &mut samples.inlined)? {
            let call = Call { location: location(cursor, MAX_LINE)?, target: self.name(cursor)? };
            samples.inlined.push((call, self.samples(cursor, depth + 1)?));
        }
        if self.has_vtables {
            for _ in 0..cursor.leb128(WHAT)? {
                let location = location(cursor, MAX_LINE)?;
                self.targets(cursor, location, &mut samples.vtables)?;
            }
        }
        samples.normalize(self.losses);
        Ok(samples)
    }

    #[inline]
    fn targets(
        &self,
        cursor: &mut Cursor<'_>,
        location: Location,
        list: &mut Vec<(Call, u64)>,
    ) -> Result<()> {
        const WHAT: &str = "the targets of a call";
        for _ in 0..cursor.leb128(WHAT)? {
            list.push((Call { location, target: self.name(cursor)? }, cursor.leb128(WHAT)?));
        }
        Ok(())
    }

    fn all_metadata(&mut self, cursor: &mut Cursor<'_>, section: Section) -> Result<()> {
        self.profile.kind.probe_based = section.has(flag::CHECKSUMS);
        while !cursor.is_empty() {
            let place = self.places.get(index(cursor, self.num_keys())?).copied().flatten();
            let mut samples = Samples::default();
            // Move the samples out temporarily, because `metadata` borrows the reader too.
            let swap = |reader: &mut Self, samples: &mut Samples| {
                if let Some(place) = place {
                    std::mem::swap(&mut reader.profile.functions[place], samples);
                }
            };
            swap(self, &mut samples);
            self.metadata(cursor, section, &mut samples, 1)?;
            swap(self, &mut samples);
        }
        Ok(())
    }

    fn metadata(
        &self,
        cursor: &mut Cursor<'_>,
        section: Section,
        samples: &mut Samples,
        depth: usize,
    ) -> Result<()> {
        const WHAT: &str = "a function's metadata";
        if depth > MAX_DEPTH {
            return Err(too_deep().at(cursor.offset()));
        }
        if section.has(flag::CHECKSUMS) {
            samples.checksum = cursor.leb128(WHAT)?;
        }
        if section.has(flag::ATTRIBUTES) {
            samples.attributes = small(cursor, u32::MAX, WHAT)?;
        }
        if self.profile.kind.context_sensitive {
            return Ok(());
        }
        for _ in 0..cursor.leb128(WHAT)? {
            let call = Call { location: location(cursor, MAX_LINE)?, target: self.name(cursor)? };
            let callee = match find(&samples.inlined, &call) {
                Some(place) => &mut samples.inlined[place].1,
                None => &mut Samples::default(),
            };
            self.metadata(cursor, section, callee, depth + 1)?;
        }
        Ok(())
    }
}

/// Reads the length of a list and reserves capacity for it, capped in case the length is corrupt.
#[inline]
fn list_length<T>(cursor: &mut Cursor<'_>, list: &mut Vec<T>) -> Result<u64> {
    let length = cursor.leb128("the length of a list")?;
    list.reserve_exact(length.min(256) as usize);
    Ok(length)
}

#[inline]
fn small(cursor: &mut Cursor<'_>, limit: u32, what: &str) -> Result<u32> {
    match cursor.leb128(what)? {
        number if number <= limit.into() => Ok(number as u32),
        number => Err(Error::damaged(cursor.offset(), format_args!("{what} cannot be {number}"))),
    }
}

#[inline]
fn location(cursor: &mut Cursor<'_>, max_line: u32) -> Result<Location> {
    let line = small(cursor, max_line, "a line")?;
    Ok(Location { line, discriminator: small(cursor, u32::MAX, "a discriminator")? })
}

#[inline]
fn index(cursor: &mut Cursor<'_>, table_length: usize) -> Result<usize> {
    match cursor.leb128("a function's name")? {
        index if index < table_length as u64 => Ok(index as usize),
        index => Err(Error::damaged(
            cursor.offset(),
            format_args!("name {index} is not among the {table_length} of the table"),
        )),
    }
}
