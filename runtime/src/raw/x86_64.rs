//! All that is specific to x86-64.

use super::exports;
use core::arch::{asm, global_asm};
use core::sync::atomic::{AtomicIsize, AtomicU64, Ordering::Relaxed};

pub const PAGE: usize = 4096;

/// # Safety
/// The arguments must be valid for the call.
#[inline(always)]
pub unsafe fn syscall(number: i64, [a, b, c, d, e, f]: [usize; 6]) -> isize {
    let result;
    // SAFETY: the caller's contract; the kernel changes only these registers.
    unsafe {
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b,
            in("rdx") c, in("r10") d, in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _,
            options(nostack));
    }
    result
}

#[cfg(not(test))]
pub fn trap() -> ! {
    // SAFETY: this raises SIGILL and touches nothing.
    unsafe { asm!("ud2", options(noreturn, nostack)) }
}

/// The address of a hidden symbol, or zero if it is weak and missing. Stable Rust cannot name those.
macro_rules! address_of {
    ($symbol:expr) => {{
        let address: usize;
        // SAFETY: this only loads an address that the linker fills in.
        unsafe {
            core::arch::asm!(concat!(".weak ", $symbol), concat!(".hidden ", $symbol),
                concat!("mov {}, qword ptr [rip + ", $symbol, "@GOTPCREL]"), out(reg) address,
                options(nomem, nostack, pure, preserves_flags));
        }
        address
    }};
}
pub(super) use address_of;

/// Stores two words so that no thread finds one of them paired with another thread's.
pub fn store_pair(pair: &[AtomicU64; 2], words: [u64; 2]) {
    // SAFETY: the pair is writable, and an aligned 16-byte store is not split.
    unsafe {
        asm!("movq xmm0, {}", "movq xmm1, {}", "punpcklqdq xmm0, xmm1", "movups [{}], xmm0",
            in(reg) words[0], in(reg) words[1], in(reg) pair, out("xmm0") _, out("xmm1") _,
            options(nostack, preserves_flags));
    }
}

/// See `abi::symbol::BIAS_OFFSET`. The word at offset 0 is the thread pointer, which is even.
#[unsafe(no_mangle)]
static __pgokit_bias_offset: AtomicIsize = AtomicIsize::new(0);

/// The offset of this thread's bias word from the thread pointer, and whether all threads share
/// that offset. A TLS descriptor, unlike the initial-exec model, cannot make `dlopen` fail.
fn locate_bias_word() -> (isize, bool) {
    let (offset, descriptor): (isize, isize);
    // SAFETY: this is the psABI's sequence for a TLS descriptor. In an executable the linker turns
    // it into a negative constant. Otherwise the descriptor's second word is the offset, which is
    // negative, or a pointer to what finds a thread's own block.
    unsafe {
        asm!("lea rax, [rip + __pgokit_thread_bias@TLSDESC]", "mov r12, rax",
            "call qword ptr [rax + __pgokit_thread_bias@TLSCALL]",
            out("rax") offset, out("r12") descriptor, clobber_abi("C"));
        (offset, descriptor < 0 || *(descriptor as *const isize).add(1) < 0)
    }
}

/// How far this thread's counters lie from the module's, once that is settled.
pub fn thread_bias() -> Option<usize> {
    let word: usize;
    // SAFETY: the offset is that of our own thread-local word.
    unsafe {
        asm!("mov {}, fs:[{}]", out(reg) word, in(reg) locate_bias_word().0, options(nostack))
    };
    (word != 0).then(|| word - 1)
}

pub fn set_thread_bias(bias: usize) {
    let (offset, is_fixed) = locate_bias_word();
    // SAFETY: the offset is that of our own thread-local word.
    unsafe { asm!("mov fs:[{}], {}", in(reg) offset, in(reg) bias + 1, options(nostack)) };
    if is_fixed {
        __pgokit_bias_offset.store(offset, Relaxed);
    }
}

/// The bias that this thread counts with through GS, which it may have inherited.
pub fn segment_bias() -> usize {
    let bias;
    // SAFETY: each thread's storage has its own copy of this word. The caller's module uses GS.
    unsafe { asm!("mov {}, gs:[rip + __pgokit_segment_bias]", out(reg) bias, options(nostack)) };
    bias
}

/// The kernel takes no negative base, and not every machine has the instruction that does.
pub fn segment_can_reach(bias: usize) -> bool {
    const HAS_FSGSBASE: usize = 2;
    bias as isize >= 0 || super::os::auxiliary(libc::AT_HWCAP2) & HAS_FSGSBASE != 0
}

/// `bias` is that of a thread's storage, and passes [`segment_can_reach`].
pub fn set_segment_bias(bias: usize) {
    const ARCH_SET_GS: usize = 0x1001;
    // SAFETY: nothing but our counters uses GS in a program built to count through it.
    unsafe {
        if bias as isize >= 0 {
            syscall(libc::SYS_arch_prctl, [ARCH_SET_GS, bias, 0, 0, 0, 0]);
        } else {
            asm!("wrgsbase {}", in(reg) bias, options(nostack));
        }
    }
}

// The hooks keep all general registers but r11, so that their callers' fast paths need not. The
// Rust functions behind them do the work; only the commonest case of `count_target` is repeated here.
global_asm!(
    r#"
    .section .tbss.pgokit, "awT", @nobits
    .p2align 3
__pgokit_thread_bias:
    .zero 8

    .macro pgokit_hook name
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .endm
    .macro pgokit_push registers:vararg
    .irp register, \registers
    push \register
    .cfi_adjust_cfa_offset 8
    .endr
    .endm
    .macro pgokit_pop registers:vararg
    .irp register, \registers
    pop \register
    .cfi_adjust_cfa_offset -8
    .endr
    .endm

    .text
    .p2align 4
    .cfi_startproc
pgokit_hook __pgokit_count_target_in_segment
    pgokit_push rax
    lea r11, [rip + __ehdr_start]
    mov rax, rdi
    sub rax, r11
    imul r11d, eax, {spread}
    shr r11d, 32 - {target_bits}
    shl r11d, 4
    pgokit_push rcx
    mov ecx, 1 << {target_bits}
1:  cmp gs:[rsi + r11], rax
    je 5f
    add r11d, 16
    and r11d, (16 << {target_bits}) - 1
    dec ecx
    jnz 1b
    pgokit_pop rcx
    jmp 2f
    .cfi_adjust_cfa_offset 8
5:  pgokit_pop rcx
    // Every 256th call takes the long way, which keeps the cache on the commonest target.
    cmp byte ptr gs:[rsi + r11 + 8], 0
    je 2f
    inc qword ptr gs:[rsi + r11 + 8]
    pgokit_pop rax
    ret
    .cfi_adjust_cfa_offset 8
2:  pgokit_push rsi, rdx
    add rsi, gs:[rip + __pgokit_segment_bias]
    add rdx, gs:[rip + __pgokit_segment_bias]
    call __pgokit_count_target
    pgokit_pop rdx, rsi, rax
    ret

pgokit_hook __pgokit_count_target_atomic
    lea r11, [rip + {count_target_atomic}]
    jmp 3f
pgokit_hook __pgokit_count_target
    lea r11, [rip + {count_target}]
3:  pgokit_push rax
    call 4f
    pgokit_pop rax
    ret

pgokit_hook __pgokit_find_bias
    lea r11, [rip + {find_bias}]
    pgokit_push r11
    call 4f
    pgokit_pop r11
    ret

4:  pgokit_push rcx, rdx, rsi, rdi, r8, r9, r10
    call r11
    pgokit_pop r10, r9, r8, rdi, rsi, rdx, rcx
    ret

    // A thread's first function. It jumps to the user's, so that no frame of ours is unwound.
pgokit_hook __pgokit_start_thread
    pgokit_push rax
    call {enter_thread}
    pgokit_pop rcx
    mov rdi, rdx
    jmp rax
    .cfi_endproc
    "#,
    target_bits = const crate::abi::TARGETS.ilog2(),
    spread = const crate::values::SPREAD as i32,
    count_target = sym exports::count_target,
    count_target_atomic = sym exports::count_target_atomic,
    find_bias = sym exports::find_bias,
    enter_thread = sym exports::enter_thread,
);

// Weak, so that a program's or a sanitizer's own definition wins. In a static link `thrd_create`
// brings in the C library's, under its inner name.
#[cfg(feature = "executable")]
global_asm!(
    r#"
    .text
    .weak pthread_create
    .type pthread_create, @function
    .globl __pgokit_compile_shared_libraries_with_fPIC
    .hidden __pgokit_compile_shared_libraries_with_fPIC
__pgokit_compile_shared_libraries_with_fPIC:
pthread_create:
    jmp {create_thread}
    jmp thrd_create@PLT
    "#,
    create_thread = sym exports::create_thread,
);

/// The C library's `pthread_create` in a static program, or zero.
#[cfg(feature = "executable")]
pub fn static_thread_creator() -> usize {
    address_of!("__pthread_create")
}
