//! Keeps Callgrind's intermediate dumps from being overwritten.
//!
//! A process names them `PID.1`, `PID.2` and so on, and starts again from 1 after an `exec`. No option
//! changes that, so each dump is renamed as soon as it is complete, long before Valgrind has started the
//! next program.

use anyhow::{Context, Result, anyhow};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

/// Writing a file of this name ends the watch.
const END: &str = "end";

pub struct DumpKeeper {
    folder: PathBuf,
    thread: Option<JoinHandle<Result<()>>>,
}

impl DumpKeeper {
    pub fn watch(folder: &Path) -> Result<Self> {
        let advice = "cannot watch valgrind's files; raise fs.inotify.max_user_instances";
        let events = inotify::init(CreateFlags::CLOEXEC).context(advice)?;
        // Without the events for opening, the kernel would merge two for closing the same file.
        inotify::add_watch(&events, folder, WatchFlags::OPEN | WatchFlags::CLOSE_WRITE)
            .context(advice)?;
        let watched = folder.to_owned();
        let thread = std::thread::Builder::new().spawn(move || rename_dumps(&events, &watched))?;
        Ok(Self { folder: folder.to_owned(), thread: Some(thread) })
    }

    /// Fails if a dump was overwritten after all.
    pub fn finish(&mut self) -> Result<()> {
        let Some(thread) = self.thread.take() else { return Ok(()) };
        std::fs::write(self.folder.join(END), "")?;
        let renamed = thread.join().map_err(|_| anyhow!("the watch on valgrind's files failed"))?;
        std::fs::remove_file(self.folder.join(END))?;
        renamed
            .context("valgrind overwrote a count at an exec; measure again on a less busy machine")
    }
}

impl Drop for DumpKeeper {
    fn drop(&mut self) {
        // The run has failed, so its counts do not matter.
        let _ = self.finish();
    }
}

fn rename_dumps(events: &OwnedFd, folder: &Path) -> Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut reader = inotify::Reader::new(events, &mut buffer);
    for number in 0_u64.. {
        let event = reader.next()?;
        let name = event.file_name().context("events were lost")?.to_bytes();
        if name == END.as_bytes() {
            break;
        }
        if event.events().contains(ReadFlags::CLOSE_WRITE) && name.contains(&b'.') {
            std::fs::rename(
                folder.join(OsStr::from_bytes(name)),
                folder.join(format!("kept-{number}")),
            )?;
        }
    }
    Ok(())
}
