//! Moves the program headers of BOLT's result back to their place behind the ELF header.
//!
//! BOLT adds a segment, and puts the longer table at the start of that. GNU `strip` and `objcopy` make
//! a broken file of this. BOLT's `-use-gnu-stack` avoids it, at the price of an executable stack.
//! Here the room comes from a header that says nothing new, or from the small sections that follow the
//! table, which change places with it.

use crate::linked::Elf;
use anyhow::{Context, Result, anyhow, ensure};
use object::elf::*;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ObjectSection, pod};
use std::ops::Range;

type Segment = ProgramHeader64<LE>;
type Section = SectionHeader64<LE>;

const FRONT: u64 = size_of::<FileHeader64<LE>>() as u64;
const NO_ROOM: &str =
    "its headers leave no room for the new segment, without which GNU strip would break it";

/// What a file that only training runs can do without, in the order in which it does.
const UNNEEDED_IN_TRAINING: [u32; 4] = [PT_NOTE, PT_GNU_PROPERTY, PT_GNU_RELRO, PT_GNU_STACK];

fn kind(segment: &Segment) -> u32 {
    segment.p_type.get(LE)
}

fn range(segment: &Segment) -> Range<u64> {
    segment.p_offset.get(LE)..segment.p_offset.get(LE) + segment.p_filesz.get(LE)
}

fn table_end(segments: &[Segment]) -> u64 {
    FRONT + size_of_val(segments) as u64
}

/// Sets where a segment begins, in the file and in memory.
fn place(segment: &mut Segment, offset: u64, address: u64) {
    segment.p_offset.set(LE, offset);
    segment.p_vaddr.set(LE, address);
    segment.p_paddr.set(LE, address);
}

fn cut_before(segment: &mut Segment, offset: u64) {
    let cut = offset - segment.p_offset.get(LE);
    place(segment, offset, segment.p_vaddr.get(LE) + cut);
    segment.p_filesz.set(LE, segment.p_filesz.get(LE) - cut);
    segment.p_memsz.set(LE, segment.p_memsz.get(LE) - cut);
}

struct Headers {
    segments: Vec<Segment>,
    sections: Vec<Section>,
    build_id: Option<u64>,
}

pub fn move_to_front(file: &mut [u8], is_for_training: bool) -> Result<()> {
    let elf = Elf::parse(&*file)?;
    let (table, section_table) = (elf.elf_header().e_phoff(LE), elf.elf_header().e_shoff(LE));
    if table == FRONT {
        return Ok(());
    }
    let mut headers = Headers {
        segments: elf.elf_program_headers().to_vec(),
        sections: elf.elf_section_table().iter().copied().collect(),
        build_id: elf.section_by_name(".note.gnu.build-id").and_then(|it| Some(it.file_range()?.0)),
    };
    let room = headers.first_section_from(FRONT).context(NO_ROOM)?;
    while table_end(&headers.segments) > room
        && let Some(index) = headers.spare_segment(is_for_training)
    {
        headers.segments.remove(index);
    }
    let old_table = table..headers.first_section_from(table).context(NO_ROOM)?;
    file[old_table.start as usize..old_table.end as usize].fill(0);
    if table_end(&headers.segments) > room {
        headers.move_sections(file, room, old_table)?;
    }
    headers.forget_table_at(table)?;
    file[FRONT as usize..room as usize].fill(0);
    for (offset, bytes) in [
        (FRONT, pod::bytes_of_slice(&headers.segments)),
        (section_table, pod::bytes_of_slice(&headers.sections)),
    ] {
        file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
    let (header, _) =
        pod::from_bytes_mut::<FileHeader64<LE>>(file).map_err(|()| anyhow!(NO_ROOM))?;
    header.e_phoff.set(LE, FRONT);
    header.e_phnum.set(LE, headers.segments.len() as u16);
    Ok(())
}

impl Headers {
    fn section_ranges(&self) -> impl Iterator<Item = (&Section, Range<u64>)> {
        self.sections.iter().filter_map(|section| {
            let (start, size) = section.file_range(LE).filter(|&(_, size)| size > 0)?;
            Some((section, start..start + size))
        })
    }

    fn first_section_from(&self, offset: u64) -> Option<u64> {
        self.section_ranges().map(|(_, it)| it.start).filter(|&start| start >= offset).min()
    }

    fn find(&self, wanted: u32) -> Option<&Segment> {
        self.segments.iter().find(|segment| kind(segment) == wanted)
    }

    fn spare_segment(&self, is_for_training: bool) -> Option<usize> {
        let is_redundant = |segment: &Segment| match kind(segment) {
            // Only the dynamic loader reads it, and only in the program that it starts.
            PT_PHDR => self.find(PT_INTERP).is_none(),
            PT_NOTE => self.find(PT_GNU_PROPERTY).map(range) == Some(range(segment)),
            _ => false,
        };
        let unneeded = if is_for_training { &UNNEEDED_IN_TRAINING[..] } else { &[] };
        let of_kind = |wanted: &u32| self.segments.iter().position(|it| kind(it) == *wanted);
        self.segments.iter().position(is_redundant).or_else(|| unneeded.iter().find_map(of_kind))
    }

    /// Moves those from `start` on that are in the table's way into `gap`. Only program headers may
    /// point to them, which holds for notes and for the name of the dynamic loader.
    fn move_sections(&mut self, file: &mut [u8], start: u64, gap: Range<u64>) -> Result<()> {
        let needed = table_end(&self.segments);
        let mut end = start;
        for (section, place) in self.section_ranges().filter(|(_, it)| it.start < needed) {
            let is_loader = self.find(PT_INTERP).map(range) == Some(place.clone());
            ensure!(is_loader || section.sh_type(LE) == SHT_NOTE, NO_ROOM);
            end = end.max(place.end);
        }
        // A program header can cover only one part of its notes, and must cover the build ID.
        if let Some(id) = self.build_id.filter(|&id| id < end) {
            let notes = self.segments.iter().filter(|it| kind(it) == PT_NOTE).map(range);
            end = notes.filter(|it| it.contains(&id)).fold(end, |end, it| end.max(it.end));
        }
        let (moved, to) = (start..end, gap.start + start % 16);
        ensure!(to + (end - start) <= gap.end, NO_ROOM);
        let holder = self.load_at(gap.start)?;
        let bias = holder.p_vaddr.get(LE).wrapping_sub(holder.p_offset.get(LE));
        let new_place =
            |offset: u64| (to + offset - start, (to + offset - start).wrapping_add(bias));
        file.copy_within(start as usize..end as usize, to as usize);
        file[start as usize..end as usize].fill(0);
        for section in self.sections.iter_mut().filter(|it| moved.contains(&it.sh_offset(LE))) {
            let (offset, address) = new_place(section.sh_offset(LE));
            section.sh_offset.set(LE, offset);
            section.sh_addr.set(LE, address);
        }
        let rest = self.first_section_from(end).context(NO_ROOM)?;
        for segment in self.segments.iter_mut().filter(|it| moved.contains(&range(it).start)) {
            if range(segment).end <= end {
                let (offset, address) = new_place(range(segment).start);
                place(segment, offset, address);
            } else {
                ensure!(kind(segment) == PT_NOTE, NO_ROOM);
                cut_before(segment, rest);
            }
        }
        Ok(())
    }

    fn load_at(&mut self, offset: u64) -> Result<&mut Segment> {
        let holds = |it: &&mut Segment| kind(it) == PT_LOAD && range(it).contains(&offset);
        self.segments.iter_mut().find(holds).context(NO_ROOM)
    }

    fn forget_table_at(&mut self, offset: u64) -> Result<()> {
        let first_section = self.first_section_from(offset).context(NO_ROOM)?;
        cut_before(self.load_at(offset)?, first_section);
        let (base, size) = (self.load_at(0)?.p_vaddr.get(LE), table_end(&self.segments) - FRONT);
        for segment in self.segments.iter_mut().filter(|it| kind(it) == PT_PHDR) {
            place(segment, FRONT, base + FRONT);
            segment.p_filesz.set(LE, size);
            segment.p_memsz.set(LE, size);
        }
        Ok(())
    }
}
