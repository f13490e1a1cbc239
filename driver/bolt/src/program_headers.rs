//! Moves the program header table of BOLT's output back to its usual place after the ELF header.
//!
//! BOLT adds a segment, and puts the enlarged table at the start of that segment. GNU `strip` and
//! `objcopy` corrupt such a file. BOLT's `-use-gnu-stack` avoids the problem, but makes the stack
//! executable. This module makes room for the extra entry by dropping a redundant program header,
//! or else by moving the first dynamic linking tables to the end of the last segment.

use crate::linked::Elf;
use anyhow::{Context, Result, anyhow, ensure};
use object::elf::*;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, pod};
use std::ops::Range;

type Segment = ProgramHeader64<LE>;
type Section = SectionHeader64<LE>;

const TABLE_START: u64 = size_of::<FileHeader64<LE>>() as u64;
/// The largest alignment of any section that this module moves.
const ALIGNMENT: u64 = 8;
const NO_ROOM: &str =
    "its headers leave no room for the new segment, without which GNU strip would break it";

/// The program headers that a file which only runs in training can do without, in the order in
/// which they are dropped.
const UNNEEDED_IN_TRAINING: [u32; 3] = [PT_NOTE, PT_GNU_PROPERTY, PT_GNU_RELRO];
/// The `.dynamic` entries whose tables can be moved, because nothing else points to them.
const TABLES: [u32; 6] = [DT_GNU_HASH, DT_HASH, DT_SYMTAB, DT_STRTAB, DT_VERSYM, DT_VERNEED];

fn kind(segment: &Segment) -> u32 {
    segment.p_type.get(LE)
}

fn range(segment: &Segment) -> Range<u64> {
    segment.p_offset.get(LE)..segment.p_offset.get(LE) + segment.p_filesz.get(LE)
}

fn indices(range: &Range<u64>) -> Range<usize> {
    range.start as usize..range.end as usize
}

/// Makes a segment cover these bytes of the file. `bias` is their virtual address minus their
/// offset.
fn cover(segment: &mut Segment, bytes: Range<u64>, bias: u64) {
    segment.p_offset.set(LE, bytes.start);
    segment.p_vaddr.set(LE, bytes.start.wrapping_add(bias));
    segment.p_paddr = segment.p_vaddr;
    segment.p_filesz.set(LE, bytes.end - bytes.start);
    segment.p_memsz = segment.p_filesz;
}

fn bias(segment: &Segment) -> u64 {
    segment.p_vaddr.get(LE).wrapping_sub(segment.p_offset.get(LE))
}

/// A file whose headers are being edited, and are not yet written back.
struct Image<'a> {
    file: &'a mut Vec<u8>,
    header: FileHeader64<LE>,
    segments: Vec<Segment>,
    sections: Vec<Section>,
}

pub fn move_to_front(file: &mut Vec<u8>, is_for_training: bool) -> Result<()> {
    let elf = Elf::parse(&file[..])?;
    let (header, segments) = (*elf.elf_header(), elf.elf_program_headers().to_vec());
    let sections = elf.elf_section_table().iter().copied().collect();
    if header.e_phoff(LE) == TABLE_START {
        return Ok(());
    }
    let mut image = Image { file, header, segments, sections };
    let room = image.first_section_from(TABLE_START)?;
    while image.table_end() > room
        && let Some(index) = image.droppable_segment(is_for_training)
    {
        image.segments.remove(index);
    }
    if image.table_end() > room {
        image.make_room(room)?;
    }
    image.write_headers()
}

impl Image<'_> {
    fn table_end(&self) -> u64 {
        TABLE_START + size_of_val(&self.segments[..]) as u64
    }

    /// The sections that have file content at or after `offset`, in file order.
    fn sections_from(&self, offset: u64) -> Vec<(Section, Range<u64>)> {
        let mut found = Vec::from_iter(self.sections.iter().filter_map(|&section| {
            let (start, size) = section.file_range(LE).filter(|it| it.0 >= offset && it.1 > 0)?;
            Some((section, start..start + size))
        }));
        found.sort_by_key(|(_, bytes)| bytes.start);
        found
    }

    fn first_section_from(&self, offset: u64) -> Result<u64> {
        Ok(self.sections_from(offset).first().context(NO_ROOM)?.1.start)
    }

    fn find(&self, wanted: u32) -> Option<Range<u64>> {
        self.segments.iter().find(|segment| kind(segment) == wanted).map(range)
    }

    fn load_at(&mut self, offset: u64) -> Result<&mut Segment> {
        let holds = |it: &&mut Segment| kind(it) == PT_LOAD && range(it).contains(&offset);
        self.segments.iter_mut().find(holds).context(NO_ROOM)
    }

    /// The index of a program header that can be dropped.
    fn droppable_segment(&self, is_for_training: bool) -> Option<usize> {
        let is_redundant = |segment: &Segment| match kind(segment) {
            // Only the dynamic loader reads it, and only in the program that it starts.
            PT_PHDR => self.find(PT_INTERP).is_none(),
            PT_NOTE => self.find(PT_GNU_PROPERTY) == Some(range(segment)),
            _ => false,
        };
        let unneeded = if is_for_training { &UNNEEDED_IN_TRAINING[..] } else { &[] };
        let of_kind = |wanted: &u32| self.segments.iter().position(|it| kind(it) == *wanted);
        self.segments.iter().position(is_redundant).or_else(|| unneeded.iter().find_map(of_kind))
    }

    /// Frees the bytes from `start` to the end of the new table. The notes are only shifted a
    /// little, since a core dump has the build ID only if that is in the first page. The tables
    /// that they would overlap go to the end of the last segment.
    fn make_room(&mut self, start: u64) -> Result<()> {
        let shift = (self.table_end() - start).next_multiple_of(ALIGNMENT);
        let sections = self.sections_from(start);
        let stays = |(section, bytes): &&(Section, Range<u64>)| {
            section.sh_type(LE) == SHT_NOTE || self.find(PT_INTERP).as_ref() == Some(bytes)
        };
        let (notes, rest) = sections.split_at(sections.iter().take_while(stays).count());
        let notes = start..notes.last().map_or(start, |(_, bytes)| bytes.end);
        for (section, bytes) in rest.iter().take_while(|it| it.1.start < notes.end + shift) {
            let (to, bias) = self.append(bytes.end - bytes.start)?;
            self.redirect(section.sh_addr(LE), to.wrapping_add(bias))?;
            self.relocate(bytes.clone(), to, bias);
        }
        let bias = bias(self.load_at(0)?);
        self.relocate(notes, start + shift, bias);
        Ok(())
    }

    /// Lengthens the last segment, and gives the offset and the bias of the new bytes.
    fn append(&mut self, size: u64) -> Result<(u64, u64)> {
        let loads = self.segments.iter_mut().filter(|segment| kind(segment) == PT_LOAD);
        let last = loads.max_by_key(|segment| segment.p_vaddr.get(LE)).context(NO_ROOM)?;
        ensure!(last.p_filesz == last.p_memsz, NO_ROOM);
        let (old, bias) = (range(last), bias(last));
        let start = old.end.next_multiple_of(ALIGNMENT);
        cover(last, old.start..start + size, bias);
        let added = (start + size - old.end).next_multiple_of(ALIGNMENT);
        self.file.splice(indices(&(old.end..old.end)), vec![0; added as usize]);
        let offsets = self.sections.iter_mut().map(|section| &mut section.sh_offset);
        for offset in offsets.chain([&mut self.header.e_shoff]).filter(|it| it.get(LE) >= old.end) {
            offset.set(LE, offset.get(LE) + added);
        }
        Ok((start, bias))
    }

    /// Changes the `.dynamic` entry that points to the table at address `from`.
    fn redirect(&mut self, from: u64, to: u64) -> Result<()> {
        let dynamic = indices(&self.find(PT_DYNAMIC).context(NO_ROOM)?);
        let entries = pod::slice_from_all_bytes_mut::<Dyn64<LE>>(&mut self.file[dynamic]);
        let is_for_it = |entry: &&mut Dyn64<LE>| {
            entry.d_val.get(LE) == from && TABLES.map(u64::from).contains(&entry.d_tag.get(LE))
        };
        let entry = entries.map_err(|()| anyhow!(NO_ROOM))?.iter_mut().find(is_for_it);
        entry.context(NO_ROOM)?.d_val.set(LE, to);
        Ok(())
    }

    /// Moves bytes, with the sections and segments that begin in them.
    fn relocate(&mut self, bytes: Range<u64>, to: u64, bias: u64) {
        let content = self.file[indices(&bytes)].to_vec();
        self.file[indices(&bytes)].fill(0);
        self.file[to as usize..][..content.len()].copy_from_slice(&content);
        let moved = |offset: u64| offset - bytes.start + to;
        for section in self.sections.iter_mut().filter(|it| bytes.contains(&it.sh_offset(LE))) {
            section.sh_offset.set(LE, moved(section.sh_offset(LE)));
            section.sh_addr.set(LE, section.sh_offset(LE).wrapping_add(bias));
        }
        for segment in self.segments.iter_mut().filter(|it| bytes.contains(&range(it).start)) {
            cover(segment, moved(range(segment).start)..moved(range(segment).end), bias);
        }
    }

    fn write_headers(mut self) -> Result<()> {
        let old_table =
            self.header.e_phoff(LE)..self.first_section_from(self.header.e_phoff(LE))?;
        let holder = self.load_at(old_table.start)?;
        cover(holder, old_table.end..range(holder).end, bias(holder));
        let (table, bias) = (TABLE_START..self.table_end(), bias(self.load_at(0)?));
        for segment in self.segments.iter_mut().filter(|it| kind(it) == PT_PHDR) {
            cover(segment, table.clone(), bias);
        }
        self.header.e_phoff.set(LE, TABLE_START);
        self.header.e_phnum.set(LE, self.segments.len() as u16);
        for (offset, bytes) in [
            (0, pod::bytes_of(&self.header)),
            (TABLE_START, pod::bytes_of_slice(&self.segments)),
            (self.header.e_shoff(LE), pod::bytes_of_slice(&self.sections)),
        ] {
            self.file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
        Ok(())
    }
}
