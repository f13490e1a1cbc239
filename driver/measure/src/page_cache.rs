//! Puts the programs of all sides into the page cache in the same way.
//!
//! A file stays cached as it was first written: in single pages if a linker wrote it through a mapping,
//! and in large folios if `cp` did. The kernel maps those with fewer faults and TLB entries, which makes
//! a large program up to several times faster, for as long as the file exists. So each side's own
//! executables and libraries are dropped from the cache and read again. Doing that between rounds also
//! gives them other physical pages, so that the interval covers what those do to the CPU's caches.

use crate::footprint::Footprint;
use crate::placed::Placed;
use rustix::fs::{Advice, fadvise};
use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// Reloading takes at most the time of a comparison divided by this.
const TIME_PARTS: u32 = 5;

pub struct PageCache {
    /// For each side, the code that not all others run too.
    own_files: Vec<Vec<PathBuf>>,
    began: Instant,
    spent: Duration,
}

impl PageCache {
    /// Each side has its footprint, and the files that are put in place for it.
    pub fn new<'a>(sides: impl Iterator<Item = (Option<&'a Footprint>, &'a [Placed])>) -> Self {
        let code =
            Vec::from_iter(sides.map(|(footprint, placed)| Some(code_of(footprint?, placed))));
        let identity = |path: &PathBuf| path.metadata().map(|file| (file.dev(), file.ino())).ok();
        let identities = |paths: &Vec<PathBuf>| BTreeSet::from_iter(paths.iter().map(identity));
        let each = Vec::from_iter(code.iter().flatten().map(identities));
        let is_own = |path: &PathBuf| !each.iter().all(|side| side.contains(&identity(path)));
        let own =
            |paths: Option<Vec<PathBuf>>| paths.into_iter().flatten().filter(is_own).collect();
        let own_files = code.into_iter().map(own).collect();
        Self { own_files, began: Instant::now(), spent: Duration::ZERO }
    }

    /// Reloads the files of these sides in this order, unless that has taken its share of the time. It
    /// changes neither their content nor their modification times.
    pub fn reload(&mut self, sides: &[usize]) {
        if self.spent * TIME_PARTS > self.began.elapsed() {
            return;
        }
        let began = Instant::now();
        let paths = sides.iter().flat_map(|&side| &self.own_files[side]);
        // A program may be executable without being readable. It then stays as it is cached.
        let files = Vec::from_iter(paths.flat_map(File::open));
        // All are dropped first, or each would tend to get its own pages back.
        for file in &files {
            // Only pages that have been written to disk can be dropped.
            let _ = file.sync_data();
            let _ = fadvise(file, 0, None, Advice::DontNeed);
        }
        for mut file in files {
            let _ = io::copy(&mut file, &mut io::sink());
        }
        self.spent += began.elapsed();
    }
}

/// Where the code that a side ran is stored.
fn code_of(footprint: &Footprint, placed: &[Placed]) -> Vec<PathBuf> {
    let stored = |path: &PathBuf| {
        let is_it = |file: &&Placed| file.path.canonicalize().is_ok_and(|it| it == *path);
        placed.iter().find(is_it).map_or(path, |file| &file.kept).clone()
    };
    footprint.ran.iter().map(stored).collect()
}
