//! AArch64. It has no spare register for a bias, so all code finds its thread in the directory.

use core::sync::atomic::AtomicU64;

pub use syscalls::aarch64::Sysno;

pub const PAGE_SIZES: [usize; 3] = [4096, 16384, 65536];

/// Has pages to itself.
#[repr(C, align(65536))]
pub struct PageAligned<T>(pub T);

/// Where musl and glibc keep a thread's id in their record of it. Checked before use.
pub const THREAD_ID_OFFSETS: [usize; 2] = [0x20, 0xd0];

pub const STAT_AT: Sysno = Sysno::fstatat;
pub const O_NOFOLLOW: i32 = 0o100_000;
pub const O_TMPFILE: i32 = 0o20_040_000;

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

/// `global_asm!` for code, in a form that an assembler for another processor skips.
macro_rules! assembly {
    ($text:expr $(, $($operands:tt)*)?) => {
        core::arch::global_asm!(
            ".if {is_native} /* AArch64 */", ".text", ".p2align 2", $text, ".endif",
            is_native = const cfg!(target_arch = "aarch64") as u8, $($($operands)*)?
        );
    };
}
pub(crate) use assembly;

/// The address of a symbol from the global offset table, where a missing one has zero.
macro_rules! weak_address {
    ($symbol:expr, $visibility:expr) => {{
        mod loader {
            $crate::sys::arch::assembly!(concat!(
                ".ifndef pgokit_address_of_",
                $symbol,
                "\n.weak ",
                $symbol,
                "\n",
                $visibility,
                "\npgokit_address_of_",
                $symbol,
                ":\nadrp x0, :got:",
                $symbol,
                "\nldr x0, [x0, :got_lo12:",
                $symbol,
                "]\nret\n.endif"
            ));
        }
        unsafe extern "C" {
            #[link_name = concat!("pgokit_address_of_", $symbol)]
            safe fn load() -> usize;
        }
        load()
    }};
}
pub(crate) use weak_address;

// These labels are local to our object.
assembly!(
    r#"
pgokit_syscall:
    mov x8, x6
    svc 0
    ret
pgokit_trap:
    brk 1
pgokit_thread_pointer:
    mrs x0, tpidr_el0
    ret
pgokit_store_pair:
    ldxp x3, x4, [x0]
    stlxp w3, x1, x2, [x0]
    cbnz w3, pgokit_store_pair
    ret
    "#
);

unsafe extern "C" {
    fn pgokit_syscall(
        a: usize,
        b: usize,
        c: usize,
        d: usize,
        e: usize,
        f: usize,
        number: usize,
    ) -> isize;
    #[cfg(not(test))]
    #[link_name = "pgokit_trap"]
    pub safe fn trap() -> !;
    /// # Safety
    /// The C library has set the thread up, which it does before any constructor runs.
    #[link_name = "pgokit_thread_pointer"]
    pub fn thread_pointer() -> usize;
    fn pgokit_store_pair(pair: *const AtomicU64, first: u64, second: u64);
}

/// # Safety
/// The arguments must be valid for the call.
#[inline]
pub unsafe fn syscall(number: Sysno, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    // SAFETY: the caller's contract.
    unsafe { pgokit_syscall(a, b, c, d, e, f, number as usize) }
}

/// The system call by which the C library makes a folder, with its arguments.
pub fn folder_call(path: usize, mode: usize) -> (Sysno, [usize; 3]) {
    (Sysno::mkdirat, [libc::AT_FDCWD as usize, path, mode])
}

/// Stores two neighbouring words so that they never hold halves of two threads' pairs. Whoever
/// acquires the first sees the second too.
pub fn store_pair(site: &crate::abi::AddressSite, [value, count]: [u64; 2]) {
    // SAFETY: a site starts with two atomic words, and is aligned for both at once.
    unsafe { pgokit_store_pair(core::ptr::from_ref(site).cast(), value, count) }
}

/// The address of the C library's record of this thread. It lies below the thread pointer, by a
/// distance that changes between versions.
///
/// # Safety
/// The C library has set the thread up.
pub unsafe fn thread_record() -> usize {
    // SAFETY: the caller's contract.
    unsafe { libc::pthread_self() as usize }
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

// The functions that the compiler calls on its own accord. Being local, they keep its calls from an
// instrumented `memcpy` of the program's, and from the C library's before its ifunc is resolved.
assembly!(
    r#"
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
