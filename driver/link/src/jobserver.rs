//! Runs tasks in parallel, within the build's limit on parallel jobs.
//!
//! The jobserver protocol is described under "Sharing Job Slots with GNU make" in make's manual. A
//! link already holds one slot. For each further slot it reads a token byte from a pipe, and writes
//! that back when it is done.

use rustix::fs::{Mode, OFlags};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

/// How long a thread without a slot waits before it asks again.
const RETRY: Duration = Duration::from_millis(20);

enum Slots {
    Make(File),
    /// A build without a jobserver gets a slot for each core or worker. Links share them by locking
    /// these files.
    Locks(Vec<PathBuf>),
}

enum Slot<'a> {
    Token(&'a File, u8),
    Lock { _file: File },
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        if let Self::Token(pipe, token) = self {
            // The write cannot block, since the pipe held this token before.
            let _ = pipe.write_all(&[*token]);
        }
    }
}

impl Slots {
    fn of_build(folder: &Path, width: usize) -> Self {
        let flags =
            ["MAKEFLAGS", "CARGO_MAKEFLAGS"].map(std::env::var).map(Result::unwrap_or_default);
        // Variables from the command line follow a `--`.
        let words = || flags.iter().flat_map(|it| it.split(' ').take_while(|&word| word != "--"));
        let address = words().filter_map(|word| {
            word.strip_prefix("--jobserver-auth=").or(word.strip_prefix("--jobserver-fds="))
        });
        match address.last().map(open_jobserver) {
            Some(Some(pipe)) => Self::Make(pipe),
            // The build has a jobserver that we cannot reach, so use only our own slot.
            Some(None) => Self::Locks(Vec::new()),
            None if words().any(|word| word == "-j1") => Self::Locks(Vec::new()),
            None => Self::Locks((1..width).map(|it| folder.join(format!("slot-{it}"))).collect()),
        }
    }

    fn try_take(&self) -> Option<Slot<'_>> {
        match self {
            Self::Make(pipe) => {
                let mut token = [0];
                (&*pipe).read_exact(&mut token).ok()?;
                Some(Slot::Token(pipe, token[0]))
            }
            Self::Locks(paths) => {
                let mut files = paths.iter().filter_map(|path| File::create(path).ok());
                files.find(|file| file.try_lock().is_ok()).map(|file| Slot::Lock { _file: file })
            }
        }
    }
}

/// Starts the tasks in their order, at most `width` at once. `folder` is the same for all links of a build.
pub fn run<T: Sync>(folder: &Path, width: usize, tasks: &[T], work: impl Fn(&T) + Sync) {
    let (slots, queue) = (Slots::of_build(folder, width), Mutex::new(tasks));
    let pending = || queue.lock().expect("no thread panics while it holds the queue");
    let do_one = || {
        let task = pending().split_off_first();
        task.map(&work).is_some()
    };
    let worker = || {
        while !pending().is_empty() {
            match slots.try_take() {
                Some(_slot) => drop(do_one()),
                None => std::thread::sleep(RETRY),
            }
        }
    };
    std::thread::scope(|scope| {
        (1..width.min(tasks.len())).for_each(|_| drop(scope.spawn(worker)));
        while do_one() {}
    });
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `address` is `fifo:PATH`, or the two file descriptors of a pipe. Reopening the pipe lets us set
/// `O_NONBLOCK` without affecting the other processes that read it.
fn open_jobserver(address: &str) -> Option<File> {
    let path = match address.strip_prefix("fifo:") {
        Some(path) => path.into(),
        None => pipe_of_make(address.split_once(',')?)?,
    };
    let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    pipe.metadata().ok()?.file_type().is_fifo().then_some(pipe)
}

/// Before version 4.4, make closes the jobserver's descriptors for a recipe that is not a recursive
/// make. So this finds the pipe through `/proc`, in the nearest ancestor process that has both of
/// its ends open under these numbers.
fn pipe_of_make((reader, writer): (&str, &str)) -> Option<PathBuf> {
    let parent = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")).map(|id| id.trim().to_owned())
    };
    std::iter::successors(Some("self".to_owned()), parent).find_map(|process| {
        let ends = [reader, writer].map(|end| PathBuf::from(format!("/proc/{process}/fd/{end}")));
        let (one, other) = (ends[0].metadata().ok()?, ends[1].metadata().ok()?);
        let is_one_pipe = one.file_type().is_fifo() && one.ino() == other.ino();
        is_one_pipe.then(|| ends[0].clone())
    })
}
