//! x86-64.

use core::arch::{asm, global_asm};
use core::sync::atomic::AtomicU64;

pub use syscalls::x86_64::Sysno;

pub const PAGE_SIZES: [usize; 1] = [4096];

/// Has pages to itself.
#[repr(C, align(4096))]
pub struct PageAligned<T>(pub T);

/// The offset of the thread id in musl's and in glibc's `struct pthread`. Checked before use.
pub const THREAD_ID_OFFSETS: [usize; 2] = [0x30, 0x2d0];

pub const STAT_AT: Sysno = Sysno::newfstatat;

/// The kernel's `stat`.
#[derive(Default)]
#[repr(C)]
pub struct Stat {
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub mode: u32,
    owners_and_device: [u32; 5],
    pub size: u64,
    blocks_and_access: [u64; 4],
    /// Seconds and nanoseconds.
    pub modified: [u64; 2],
    rest: [u64; 5],
}

const _: () = assert!(size_of::<Stat>() == size_of::<libc::stat>());

/// # Safety
/// The arguments must be valid for the call.
#[inline]
pub unsafe fn syscall(number: Sysno, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's contract; the kernel changes only these registers.
    unsafe {
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b,
            in("rdx") c, in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _,
            options(nostack));
    }
    result
}

/// The system call by which the C library makes a folder, with its arguments.
pub fn folder_call(path: usize, mode: usize) -> (Sysno, [usize; 3]) {
    (Sysno::mkdir, [path, mode, 0])
}

#[cfg(not(test))]
pub fn trap() -> ! {
    // SAFETY: this raises SIGILL and touches nothing.
    unsafe { asm!("ud2", options(noreturn, nostack)) }
}

/// The address of a symbol from the global offset table, where a missing one has zero.
macro_rules! weak_address {
    ($symbol:expr, $visibility:expr) => {{
        let address: usize;
        // SAFETY: this only loads an address that the linker fills in.
        unsafe {
            core::arch::asm!(concat!(".weak ", $symbol), $visibility,
                concat!("mov {0}, qword ptr [rip + ", $symbol, "@GOTPCREL]"), out(reg) address,
                options(nomem, nostack, pure, preserves_flags));
        }
        address
    }};
}
pub(crate) use weak_address;

/// Atomically stores a site's cached value and count address, so that they never come from two
/// different threads.
pub fn store_pair(site: &crate::abi::AddressSite, [value, count]: [u64; 2]) {
    let pair: *const AtomicU64 = core::ptr::from_ref(site).cast();
    // SAFETY: a site starts with two atomic words, and an aligned 16-byte store is not split.
    unsafe {
        asm!("movq xmm0, {}", "movq xmm1, {}", "punpcklqdq xmm0, xmm1", "movaps [{}], xmm0",
            in(reg) value, in(reg) count, in(reg) pair, out("xmm0") _, out("xmm1") _,
            options(nostack, preserves_flags));
    }
}

/// The C library's `struct pthread` starts at the thread pointer.
pub use thread_pointer as thread_control_block;

/// # Safety
/// The C library has set the thread up, which it does before any constructor runs.
pub unsafe fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the psABI keeps the thread pointer in the first word that it points to.
    unsafe {
        asm!("mov {}, fs:[0]", out(reg) pointer, options(nostack, readonly, preserves_flags))
    };
    pointer
}

/// Hooks that inline assembly calls save only the XMM registers, since the runtime uses no others. But
/// the C library may be compiled for AVX.
#[inline(never)] // Keeps the area out of the hooks' frames.
pub fn preserving_wide_vectors(action: fn()) {
    const OSXSAVE: u32 = 1 << 27;
    /// The upper halves of YMM, and all that AVX-512 adds.
    const COMPONENTS: u32 = 0b1110_0100;
    #[repr(C, align(64))]
    struct Area([u8; 2688]);
    if core::arch::x86_64::__cpuid(1).ecx & OSXSAVE == 0 {
        return action();
    }
    let mut area = Area([0; _]);
    // SAFETY: the area has the size of these components in the standard format, and a clear header.
    unsafe {
        asm!("xsave [{}]", in(reg) &mut area, in("eax") COMPONENTS, in("edx") 0, options(nostack));
        action();
        asm!("xrstor [{}]", in(reg) &area, in("eax") COMPONENTS, in("edx") 0, options(nostack));
    }
}

/// This thread's bias, which it may have inherited from its creator.
///
/// Only for a program that counts through GS.
pub fn bias_in_register() -> usize {
    let bias;
    // SAFETY: GS leads to a thread's copy of the sites, which has the bias in this word.
    unsafe { asm!("mov {}, gs:[rip + __pgokit_own_bias]", out(reg) bias, options(nostack)) };
    bias
}

/// The base of the GS segment, through which an executable's code adds its thread's bias.
#[derive(Clone, Copy)]
pub struct BiasRegister {
    /// Whether the kernel lets us write it without a system call, as Linux does since 5.9.
    is_writable: bool,
}

impl BiasRegister {
    /// For a program that was built to count through the register, and so has no other use for it.
    /// `capabilities` is `AT_HWCAP2`.
    pub fn new(capabilities: usize) -> Option<Self> {
        const HWCAP2_FSGSBASE: usize = 2;
        Some(Self { is_writable: capabilities & HWCAP2_FSGSBASE != 0 })
    }

    /// Whether [`Self::set`] needs `arch_prctl`. The C library calls that only at start-up, so a
    /// seccomp filter that is installed later may forbid it.
    pub fn needs_system_call(self) -> bool {
        !self.is_writable
    }

    /// The system call takes no negative base.
    pub fn can_hold(self, bias: usize) -> bool {
        self.is_writable || bias as isize >= 0
    }

    pub fn get(self) -> usize {
        bias_in_register()
    }

    /// `bias` must be that of a thread's storage. Returns whether it was set.
    pub fn set(self, bias: usize) -> bool {
        const ARCH_SET_GS: usize = 0x1001;
        // SAFETY: nothing but our counters uses GS in this program.
        unsafe {
            if self.is_writable {
                asm!("wrgsbase {}", in(reg) bias, options(nostack));
                return true;
            }
            syscall(Sysno::arch_prctl, [ARCH_SET_GS, bias, 0, 0, 0, 0]) == 0
        }
    }
}

// The compiler emits calls to these functions implicitly. The labels are local to our object, so
// those calls reach neither an instrumented `memcpy` in the program nor the C library's, which
// cannot be called until its ifunc is resolved.
global_asm!(
    r#"
    .text
memmove:
    mov rax, rdi
    sub rax, rsi
    cmp rax, rdx
    jae memcpy
1:  mov al, [rsi + rdx - 1]
    mov [rdi + rdx - 1], al
    dec rdx
    jnz 1b
memcpy:
    mov rax, rdi
    mov rcx, rdx
    rep movsb
    ret
memset:
    mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret
memcmp:
bcmp:
    xor eax, eax
    xor r8d, r8d
2:  cmp r8, rdx
    je 3f
    movzx eax, byte ptr [rdi + r8]
    movzx ecx, byte ptr [rsi + r8]
    inc r8
    sub eax, ecx
    jz 2b
3:  ret
strlen:
    mov rax, -1
4:  inc rax
    cmp byte ptr [rdi + rax], 0
    jne 4b
    ret
    "#
);
