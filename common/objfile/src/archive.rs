//! Lets callers handle an object file and an archive of object files in the same way.

use object::read::archive::ArchiveFile;

pub struct Member<'a> {
    /// `None` if the file is not an archive.
    pub name: Option<&'a [u8]>,
    /// Where `bytes` start in the file.
    pub offset: usize,
    pub bytes: &'a [u8],
}

/// The readable members of an archive. Any other file is its own only member.
pub fn members(file: &[u8]) -> Vec<Member<'_>> {
    let Ok(archive) = ArchiveFile::parse(file) else {
        return vec![Member { name: None, offset: 0, bytes: file }];
    };
    let members = archive.members().flatten().filter_map(|member| {
        let offset = member.file_range().0 as usize;
        Some(Member { name: Some(member.name()), offset, bytes: member.data(file).ok()? })
    });
    members.collect()
}
