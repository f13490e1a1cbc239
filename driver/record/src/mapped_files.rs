//! Opens each file that a sampled process maps, as soon as that is known. A file that is replaced or
//! deleted later can then still be read.

use linux_perf_data::linux_perf_event_reader::Mmap2FileId;
use pgokit_recording::{Locate, Program, Recording};
use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The index of each file in the recording, by its path and its inode.
#[derive(Default)]
pub(crate) struct MappedFiles(HashMap<(Vec<u8>, u64), Option<usize>>);

impl Locate for MappedFiles {
    fn locate(
        &mut self,
        recording: &mut Recording,
        pid: i32,
        path: &[u8],
        id: Option<&Mmap2FileId>,
    ) -> Option<usize> {
        let inode = if let Some(Mmap2FileId::InodeAndVersion(id)) = id { id.inode } else { 0 };
        let open = || Some(recording.add_program(open(pid, path)?));
        *self.0.entry((path.to_vec(), inode)).or_insert_with(open)
    }
}

fn open(pid: i32, mapped: &[u8]) -> Option<Program> {
    let as_path = |bytes| Path::new(OsStr::from_bytes(bytes));
    let (process, name) =
        (PathBuf::from(format!("/proc/{pid}")), mapped.strip_suffix(b" (deleted)"));
    let path = as_path(name.unwrap_or(mapped));
    // These links lead to the mapped file itself, even after a new version has taken its name.
    let others = std::fs::read_dir(process.join("map_files")).into_iter().flatten().flatten();
    let links = [process.join("exe")].into_iter().chain(others.map(|entry| entry.path()));
    let links = links.filter(|link| link.read_link().is_ok_and(|to| to == as_path(mapped)));
    // The process may have a root of its own, or it may have ended.
    let by_name = [process.join("root").join(path.strip_prefix("/").ok()?), path.to_owned()];
    let by_name = name.is_none().then_some(by_name).into_iter().flatten();
    links
        .chain(by_name)
        .filter(|file| file.is_file())
        .find_map(|file| Program::open(&file, path).ok())
}
