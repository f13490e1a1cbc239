//! AArch64. It has no spare register for a bias, so all code finds its thread in the directory.

use core::arch::{asm, global_asm};
use core::hint::black_box;

pub use syscalls::aarch64::Sysno;

pub const PAGE_SIZES: [usize; 3] = [4096, 16384, 65536];

/// Has pages to itself.
#[repr(C, align(65536))]
pub struct PageAligned<T>(pub T);

/// The offset of the thread id in musl's and in glibc's `struct pthread`. Checked before use.
pub const THREAD_ID_OFFSETS: [usize; 2] = [0x20, 0xd0];

pub const STAT_AT: Sysno = Sysno::fstatat;

/// The kernel's `stat`.
#[derive(Default)]
#[repr(C)]
pub struct Stat {
    pub device: u64,
    pub inode: u64,
    pub mode: u32,
    pub links: u32,
    owners_and_device: [u64; 3],
    pub size: u64,
    blocks_and_access: [u64; 4],
    /// Seconds and nanoseconds.
    pub modified: [u64; 2],
    rest: [u64; 3],
}

const _: () = assert!(size_of::<Stat>() == size_of::<libc::stat>());

/// The address of a symbol from the global offset table, where a missing one has zero.
macro_rules! weak_address {
    ($symbol:expr, $visibility:expr) => {{
        let address: usize;
        // SAFETY: this only loads an address that the linker fills in.
        unsafe {
            core::arch::asm!(concat!(".weak ", $symbol), $visibility,
                concat!("adrp {0}, :got:", $symbol), concat!("ldr {0}, [{0}, :got_lo12:", $symbol, "]"),
                out(reg) address, options(nomem, nostack, pure, preserves_flags));
        }
        address
    }};
}
pub(crate) use weak_address;

#[cfg(not(test))]
pub fn trap() -> ! {
    // SAFETY: this raises SIGTRAP and touches nothing.
    unsafe { asm!("brk 1", options(noreturn, nostack)) }
}

/// # Safety
/// The C library has set the thread up, which it does before any constructor runs.
pub unsafe fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: this only reads a register.
    unsafe {
        asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nomem, nostack, preserves_flags))
    };
    pointer
}

/// # Safety
/// The arguments must be valid for the call.
#[inline]
pub unsafe fn syscall(number: Sysno, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's contract; the kernel changes only `x0`.
    unsafe {
        asm!("svc 0", in("x8") number as usize, inlateout("x0") a => result, in("x1") b, in("x2") c,
            in("x3") d, in("x4") e, in("x5") f, options(nostack));
    }
    result
}

/// The system call by which the C library makes a folder, with its arguments.
pub fn folder_call(path: usize, mode: usize) -> (Sysno, [usize; 3]) {
    (Sysno::mkdirat, [libc::AT_FDCWD as usize, path, mode])
}

/// Atomically stores a site's cached value and count address, so that they never come from two
/// different threads. The store has release ordering.
pub fn store_pair(site: &crate::abi::AddressSite, [value, count]: [u64; 2]) {
    // SAFETY: a site starts with two atomic words, and is aligned for both at once.
    unsafe {
        asm!("2: ldxp {low}, {high}, [{site}]", "stlxp {low:w}, {value}, {count}, [{site}]", "cbnz {low:w}, 2b",
            site = in(reg) site, value = in(reg) value, count = in(reg) count,
            low = out(reg) _, high = out(reg) _, options(nostack, preserves_flags));
    }
}

/// The address of the C library's `struct pthread` for this thread. It lies below the thread
/// pointer, at a distance that varies between versions.
///
/// # Safety
/// The C library has set the thread up.
pub unsafe fn thread_control_block() -> usize {
    // SAFETY: the caller's contract. `imports` explains why the call is indirect.
    unsafe { black_box(libc::pthread_self as unsafe extern "C" fn() -> _)() as usize }
}

/// Hooks are called as functions, so their callers have saved any such registers.
pub fn preserving_wide_vectors(action: fn()) {
    action();
}

#[derive(Clone, Copy)]
pub enum BiasRegister {}

impl BiasRegister {
    pub fn new(_capabilities: usize) -> Option<Self> {
        None
    }

    pub fn needs_system_call(self) -> bool {
        match self {}
    }

    pub fn can_hold(self, _bias: usize) -> bool {
        match self {}
    }

    pub fn get(self) -> usize {
        match self {}
    }

    pub fn set(self, _bias: usize) -> bool {
        match self {}
    }
}

// The compiler emits calls to these functions implicitly. The labels are local to our object, so
// those calls reach neither an instrumented `memcpy` in the program nor the C library's, which
// cannot be called until its ifunc is resolved.
global_asm!(
    r#"
    .text
    .p2align 2
memmove:
    sub x3, x0, x1
    cmp x3, x2
    b.hs memcpy
1:  sub x2, x2, 1
    ldrb w3, [x1, x2]
    strb w3, [x0, x2]
    cbnz x2, 1b
    ret
memcpy:
    mov x4, x0
    b 3f
2:  ldr x3, [x1], 8
    str x3, [x4], 8
    sub x2, x2, 8
3:  cmp x2, 8
    b.hs 2b
4:  cbz x2, 9f
    ldrb w3, [x1], 1
    strb w3, [x4], 1
    sub x2, x2, 1
    b 4b
memset:
    cbz x2, 9f
    sub x2, x2, 1
    strb w1, [x0, x2]
    b memset
memcmp:
bcmp:
    mov x4, x0
    mov w0, 0
5:  cbz x2, 9f
    ldrb w0, [x4], 1
    ldrb w3, [x1], 1
    sub x2, x2, 1
    subs w0, w0, w3
    b.eq 5b
    ret
strlen:
    mov x1, x0
    mov x0, -1
6:  add x0, x0, 1
    ldrb w2, [x1, x0]
    cbnz w2, 6b
9:  ret
    "#
);
