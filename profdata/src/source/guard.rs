//! Handles the SIGBUS that is raised by reading a mapped page past the end of a truncated file.
//!
//! The handler maps zeros over the lost pages and notes it, so that the reader finishes and then
//! reports an error. Any other SIGBUS goes to the handler that was there before.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr};

/// One watched mapping. It is free while `start` is 0, and covers nothing while `end` is 0.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
    /// The address of the first lost page, or `usize::MAX`.
    lost: AtomicUsize,
}

struct Installed {
    previous: libc::sigaction,
    page_size: usize,
}

static SLOTS: [Slot; 256] = [const {
    Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0), lost: AtomicUsize::new(0) }
}; 256];
static INSTALLED: OnceLock<Option<Installed>> = OnceLock::new();

pub(super) struct Guard(&'static Slot);

impl Guard {
    /// `None` if too many mappings are watched already. Drop the guard before the mapping.
    pub fn watch(mapping: &memmap2::Mmap) -> Option<Self> {
        INSTALLED.get_or_init(install).as_ref()?;
        let start = mapping.as_ptr() as usize;
        let slot = SLOTS
            .iter()
            .find(|slot| slot.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok())?;
        slot.lost.store(usize::MAX, SeqCst);
        slot.end.store(start + mapping.len(), SeqCst);
        Some(Self(slot))
    }

    /// The offset of the first page that was replaced by zeros.
    pub fn lost_from(&self) -> Option<usize> {
        let lost = self.0.lost.load(SeqCst);
        (lost != usize::MAX).then(|| lost - self.0.start.load(SeqCst))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.end.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

fn install() -> Option<Installed> {
    // SAFETY: All zeros is a valid `sigaction`, both pointers are valid for the call, and
    // `on_bus_error` has the signature that SA_SIGINFO asks for.
    unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        let page_size = usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).ok()?;
        (libc::sigaction(libc::SIGBUS, &action, &mut previous) == 0)
            .then_some(Installed { previous, page_size })
    }
}

extern "C" fn on_bus_error(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    let Some(Some(installed)) = INSTALLED.get() else { return };
    // SAFETY: With SA_SIGINFO, the kernel passes a valid `siginfo_t`.
    let (is_fault, address) = unsafe { ((*info).si_code > 0, (*info).si_addr() as usize) };
    if is_fault && replace_lost_pages(address, installed.page_size) {
        return;
    }
    // SAFETY: This restores an action that the kernel gave us; both calls are async-signal-safe.
    // A fault repeats on return, and a signal that was sent has to be sent again.
    unsafe {
        libc::sigaction(signal, &installed.previous, ptr::null_mut());
        if !is_fault {
            libc::raise(signal);
        }
    }
}

fn replace_lost_pages(address: usize, page_size: usize) -> bool {
    SLOTS.iter().any(|slot| {
        let (start, end) = (slot.start.load(SeqCst), slot.end.load(SeqCst));
        // Reading `start` again rules out a slot that changed hands between the two loads.
        if start == 0 || !(start..end).contains(&address) || slot.start.load(SeqCst) != start {
            return false;
        }
        let page = address - address % page_size;
        slot.lost.fetch_min(page, SeqCst);
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: The range lies within a read-only mapping of ours, which the interrupted code
        // borrows, so it stays mapped until that mapping's owner unmaps all of it.
        unsafe {
            libc::mmap(page as *mut c_void, end - page, libc::PROT_READ, flags, -1, 0)
                != libc::MAP_FAILED
        }
    })
}
