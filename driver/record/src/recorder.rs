//! Empties the kernel's buffers into a recording, on a thread of its own.

use crate::mapped_files::MappedFiles;
use crate::timers::{self, Timers};
use anyhow::{Context, Result, ensure};
use linux_perf_data::linux_perf_event_reader::{
    Mmap2FileId, Mmap2InodeAndVersion, RawData, RawEventRecord, RecordType,
};
use pgokit_recording::{Events, Recording};
use procfs::process::{MMPermissions, MMapPath, Process};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::os::unix::ffi::OsStrExt;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::Duration;

/// Samples per second of CPU time. A timer interrupt takes up to 15 µs in a virtual machine, so this costs
/// under 1%. It is prime, so that it falls in step with no periodic work.
pub const DEFAULT_RATE: u32 = 499;
/// A buffer has room for about 1100 samples. It is emptied when it may have this many, and at least as
/// often as the limit says, so that the files of short processes are found.
const SAMPLES_PER_ROUND: u32 = 256;
const MAX_PAUSE: Duration = Duration::from_millis(100);

/// Sampling ends when this is finished or dropped.
pub struct Recorder {
    weights: mpsc::SyncSender<u64>,
    reader: JoinHandle<Recording>,
}

struct Reader {
    timers: Timers,
    events: Events<MappedFiles>,
    period: Duration,
    weight: u64,
    /// The time, type, flags and content of records that an earlier one from another CPU may still precede.
    pending: Vec<(u64, RecordType, u16, Vec<u8>)>,
}

impl Recorder {
    /// Samples every program that this thread starts from now on, with its threads and children.
    pub fn of_children(rate: u32) -> Result<Self> {
        let mut reader = Reader::new(rate);
        reader.timers.open(reader.builder().enable_on_exec(true))?;
        reader.start()
    }

    /// Samples a running process, and all that it has started or will start.
    pub fn of_process(pid: i32, rate: u32) -> Result<Self> {
        let limit = getrlimit(Resource::Nofile);
        // If this fails, opening an event says what to do.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let mut reader = Reader::new(rate);
        for process in family_of(pid)? {
            for thread in process.tasks().into_iter().flatten().flatten() {
                let opened =
                    reader.timers.open(reader.builder().observe_pid(thread.tid).enabled(true));
                // A child may run as another user, and the rest is still worth recording.
                if process.pid == pid {
                    opened.with_context(|| format!("cannot sample process {pid}"))?;
                }
            }
            reader.add_mappings(&process);
        }
        reader.start()
    }

    /// Makes each later sample count this many times.
    pub fn set_weight(&self, weight: u64) {
        // The reader ends early only by a panic, which `finish` passes on.
        let _ = self.weights.send(weight);
    }

    pub fn finish(self) -> Recording {
        drop(self.weights);
        self.reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// The process and its descendants, without this one.
fn family_of(pid: i32) -> Result<Vec<Process>> {
    let first = Process::new(pid).ok().with_context(|| format!("there is no process {pid}"))?;
    let others = procfs::process::all_processes()?.flatten();
    let mut parents = Vec::from_iter(others.filter_map(|it| Some((it.pid, it.stat().ok()?.ppid))));
    parents.retain(|&(own, _)| own.cast_unsigned() != std::process::id());
    let (mut family, mut next) = (vec![first], 0);
    while let Some(parent) = family.get(next).map(|process| process.pid) {
        let children = parents.extract_if(.., |&mut (_, of)| of == parent);
        family.extend(children.flat_map(|(child, _)| Process::new(child)));
        next += 1;
    }
    Ok(family)
}

impl Reader {
    fn new(rate: u32) -> Self {
        let events = Events::new(Recording::default(), MappedFiles::default());
        let period = Duration::from_secs(1) / rate;
        Self { timers: Timers::default(), events, period, weight: 1, pending: Vec::new() }
    }

    fn builder(&self) -> perf_event::Builder<'static> {
        timers::builder(self.period.as_nanos() as u64)
    }

    /// The kernel reports only what is mapped after the events were opened.
    fn add_mappings(&mut self, process: &Process) {
        for map in process.maps().into_iter().flatten() {
            if let (MMapPath::Path(path), true) =
                (&map.pathname, map.perms.contains(MMPermissions::EXECUTE))
            {
                let id = Mmap2InodeAndVersion {
                    major: 0,
                    minor: 0,
                    inode: map.inode,
                    inode_generation: 0,
                };
                let ((start, end), id) = (map.address, Mmap2FileId::InodeAndVersion(id));
                let place = [start, end - start, map.offset];
                self.events.map(process.pid, place, path.as_os_str().as_bytes(), Some(&id));
            }
        }
    }

    fn start(mut self) -> Result<Recorder> {
        ensure!(!self.timers.buffers.is_empty(), "the process has ended, or /sys lists no CPU");
        let (weights, requests) = mpsc::sync_channel(0);
        let read = move || {
            let (pause, mut settled) = (MAX_PAUSE.min(self.period * SAMPLES_PER_ROUND), 0);
            loop {
                let request = requests.recv_timeout(pause);
                if request == Err(RecvTimeoutError::Timeout) {
                    settled = self.read_round(settled);
                    continue;
                }
                self.read_round(u64::MAX);
                let Ok(weight) = request else { return self.events.recording };
                self.weight = weight;
            }
        };
        Ok(Recorder { weights, reader: std::thread::Builder::new().spawn(read)? })
    }

    /// Reads all buffers, and passes on the records up to the time `settled`. Returns the latest time, up to
    /// which the next round is sure to have every record.
    fn read_round(&mut self, settled: u64) -> u64 {
        let layout = timers::parse_info();
        for buffer in self.timers.buffers.values_mut() {
            while let Some(record) = buffer.next_record() {
                let (kind, flags, bytes) =
                    (RecordType(record.ty()), record.misc(), record.to_vec());
                let time =
                    RawEventRecord::new(kind, flags, RawData::Single(&bytes), layout).timestamp();
                self.pending.push((time.unwrap_or(0), kind, flags, bytes));
            }
        }
        self.pending.sort_by_key(|&(time, ..)| time);
        let latest = self.pending.last().map_or(0, |&(time, ..)| time);
        let due = self.pending.partition_point(|&(time, ..)| time <= settled);
        for (_, kind, flags, bytes) in self.pending.drain(..due) {
            if let Ok(event) =
                RawEventRecord::new(kind, flags, RawData::Single(&bytes), layout).parse()
            {
                self.events
                    .add(&event, |_| Some(self.period.as_nanos() as f64 * self.weight as f64));
            }
        }
        latest
    }
}
