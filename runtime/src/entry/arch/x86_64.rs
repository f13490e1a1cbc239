//! The x86-64 hooks. `preserve_most` makes all general-purpose registers callee-saved, except `r11`
//! and the one that holds the result.

use crate::abi::AddressSite;
use crate::entry::{clones, hooks, start};
use crate::layout::site::{HASH_MULTIPLIER, TARGETS};
use core::arch::global_asm;
use core::mem::offset_of;

global_asm!(
    r#"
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

    // Counts an address that is already in its table, by far the most common case, and otherwise goes
    // on after the macro with rax and rcx pushed. It duplicates the lookup in `layout::site`: rax is
    // the address as an offset in the module, and r11 is the byte offset of the entry.
    .macro pgokit_count_known_address table:vararg
    pgokit_push rax, rcx
    mov rcx, \table
    test rcx, rcx
    jz 6f
    lea r11, [rip + __ehdr_start]
    mov rax, rdi
    sub rax, r11
    imul r11d, eax, {multiplier}
    shr r11d, 32 - {target_bits}
    shl r11d, 4
    cmp [rcx + r11], rax
    jne 3f
    // Every 256th count takes the slow path, which updates the site's cached value.
2:  cmp byte ptr [rcx + r11 + 8], 0
    je 6f
    inc qword ptr [rcx + r11 + 8]
    .cfi_remember_state
    pgokit_pop rcx, rax
    ret
    .cfi_restore_state
    // Linear probing, up to an empty entry or back to the first one, whose offset is in edx.
3:  pgokit_push rdx
    mov edx, r11d
4:  cmp qword ptr [rcx + r11], 0
    je 5f
    add r11d, 16
    and r11d, (16 << {target_bits}) - 1
    cmp [rcx + r11], rax
    je 5f
    cmp r11d, edx
    jne 4b
5:  pgokit_pop rdx
    cmp [rcx + r11], rax
    je 2b
6:
    .endm

pgokit_hook __pgokit_count_address_by_register
    pgokit_count_known_address gs:[rsi + {table}]
    pgokit_push rsi
    add rsi, gs:[rip + __pgokit_own_bias]
    lea r11, [rip + {count_address}]
    call .Lsave_and_call
    pgokit_pop rsi, rcx, rax
    ret

    .p2align 4
pgokit_hook __pgokit_count_address
    pgokit_count_known_address [rsi + {table}]
    pgokit_pop rcx, rax
    lea r11, [rip + {count_address}]
    jmp .Lwithout_result
pgokit_hook __pgokit_before_clone
    lea r11, [rip + {before_clone}]
    jmp .Lwithout_result
pgokit_hook __pgokit_count_address_atomically
    lea r11, [rip + {count_address_atomically}]
.Lwithout_result:
    pgokit_push rax
    call .Lsave_and_call
    pgokit_pop rax
    ret

pgokit_hook __pgokit_open_table_by_register
    pgokit_push rdi
    add rdi, gs:[rip + __pgokit_own_bias]
    lea r11, [rip + {open_table}]
    call .Lsave_and_call
    pgokit_pop rdi
    ret

pgokit_hook __pgokit_open_table
    lea r11, [rip + {open_table}]
    pgokit_push r11
    call .Lsave_and_call
    pgokit_pop r11
    ret

    // Calls r11. The stack must be aligned at the call of this, as it is after an odd number of pushes.
.Lsave_and_call:
    pgokit_push rcx, rdx, rsi, rdi, r8, r9, r10
    call r11
    pgokit_pop r10, r9, r8, rdi, rsi, rdx, rcx
    ret
    .cfi_endproc

    // These are called from inline assembly, so that their callers need no stack frame. The
    // caller has stepped over its red zone, the stack may be unaligned, and only rax may change.
    .cfi_startproc
    .cfi_def_cfa_offset 136
    .cfi_offset rip, -136
pgokit_hook __pgokit_start
    lea rax, [rip + {start}]
    jmp .Lsave_all_and_call
pgokit_hook __pgokit_adopt_thread
    lea rax, [rip + {adopt_thread}]
    jmp .Lsave_all_and_call
pgokit_hook __pgokit_find_thread_bias
    lea rax, [rip + {find_bias}]
.Lsave_all_and_call:
    pgokit_push rbp
    .cfi_rel_offset rbp, 0
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    sub rsp, 16 * 16 + 8
    and rsp, -16
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps [rsp + 16 * \index], xmm\index
    .endr
    mov [rbp - 8], r11
    mov r11, rax
    call .Lsave_and_call
    mov r11, [rbp - 8]
    .irp index, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps xmm\index, [rsp + 16 * \index]
    .endr
    leave
    .cfi_def_cfa rsp, 136
    .cfi_restore rbp
    ret
    .cfi_endproc
    "#,
    table = const offset_of!(AddressSite, table),
    target_bits = const TARGETS.ilog2(),
    multiplier = const HASH_MULTIPLIER as i32,
    count_address = sym hooks::count_address,
    count_address_atomically = sym hooks::count_address_atomically,
    open_table = sym hooks::open_table,
    adopt_thread = sym hooks::adopt_thread,
    find_bias = sym hooks::find_bias,
    start = sym start::start_if_possible,
    before_clone = sym clones::before_clone,
);
