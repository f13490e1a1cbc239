//! Opens the kernel's sampling events.
//!
//! An event that new threads and children inherit can have a ring buffer only if it is bound to one CPU.
//! So there is an event for each thread and CPU, and all events of a CPU write to one buffer.

use anyhow::{Result, anyhow};
use linux_perf_data::linux_perf_event_reader::{
    BranchSampleFormat, Endianness, ReadFormat, RecordIdParseInfo, RecordParseInfo, SampleFormat,
};
use perf_event::events::Software;
use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};
use pgokit_recording::REGISTERS;
use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsRawFd;

/// What the kernel lets any user lock for each CPU, by the default of `perf_event_mlock_kb`.
const BUFFER_BYTES: usize = 512 << 10;
/// The top of the stack is copied to find the caller. It holds the whole frame of most functions.
const STACK_BYTES: u32 = 384;

#[derive(Default)]
pub(crate) struct Timers {
    /// By CPU.
    pub buffers: BTreeMap<usize, Sampler>,
    redirected: Vec<Counter>,
}

pub(crate) fn builder(period_nanoseconds: u64) -> Builder<'static> {
    let mut builder = Builder::new(Software::CPU_CLOCK);
    let fields = SampleFlag::IP | SampleFlag::TID | SampleFlag::TIME;
    builder.sample(fields | SampleFlag::REGS_USER | SampleFlag::STACK_USER);
    builder.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES);
    builder.sample_period(period_nanoseconds).exclude_kernel(true).inherit(true);
    builder.mmap(true).mmap2(true).comm(true).comm_exec(true).task(true);
    builder.sample_id_all(true).clockid(Clock::MONOTONIC);
    builder
}

/// How the records of [`builder`]'s events are laid out.
pub(crate) fn parse_info() -> RecordParseInfo {
    let fields = SampleFormat::IP | SampleFormat::TID | SampleFormat::TIME;
    RecordParseInfo {
        endian: Endianness::NATIVE,
        sample_format: fields | SampleFormat::REGS_USER | SampleFormat::STACK_USER,
        branch_sample_format: BranchSampleFormat::empty(),
        read_format: ReadFormat::empty(),
        common_data_offset_from_end: Some(16),
        sample_regs_user: REGISTERS,
        user_regs_count: REGISTERS.count_ones() as u8,
        sample_regs_intr: 0,
        intr_regs_count: 0,
        id_parse_info: RecordIdParseInfo {
            nonsample_record_id_offset_from_end: None,
            sample_record_id_offset_from_start: None,
        },
        nonsample_record_time_offset_from_end: Some(8),
        sample_record_time_offset_from_start: Some(16),
    }
}

impl Timers {
    /// Opens the builder's event on every CPU. A thread that has ended meanwhile is passed over.
    pub fn open(&mut self, builder: &mut Builder) -> Result<()> {
        let cpus = std::fs::read_dir("/sys/devices/system/cpu").into_iter().flatten().flatten();
        let number = |name: &str| name.strip_prefix("cpu")?.parse::<usize>().ok();
        for cpu in cpus.filter_map(|entry| number(entry.file_name().to_str()?)) {
            let event = match builder.one_cpu(cpu).build() {
                // The CPU is offline, or the thread is gone.
                Err(error) if matches!(error.raw_os_error(), Some(libc::ENODEV | libc::ESRCH)) => {
                    continue;
                }
                built => built.map_err(refusal)?,
            };
            match self.buffers.get(&cpu) {
                Some(buffer) => self.redirected.push(redirect(event, buffer).map_err(refusal)?),
                None => _ = self.buffers.insert(cpu, with_buffer(event)?),
            }
        }
        Ok(())
    }
}

fn with_buffer(event: Counter) -> Result<Sampler> {
    event.sampled(BUFFER_BYTES).map_err(|error| {
        anyhow!(
            "cannot lock memory for the kernel's samples: {error}; end other recordings, or raise \
             `ulimit -l` or `sysctl kernel.perf_event_mlock_kb`"
        )
    })
}

#[expect(unsafe_code, reason = "perf-event2 lacks this ioctl")]
fn redirect(event: Counter, to: &Sampler) -> io::Result<Counter> {
    let [from, to] = [&event, to.as_counter()].map(AsRawFd::as_raw_fd);
    // SAFETY: both descriptors are open perf events, and the request takes no pointer.
    match unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(from, to) } {
        0 => Ok(event),
        _ => Err(io::Error::last_os_error()),
    }
}

fn refusal(error: io::Error) -> anyhow::Error {
    let paranoid = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
    let paranoid = paranoid.ok().and_then(|level| level.trim().parse::<i32>().ok());
    anyhow!("the kernel refuses to take samples: {error}; {}", fix_for(&error, paranoid))
}

fn fix_for(error: &io::Error, paranoid: Option<i32>) -> &'static str {
    match (error.raw_os_error(), paranoid) {
        (Some(libc::EACCES | libc::EPERM), Some(3..)) => {
            "run `sysctl kernel.perf_event_paranoid=2`, or record as root"
        }
        (Some(libc::EACCES), _) => "record as the user who runs the process, or as root",
        (Some(libc::EPERM), _) => {
            "let the container or the service call perf_event_open, as `docker run --cap-add PERFMON` does"
        }
        (Some(libc::EMFILE), _) => {
            "raise `ulimit -Hn` above the number of threads times that of CPUs"
        }
        _ => "use a kernel with CONFIG_PERF_EVENTS, and a sandbox that allows perf_event_open",
    }
}
