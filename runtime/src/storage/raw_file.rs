//! The raw file by its name. It is opened anew for each claim, since the program may close or reuse
//! any descriptor.

use super::owner::SegmentOwner;
use super::pattern::Pattern;
use super::scan::{self, AGAIN, Scan};
use super::segment::Segment;
use crate::layout::Module;
use crate::sys::file::File;
use crate::sys::paths::{self, Identity};
use crate::sys::startup::Surroundings;
use crate::sys::text::{Text, folder_of};
use crate::sys::{Errno, Result, task};
use pgokit_raw_format::segment::SNAPSHOT_FILE_NAME;

/// How many other names a pattern with `%m` is given, when its file is not ours to use.
const MAX_ATTEMPTS: u64 = 3;

pub struct RawFile {
    module: &'static Module,
    us: SegmentOwner,
    pattern: Pattern,
    attempt: u64,
    path: Text,
    /// For other paths, each of which is needed for a moment.
    spare: Text,
    pub folder_mode: u32,
    /// The file that was last tried for it, and whether locks on it last while it is mapped.
    lasting_locks: Option<(Identity, bool)>,
}

impl RawFile {
    pub fn new(module: &'static Module) -> Result<Self> {
        Ok(Self {
            module,
            us: SegmentOwner::default(),
            pattern: Pattern::new()?,
            attempt: 0,
            path: Text::new()?,
            spare: Text::new()?,
            folder_mode: 0o755,
            lasting_locks: None,
        })
    }

    /// Must come before all else.
    pub fn introduce(&mut self, surroundings: &Surroundings, process: u32) {
        self.us = SegmentOwner::new(self.module, surroundings, process);
    }

    pub fn set_process(&mut self, process: u32) {
        self.us.set_process(process);
        self.expand(0);
    }

    /// Returns whether the name has changed.
    pub fn set_pattern(&mut self, pattern: &[u8], surroundings: &Surroundings) -> bool {
        self.spare.clear().push(self.path.as_bytes());
        self.pattern.set(pattern, self.us.signature, surroundings);
        self.expand(0);
        self.path.as_bytes() != self.spare.as_bytes()
    }

    fn expand(&mut self, attempt: u64) {
        self.attempt = attempt;
        self.pattern.expand(self.us.owner.process_id, attempt, &mut self.path);
    }

    pub fn path(&self) -> &[u8] {
        self.path.as_bytes()
    }

    /// The path without the current folder that we put before it.
    pub fn name(&self) -> &[u8] {
        self.path().get(self.pattern.added_bytes..).unwrap_or_default()
    }

    pub fn is_continuous(&self) -> bool {
        self.pattern.is_continuous
    }

    /// Whether the name has ceased to lead to this file.
    pub fn has_lost(&self, identity: Identity) -> bool {
        match self.path.as_path().and_then(paths::status) {
            Ok(named) => named.identity != identity,
            Err(error) => error == Errno::ENOENT,
        }
    }

    /// Whether `pgokit reset` may have saved copies of the segments. Counts must then stay in theirs.
    pub fn may_have_snapshot(&mut self) -> bool {
        self.spare
            .clear()
            .push(folder_of(self.path.as_bytes()))
            .push(SNAPSHOT_FILE_NAME.as_bytes());
        self.spare.as_path().and_then(paths::status).err() != Some(Errno::ENOENT)
    }

    pub fn claim(&mut self) -> Result<Segment> {
        let first = self.attempt;
        let mut replacements = 0;
        loop {
            match self.try_to_claim() {
                Err(AGAIN) if replacements < 16 => replacements += 1,
                // Somebody else's file or link has the name, or a stopped process has the lock.
                Err(Errno::ELOOP | Errno::EACCES | Errno::EPERM | Errno::EAGAIN)
                    if self.pattern.pool > 0 && self.attempt < MAX_ATTEMPTS =>
                {
                    self.expand(self.attempt + 1);
                }
                result => return result.inspect_err(|_| self.expand(first)),
            }
        }
    }

    fn try_to_claim(&mut self) -> Result<Segment> {
        let file = match File::open(self.path.as_path()?, 0) {
            Err(Errno::ENOENT) => self.create()?,
            opened => opened?,
        };
        task::keep_trying(|| file.try_lock(0) != Err(Errno::EAGAIN))?;
        let (module, us, path) = (self.module, &self.us, &self.path);
        let claimed = file.status().and_then(|status| {
            Ok((Scan { module, us, file: &file, path, status }.claim()?, status.identity))
        });
        file.unlock(0);
        claimed.map(|(found, identity)| Segment { file, identity, found })
    }

    fn create(&mut self) -> Result<File> {
        self.path.create_folders(self.folder_mode);
        // A file that gets its name only once it has a head is never seen empty.
        let folder = self.spare.clear().push(folder_of(self.path.as_bytes())).push(b".");
        if !task::is_sandboxed()
            && let Ok(unnamed) = File::open(folder.as_path()?, libc::O_TMPFILE)
        {
            scan::write_head(self.module, &unnamed)?;
            self.spare.clear().push(b"/proc/self/fd/").push_number(unnamed.descriptor() as u64);
            let _another_process_may_be_first =
                paths::link(self.spare.as_path()?, self.path.as_path()?);
        }
        File::open(self.path.as_path()?, libc::O_CREAT)
    }

    fn reopen(&self, identity: Identity) -> Option<File> {
        let file = File::open(self.path.as_path().ok()?, 0).ok()?;
        (file.status().ok()?.identity == identity).then_some(file)
    }

    /// Whether we still hold the lock of a segment that we have mapped, and whose file we have closed.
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
