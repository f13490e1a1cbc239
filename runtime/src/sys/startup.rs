//! Information that only the C library and the dynamic loader can provide.
//!
//! [`StartupInfo::gather`] may take a lock of the loader, so it runs once, as the runtime starts,
//! and never under our own lock.

use super::arch::{self, BiasRegister};
use super::{elf, imports, sections, task};
use core::ffi::{CStr, c_char};
use core::ops::ControlFlow;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Whether [`StartupInfo::gather`] can run. It cannot in the ifunc resolvers that run as a process starts.
pub fn is_c_library_ready() -> bool {
    if !imports::are_relocated() {
        return false;
    }
    let is_later_thread = || task::other_than_first_thread(task::process_id());
    // A static program has its environment before it has a thread pointer.
    if elf::is_static_program() {
        return is_later_thread();
    }
    // SAFETY: the imports are relocated.
    let has_environment = !unsafe { imports::environment() }.is_null();
    imports::module_iterator() != 0 && (has_environment || is_later_thread())
}

#[derive(Clone, Copy)]
pub struct StartupInfo {
    /// Whether this module is the executable.
    pub is_program: bool,
    /// A set-user-id program takes nothing from its environment.
    pub is_privileged: bool,
    /// Whether a seccomp filter was already installed at start-up. Such a filter must allow the
    /// system calls that the C library needs to start a program.
    pub was_sandboxed: bool,
    /// The path by which the executable was started.
    pub program_path: &'static [u8],
    /// The path by which this module was loaded, if it is a library.
    pub library_path: &'static [u8],
    /// Differs after `exec`, though the process id does not.
    pub exec_token: u64,
    /// Present if the module's code counts through it.
    pub register: Option<BiasRegister>,
    pub thread_ids: Option<ThreadIds>,
}

impl StartupInfo {
    /// # Safety
    /// The C library is ready, as it is when constructors run.
    pub unsafe fn gather() -> Self {
        // SAFETY: the caller's contract.
        let auxiliary = |key| unsafe { imports::auxiliary(key) };
        let is_program = elf::program_headers().as_ptr() as usize == auxiliary(libc::AT_PHDR);
        // SAFETY: the kernel puts 16 random bytes at this address.
        let random = unsafe { (auxiliary(libc::AT_RANDOM) as *const [u32; 4]).read_unaligned() };
        Self {
            is_program,
            is_privileged: auxiliary(libc::AT_SECURE) != 0,
            was_sandboxed: task::is_sandboxed(),
            // SAFETY: the kernel puts a C string at this address.
            program_path: unsafe { text_at(auxiliary(libc::AT_EXECFN) as *const c_char) },
            library_path: if is_program { &[] } else { library_path() },
            // `AT_RANDOM` also seeds the stack protector, so store too few bits in the file to
            // reveal it.
            exec_token: (random[1] ^ random[2] ^ random[3]).into(),
            register: (is_program && sections::uses_register())
                .then(|| BiasRegister::new(auxiliary(libc::AT_HWCAP2)))
                .flatten(),
            // SAFETY: the caller's contract.
            thread_ids: unsafe { ThreadIds::find() },
        }
    }

    /// A variable of the environment, unless it is empty. `getenv` might be the program's own.
    pub fn variable(&self, name: &[u8]) -> Option<&'static [u8]> {
        if self.is_privileged {
            return None;
        }
        // SAFETY: `gather` has run, and the environment is null or a null-terminated list of C strings.
        unsafe {
            let mut entry = imports::environment();
            while !entry.is_null() && !(*entry).is_null() {
                if let Some([b'=', value @ ..]) = text_at(*entry).strip_prefix(name) {
                    return (!value.is_empty()).then_some(value);
                }
                entry = entry.add(1);
            }
        }
        None
    }
}

/// # Safety
/// `text` is null, or a C string that lasts for `'a`.
pub unsafe fn text_at<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's contract.
    if text.is_null() { &[] } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

fn library_path() -> &'static [u8] {
    let mut path = core::ptr::null();
    elf::for_each_module(&mut |module| {
        if !module.is_own() {
            return ControlFlow::Continue(());
        }
        path = module.path;
        ControlFlow::Break(())
    });
    // SAFETY: the path is null, or lasts while we are loaded.
    unsafe { text_at(path) }
}

/// Where the C library stores each thread's id. Reading it there is faster than calling `gettid`.
#[derive(Clone, Copy)]
pub struct ThreadIds {
    /// From the thread pointer.
    pub offset: isize,
}

impl ThreadIds {
    /// # Safety
    /// The C library is ready.
    unsafe fn find() -> Option<Self> {
        let id = task::thread_id();
        // SAFETY: the caller's contract.
        let record = unsafe { arch::thread_control_block().wrapping_sub(arch::thread_pointer()) };
        let offsets = arch::THREAD_ID_OFFSETS.into_iter().map(|offset| record.wrapping_add(offset));
        let mut candidates = offsets.map(|offset| Self { offset: offset as isize });
        // SAFETY: the offsets rise, so we stop before any that lies beyond this library's record.
        candidates.find(|candidate| unsafe { id_at(candidate.offset) } == id)
    }

    pub fn current(self) -> u32 {
        // SAFETY: `find` has seen the id there, and all threads' records are alike.
        unsafe { id_at(self.offset) }
    }

    /// The thread pointer. It also identifies this thread, and unlike the id it is unchanged in a
    /// forked child.
    pub fn pointer(self) -> usize {
        // SAFETY: `find` ran after the C library had set up its first thread.
        unsafe { arch::thread_pointer() }
    }
}

/// # Safety
/// The C library's record of this thread has an aligned word at that offset.
pub unsafe fn id_at(offset: isize) -> u32 {
    // SAFETY: the caller's contract.
    unsafe { &*(arch::thread_pointer().wrapping_add_signed(offset) as *const AtomicU32) }
        .load(Relaxed)
}
