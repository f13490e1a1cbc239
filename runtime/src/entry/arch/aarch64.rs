//! The AArch64 hooks. `preserve_most` makes `x9` to `x15` callee-saved, so each hook saves them.

use crate::entry::{clones, hooks, start};
use core::arch::global_asm;

global_asm!(
    r#"
    .text
    .p2align 2
    .macro pgokit_hook name, function
    .globl \name
    .hidden \name
    .type \name, %function
\name:
    .cfi_startproc
    stp x29, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x29, -80
    .cfi_offset x30, -72
    mov x29, sp
    stp x9, x10, [sp, 16]
    stp x11, x12, [sp, 32]
    stp x13, x14, [sp, 48]
    str x15, [sp, 64]
    bl \function
    ldp x9, x10, [sp, 16]
    ldp x11, x12, [sp, 32]
    ldp x13, x14, [sp, 48]
    ldr x15, [sp, 64]
    ldp x29, x30, [sp], 80
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
    .endm

    pgokit_hook __pgokit_count_address, {count_address}
    pgokit_hook __pgokit_count_address_atomically, {count_address_atomically}
    pgokit_hook __pgokit_open_table, {open_table}
    pgokit_hook __pgokit_find_thread_bias, {find_bias}
    pgokit_hook __pgokit_start, {start}
    pgokit_hook __pgokit_before_clone, {before_clone}
    "#,
    count_address = sym hooks::count_address,
    count_address_atomically = sym hooks::count_address_atomically,
    open_table = sym hooks::open_table,
    find_bias = sym hooks::find_bias,
    start = sym start::start_if_possible,
    before_clone = sym clones::before_clone,
);
