//! Opens the raw file and claims segments in it. The file is reopened for each claim, because the
//! program may close or reuse any descriptor.

use super::owner::SegmentOwner;
use super::pattern::Pattern;
use super::scan::{self, AGAIN, Scan};
use super::segment::Segment;
use crate::layout::Module;
use crate::sys::file::File;
use crate::sys::paths::{self, Identity};
use crate::sys::startup::StartupInfo;
use crate::sys::text::{PathBuffer, folder_of};
use crate::sys::{Errno, Result, task};
use pgokit_raw_format::segment::{SEGMENT_TAG, SNAPSHOT_FILE_NAME, SegmentHeader};

/// How many alternative names are tried for a pattern with `%m` if its file cannot be used.
const MAX_ATTEMPTS: u64 = 3;

pub struct RawFile {
    module: &'static Module,
    owner: SegmentOwner,
    pattern: Pattern,
    attempt: u64,
    path: PathBuffer,
    /// Scratch space for other paths.
    scratch: PathBuffer,
    pub folder_mode: u32,
    /// The file that was tested last, and whether a mapping of it keeps a lock alive after `close`.
    lasting_locks: Option<(Identity, bool)>,
}

impl RawFile {
    pub fn new(module: &'static Module) -> Result<Self> {
        Ok(Self {
            module,
            owner: SegmentOwner::default(),
            pattern: Pattern::new()?,
            attempt: 0,
            path: PathBuffer::new()?,
            scratch: PathBuffer::new()?,
            folder_mode: 0o755,
            lasting_locks: None,
        })
    }

    /// Must be called before any file is named or claimed.
    pub fn set_owner(&mut self, startup: &StartupInfo, process: u32) {
        self.owner = SegmentOwner::new(self.module, startup, process);
    }

    pub fn set_process(&mut self, process: u32) {
        self.owner.set_process(process);
        self.expand(0);
    }

    /// Returns whether the name has changed.
    pub fn set_pattern(&mut self, pattern: &[u8], startup: &StartupInfo) -> bool {
        self.scratch.clear().push(self.path.as_bytes());
        self.pattern.set(pattern, self.owner.signature, startup);
        self.expand(0);
        self.path.as_bytes() != self.scratch.as_bytes()
    }

    /// Takes the name of an open file, if it has one and is empty or made of segments. Returns whether it
    /// did.
    pub fn set_name_from(&mut self, file: &File) -> bool {
        let Ok(status) = file.status() else { return false };
        let has_segments = || file.read::<SegmentHeader>(0).is_ok_and(|it| it.tag == SEGMENT_TAG);
        if task::is_sandboxed()
            || status.kind != libc::S_IFREG
            || status.size > 0 && !has_segments()
        {
            return false;
        }
        self.scratch.set_to_target_of(self.path.set_to_link_of(file.descriptor()));
        let named = self.scratch.as_path().and_then(paths::status);
        let has_name = named.is_ok_and(|named| named.identity == status.identity);
        if has_name {
            self.pattern.set_path(self.scratch.as_bytes());
        }
        self.expand(if has_name { 0 } else { self.attempt });
        has_name
    }

    fn expand(&mut self, attempt: u64) {
        self.attempt = attempt;
        self.pattern.expand(self.owner.process.process_id, attempt, &mut self.path);
    }

    pub fn path(&self) -> &[u8] {
        self.path.as_bytes()
    }

    /// The path without the working directory that was prepended to it.
    pub fn name(&self) -> &[u8] {
        self.path().get(self.pattern.added_bytes..).unwrap_or_default()
    }

    pub fn is_continuous(&self) -> bool {
        self.pattern.is_continuous
    }

    /// Whether the file with this identity has been deleted or replaced.
    pub fn has_lost(&self, identity: Identity) -> bool {
        match self.path.as_path().and_then(paths::status) {
            Ok(named) => named.identity != identity,
            Err(error) => error == Errno::ENOENT,
        }
    }

    /// Whether `pgokit reset` may have saved a snapshot. It is subtracted segment by segment, so
    /// counts must then not move between segments.
    pub fn may_have_snapshot(&mut self) -> bool {
        let folder = self.scratch.clear().push(folder_of(self.path.as_bytes()));
        let snapshot = folder.push(SNAPSHOT_FILE_NAME.as_bytes());
        snapshot.as_path().and_then(paths::status).err() != Some(Errno::ENOENT)
    }

    /// `after` is a file and the offset of a segment that we hold in it. If that is still our file,
    /// only the segments from there on are searched.
    pub fn claim(&mut self, after: Option<(Identity, usize)>) -> Result<Segment> {
        let first = self.attempt;
        let mut replacements = 0;
        loop {
            match self.try_to_claim(after) {
                Err(AGAIN) if replacements < 16 => replacements += 1,
                // The name belongs to another user's file or to a symbolic link, or a stopped
                // process holds the lock.
                Err(Errno::ELOOP | Errno::EACCES | Errno::EPERM | Errno::EAGAIN)
                    if self.pattern.pool > 0 && self.attempt < MAX_ATTEMPTS =>
                {
                    self.expand(self.attempt + 1);
                }
                result => return result.inspect_err(|_| self.expand(first)),
            }
        }
    }

    fn try_to_claim(&mut self, after: Option<(Identity, usize)>) -> Result<Segment> {
        let file = match File::open(self.path.as_path()?, 0) {
            Err(Errno::ENOENT) => self.create()?,
            opened => opened?,
        };
        task::retry(|| file.try_lock(0) != Err(Errno::EAGAIN))?;
        let (module, owner, path) = (self.module, &self.owner, &self.path);
        let claimed = file.status().and_then(|status| {
            let start = match after {
                Some((identity, offset)) if identity == status.identity => offset,
                _ => 0,
            };
            Ok((Scan { module, owner, file: &file, path, status }.claim(start)?, status.identity))
        });
        file.unlock(0);
        claimed.map(|(loaded, identity)| Segment { file, identity, loaded })
    }

    pub fn create_folders_for(&mut self, path: &[u8]) {
        self.scratch.clear().push(path).create_folders(self.folder_mode);
    }

    fn create(&mut self) -> Result<File> {
        self.path.create_folders(self.folder_mode);
        // Write the head to an unnamed file and link that into place, so that no reader sees an
        // empty file.
        let folder = self.scratch.clear().push(folder_of(self.path.as_bytes())).push(b".");
        if !task::is_sandboxed()
            && let Ok(unnamed) = File::open(folder.as_path()?, libc::O_TMPFILE)
        {
            scan::write_head(self.module, &unnamed)?;
            self.scratch.set_to_link_of(unnamed.descriptor());
            let _another_process_may_be_first =
                paths::link(self.scratch.as_path()?, self.path.as_path()?);
        }
        File::open(self.path.as_path()?, libc::O_CREAT)
    }

    fn reopen(&self, identity: Identity) -> Option<File> {
        let file = File::open(self.path.as_path().ok()?, 0).ok()?;
        (file.status().ok()?.identity == identity).then_some(file)
    }

    /// Whether we still hold the lock of a segment that we have mapped, and whose file we have
    /// closed.
    pub fn keeps_lock(&mut self, identity: Identity, offset: usize) -> bool {
        if self.lasting_locks.is_none_or(|(tried, _)| tried != identity) {
            let lasts =
                self.reopen(identity).is_some_and(|file| file.is_locked(offset) == Ok(true));
            self.lasting_locks = Some((identity, lasts));
        }
        self.lasting_locks == Some((identity, true))
    }

    /// Opens the file if locks on it last only while it is open.
    pub fn open_for_locks(&self) -> Option<(File, Identity)> {
        let (identity, false) = self.lasting_locks? else { return None };
        Some((self.reopen(identity)?, identity))
    }
}
