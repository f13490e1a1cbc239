//! The files that a link names, and private copies of them with some objects replaced.

use crate::archive::Archive;
use crate::linker_call::LinkerCall;
use anyhow::{Context, Result};
use memmap2::Mmap;
use pgokit_system::files;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Returns an edited copy of an object for the linker to read, or `None` to keep the original.
pub type Edit = fn(&[u8]) -> Option<Vec<u8>>;

/// `None` for anything but a regular file: reading a pipe would take its content from the linker.
pub fn map(path: &Path) -> Option<Mmap> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    // SAFETY: a build does not change the files of a link while that runs. Linkers map them too.
    #[allow(unsafe_code)]
    unsafe { Mmap::map(&file) }.ok()
}

/// One object, archive, shared library or script, however often the link names it.
pub struct InputFile {
    pub path: PathBuf,
    /// The ranges of the linker's arguments that name it.
    mentions: Vec<Range<usize>>,
    pub bytes: Mmap,
    /// `None` unless it is an archive.
    members: Option<Vec<Member>>,
}

struct Member {
    name: PathBuf,
    content: Content,
}

enum Content {
    Embedded(Range<usize>),
    /// A member of a thin archive.
    External(Mmap),
}

/// Maps each input file of a link, once.
pub fn open(call: &LinkerCall) -> Vec<InputFile> {
    let (mut files, mut numbers) = (Vec::<InputFile>::new(), HashMap::<&Path, usize>::new());
    for input in &call.inputs {
        if let Some(&number) = numbers.get(&*input.path) {
            files[number].mentions.push(input.words.clone());
        } else if let Some(bytes) = map(&input.path) {
            numbers.insert(&input.path, files.len());
            let (path, mentions) = (input.path.clone(), vec![input.words.clone()]);
            files.push(InputFile { members: members_of(&path, &bytes), path, mentions, bytes });
        }
    }
    files
}

fn members_of(path: &Path, bytes: &[u8]) -> Option<Vec<Member>> {
    let members = Archive::parse(bytes)?.members.into_iter().map(|member| {
        let name = PathBuf::from(OsStr::from_bytes(member.name()));
        let content = if member.is_thin() {
            Content::External(map(&path.parent()?.join(&name))?)
        } else {
            let start = member.file_range().0 as usize;
            Content::Embedded(start..start + member.data(bytes).ok()?.len())
        };
        Some(Member { name, content })
    });
    members.collect()
}

impl InputFile {
    pub fn is_archive(&self) -> bool {
        self.members.is_some()
    }

    /// The members of an archive, or else the file itself.
    pub fn parts(&self) -> Vec<&[u8]> {
        let Some(members) = &self.members else { return vec![&self.bytes] };
        let contents = members.iter().map(|member| match &member.content {
            Content::Embedded(range) => &self.bytes[range.clone()],
            Content::External(bytes) => bytes,
        });
        contents.collect()
    }

    /// The name of one of its [`Self::parts`], as linkers print it.
    pub fn name_of(&self, part: usize) -> String {
        match &self.members {
            Some(members) => format!("{}({})", self.path.display(), members[part].name.display()),
            None => self.path.display().to_string(),
        }
    }

    fn write_copy(&self, parts: &[&[u8]], copy: &Path) -> Result<()> {
        let mut out = BufWriter::new(File::create(copy)?);
        match Archive::parse(&self.bytes) {
            Some(archive) => archive.write(parts, &mut out)?,
            None => out.write_all(parts[0])?,
        }
        Ok(out.flush()?)
    }
}

/// The arguments of a link that reads copies of some files.
pub struct Rewritten {
    pub arguments: Vec<OsString>,
    /// Each copy with its original.
    pub copies: Vec<(PathBuf, PathBuf)>,
}

/// Copies into `folder` each file in which `replace` changes an object, and points the arguments at
/// the copies.
pub fn rewrite(
    call: &LinkerCall,
    files: &[InputFile],
    folder: &Path,
    replace: impl Fn(&[u8]) -> Option<Vec<u8>>,
) -> Result<Rewritten> {
    let mut arguments = Vec::from_iter(call.arguments.iter().cloned().map(Some));
    let mut copies = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let originals = file.parts();
        let replaced = Vec::from_iter(originals.iter().map(|part| replace(part)));
        if replaced.iter().all(Option::is_none) {
            continue;
        }
        let parts = replaced.iter().zip(originals).map(|(new, old)| new.as_deref().unwrap_or(old));
        // The copy keeps the file name, which `--exclude-libs` matches against.
        let own_folder = folder.join(number.to_string());
        let copy = own_folder.join(file.path.file_name().unwrap_or_default());
        files::create_folder(&own_folder)?;
        file.write_copy(&Vec::from_iter(parts), &copy)
            .with_context(|| format!("cannot copy {}", file.path.display()))?;
        for words in &file.mentions {
            arguments[words.clone()].fill(None);
            arguments[words.start] = Some(copy.clone().into());
        }
        copies.push((copy, file.path.clone()));
    }
    Ok(Rewritten { arguments: arguments.into_iter().flatten().collect(), copies })
}
