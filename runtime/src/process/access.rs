//! The only access to the [`Process`]. Taking the lock also initializes it, and handles a fork that
//! has happened since the last access.

use super::state::Process;
use crate::layout::{InspectError, Module};
use crate::sys::lock::{Guard, Locked};
use crate::sys::sections;
use crate::sys::startup::StartupInfo;
use crate::sys::text::warn;

#[expect(clippy::large_enum_variant, reason = "there is only one")]
enum State {
    New,
    /// The module has no counters, or none that we can save, or it is being unloaded.
    Idle,
    Counting(Process),
}

static STATE: Locked<State> = Locked::new(State::New);

/// Calls `action` under the lock. `None` if nothing is being counted.
///
/// Works before the module's constructor has run, and before the C library is ready.
pub fn with<R>(action: impl FnOnce(&mut Process) -> R) -> Option<R> {
    let mut guard = lock_and_catch_up()?;
    let State::Counting(process) = guard.value() else { return None };
    let result = action(process);
    process.is_changing = false;
    Some(result)
}

/// Like [`with`], but nothing is counted any more afterwards.
pub fn take(action: impl FnOnce(Process)) {
    let Some(mut guard) = lock_and_catch_up() else { return };
    if let State::Counting(process) = core::mem::replace(guard.value(), State::Idle) {
        action(process);
    }
}

fn lock_and_catch_up() -> Option<Guard<'static, State>> {
    let mut guard = STATE.lock()?;
    match (guard.new_process, guard.value()) {
        (Some(id), state @ State::New) => initialize(state, id),
        (Some(id), State::Counting(process)) => process.notice_fork(id),
        _ => {}
    }
    if let State::Counting(process) = guard.value() {
        process.is_changing = true;
        if process.awaits_forking_thread {
            process.leave_parent();
        }
    }
    Some(guard)
}

#[inline(never)] // Keeps the new state out of the caller's stack frame.
fn initialize(state: &mut State, id: u32) {
    *state = State::Idle;
    let process = Module::inspect()
        .and_then(|module| Process::new(module, id).or(Err(InspectError::NoMemory)));
    let cause = match process {
        Ok(process) => return *state = State::Counting(process),
        Err(InspectError::NothingToCount) => return,
        Err(InspectError::NoMemory) => "there is no memory for its tables",
        Err(InspectError::OtherVersion) => {
            "this program has objects for a raw profile version other than 10, or for profile \
             correlation; compile them with LLVM 19 to 22, or link that compiler's own runtime"
        }
    };
    warn(&[b"no profile is written: ", cause.as_bytes()]);
}

impl Process {
    /// Moves the counts to the file, now that the C library is ready and its name can be
    /// determined. `early_thread` is another thread that has been counting in the first storage.
    pub fn start(&mut self, startup: StartupInfo, early_thread: Option<u32>) {
        if self.startup.is_some() {
            return;
        }
        self.startup = Some(startup);
        self.is_automatic = !sections::program_writes_its_profile();
        self.file.set_owner(&startup, self.id);
        self.assign_first_slots(early_thread);
        self.set_file_name(None);
    }

    /// For the module's constructor, if that has not started the runtime. The C library may not have had
    /// its environment then.
    pub fn complete_early_start(&mut self) {
        if self.first_slot_lags {
            self.adopt_this_thread();
        }
        self.update_file_name();
    }
}
