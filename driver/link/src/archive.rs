//! Reads an archive, and writes a copy in which some members are replaced.
//!
//! The copy keeps the original's symbol index, entry for entry. Linkers extract members in the
//! order of the index, so a regenerated one could change the link.

use anyhow::{Context, Result};
use object::read::archive::{ArchiveFile, ArchiveMember};
use std::collections::HashMap;
use std::io::Write;

const HEADER_BYTES: usize = 60;

pub struct Archive<'a> {
    pub members: Vec<ArchiveMember<'a>>,
    /// The symbol index: each symbol with the position of its member in `members`.
    index: Option<Vec<(&'a [u8], usize)>>,
}

impl<'a> Archive<'a> {
    /// `None` for any other kind of file, and for a damaged one, which the linker will report.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = ArchiveFile::parse(bytes).ok()?;
        let members: Vec<ArchiveMember> = file.members().collect::<Result<_, _>>().ok()?;
        let place = |member: &ArchiveMember| member.header().map(std::ptr::from_ref);
        let numbers: HashMap<_, usize> = members.iter().map(place).zip(0..).collect();
        let index = file.symbols().ok()?.map(|symbols| {
            let entries = symbols.map(|symbol| {
                let symbol = symbol.ok()?;
                Some((symbol.name(), *numbers.get(&place(&file.member(symbol.offset()).ok()?))?))
            });
            entries.collect::<Option<_>>().ok_or(())
        });
        Some(Self { members, index: index.transpose().ok()? })
    }

    /// Writes a GNU archive with these contents for the members. A thin one becomes a regular one.
    pub fn write(&self, contents: &[&[u8]], out: &mut impl Write) -> Result<()> {
        let (mut names, mut name_offsets) = (Vec::new(), Vec::new());
        for member in &self.members {
            name_offsets.push(names.len());
            let name = member.name().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
            names.extend(name.iter().chain(b"/\n"));
        }
        let stored = |bytes: usize| HEADER_BYTES + bytes.next_multiple_of(2);
        let index_bytes = self.index.as_ref().map_or(0, |index| {
            stored(4 + index.iter().map(|(symbol, _)| 4 + symbol.len() + 1).sum::<usize>())
        });
        let mut offsets = vec![object::archive::MAGIC.len() + index_bytes + stored(names.len())];
        for (number, content) in contents.iter().enumerate() {
            offsets.push(offsets[number] + stored(content.len()));
        }
        out.write_all(&object::archive::MAGIC)?;
        if let Some(index) = &self.index {
            let mut table = Vec::new();
            for number in [index.len()].into_iter().chain(index.iter().map(|it| offsets[it.1])) {
                table.extend(u32::try_from(number).context("it is over 4 GB")?.to_be_bytes());
            }
            index.iter().for_each(|(symbol, _)| table.extend(symbol.iter().chain(b"\0")));
            write_member(out, "/", &table)?;
        }
        write_member(out, "//", &names)?;
        let mut members = name_offsets.iter().zip(contents);
        members.try_for_each(|(name, content)| write_member(out, &format!("/{name}"), content))
    }
}

fn write_member(out: &mut impl Write, name: &str, content: &[u8]) -> Result<()> {
    writeln!(out, "{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`", 0, 644, content.len())?;
    out.write_all(content)?;
    Ok(out.write_all(&b"\n"[..content.len() % 2])?)
}
