//! Follows the kernel's perf events, whether they are live or from a file. They must come in the order
//! of their times.

use crate::mappings::Mappings;
use crate::program::{Base, ReturnRule};
use crate::recording::{Place, Recording};
use foldhash::HashMap;
use linux_perf_data::linux_perf_event_reader::constants::PERF_CONTEXT_MAX;
use linux_perf_data::linux_perf_event_reader::{CpuMode, EventRecord, Mmap2FileId, SampleRecord};
use object::Architecture;
use std::sync::Arc;

const PROT_EXEC: u32 = 4;

/// The kernel's numbers of the registers that unwinding needs, from `asm/perf_regs.h`: the stack
/// pointer, the frame pointer and the link register.
const fn register_numbers(is_aarch64: bool) -> [u64; 3] {
    if is_aarch64 { [31, 29, 30] } else { [7, 6, 6] }
}

/// The value of `sample_regs_user` for this machine.
pub const REGISTERS: u64 = {
    let [stack, frame, link] = register_numbers(cfg!(target_arch = "aarch64"));
    1 << stack | 1 << frame | 1 << link
};

/// Finds the files that processes have mapped.
pub trait Locate {
    /// The file's index in the recording, or `None` if its samples are not wanted.
    fn locate(
        &mut self,
        recording: &mut Recording,
        pid: i32,
        path: &[u8],
        id: Option<&Mmap2FileId>,
    ) -> Option<usize>;
}

pub struct Events<Files> {
    pub recording: Recording,
    pub files: Files,
    /// A child shares its parent's until it maps something.
    processes: HashMap<i32, Arc<Mappings>>,
    return_rules: HashMap<Place, Option<ReturnRule>>,
}

impl<Files: Locate> Events<Files> {
    pub fn new(recording: Recording, files: Files) -> Self {
        Self { recording, files, processes: <_>::default(), return_rules: <_>::default() }
    }

    /// `nanoseconds` gives the time that a sample stands for, from its period.
    pub fn add(&mut self, event: &EventRecord, nanoseconds: impl Fn(Option<u64>) -> Option<f64>) {
        match event {
            EventRecord::Sample(sample) => {
                nanoseconds(sample.period)
                    .into_iter()
                    .for_each(|time| self.add_sample(sample, time));
            }
            EventRecord::Mmap(it) if it.is_executable => {
                self.map(
                    it.pid,
                    [it.address, it.length, it.page_offset],
                    &it.path.as_slice(),
                    None,
                );
            }
            EventRecord::Mmap2(it) if it.protection & PROT_EXEC != 0 => {
                let place = [it.address, it.length, it.page_offset];
                self.map(it.pid, place, &it.path.as_slice(), Some(&it.file_id));
            }
            EventRecord::Comm(comm) if comm.is_execve => _ = self.processes.remove(&comm.pid),
            EventRecord::Fork(fork) if fork.pid != fork.ppid => {
                let inherited = self.processes.get(&fork.ppid).cloned().unwrap_or_default();
                self.processes.insert(fork.pid, inherited);
            }
            EventRecord::Lost(lost) => {
                self.recording.lost = self.recording.lost.saturating_add(lost.count);
            }
            _ => {}
        }
    }

    /// Notes executable memory by its address, its length and its offset in the file.
    pub fn map(&mut self, pid: i32, place: [u64; 3], path: &[u8], id: Option<&Mmap2FileId>) {
        let ([start, length, offset], is_file) = (place, path.starts_with(b"/"));
        let program = is_file.then(|| self.files.locate(&mut self.recording, pid, path, id));
        let mappings = Arc::make_mut(self.processes.entry(pid).or_default());
        mappings.add(start..start.saturating_add(length), offset, program.flatten());
    }

    fn place_of(&self, sample: &SampleRecord, address: u64) -> Option<Place> {
        self.processes.get(&sample.pid?)?.place_of(address, &self.recording.programs)
    }

    fn add_sample(&mut self, sample: &SampleRecord, time: f64) {
        if matches!(sample.cpu_mode, CpuMode::User | CpuMode::Unknown) {
            let at = sample.ip.and_then(|address| self.place_of(sample, address));
            let returns_to = at.and_then(|at| self.return_address(sample, at));
            let caller = returns_to.and_then(|address| self.place_of(sample, address));
            self.recording.add(at, caller, 1.0, time);
        }
    }

    /// Unwinds one frame of the sampled stack, or else takes the kernel's walk of the frame pointers.
    fn return_address(&mut self, sample: &SampleRecord, at: Place) -> Option<u64> {
        let (Some(registers), Some((stack, length))) = (&sample.user_regs, sample.user_stack)
        else {
            let chain = sample.callchain?;
            let entries = (0..chain.len()).filter_map(|index| chain.get(index));
            return entries.filter(|&entry| entry < PERF_CONTEXT_MAX).nth(1);
        };
        let program = &self.recording.programs[at.program];
        let rule =
            (*self.return_rules.entry(at).or_insert_with(|| program.return_rule(at.address)))?;
        let numbers = register_numbers(program.architecture == Architecture::Aarch64);
        let [stack_pointer, frame_pointer, link] = numbers.map(|number| registers.get(number));
        let address = match rule {
            ReturnRule::InLinkRegister => link?,
            ReturnRule::At(base, offset) => {
                let base = if base == Base::Stack { stack_pointer } else { frame_pointer };
                let start = base?.wrapping_add_signed(offset).checked_sub(stack_pointer?)?;
                let end =
                    start.checked_add(8).filter(|&end| end <= length.min(stack.len() as u64))?;
                u64::from_le_bytes(
                    (*stack.get(start as usize..end as usize)?.as_slice()).try_into().ok()?,
                )
            }
        };
        // AArch64 may sign a return address in its top bits.
        Some(address & ((1 << 48) - 1))
    }
}
