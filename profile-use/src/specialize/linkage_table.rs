//! Has calls to the C and C++ libraries go straight there, and not by the linkage table (PLT).
//!
//! The table costs a second jump, which shows where the function is as short as `free`. Without it
//! a function must be found when the program is loaded. That can fail for a plugin whose functions
//! come from one that is loaded later, so only these libraries are called so.

use crate::latitude::has_feature;
use pgokit_llvm::{Analyses, Function, Module};

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "malloc", "calloc", "realloc", "free", "malloc_usable_size",
    "memcpy", "memmove", "memset", "memcmp", "bcmp", "memchr", "memrchr",
    "strlen", "strnlen", "strcmp", "strncmp", "strcasecmp", "strncasecmp", "strchr", "strrchr",
    "strcpy", "stpcpy", "strncpy", "strcat", "strdup", "strspn", "strcspn", "strpbrk", "strstr",
    "__memcpy_chk", "__memmove_chk", "__memset_chk",
    "tolower", "toupper", "__ctype_b_loc", "__ctype_tolower_loc", "__ctype_toupper_loc",
    "__errno_location", "getc", "putc", "fgetc", "fputc", "fread", "fwrite",
    "pthread_mutex_lock", "pthread_mutex_unlock", "pthread_getspecific", "pthread_self",
    "floor", "ceil", "round", "trunc", "fmod", "exp", "log", "pow", "sin", "cos",
    "floorf", "ceilf", "roundf", "truncf", "fmodf", "expf", "logf", "powf", "sinf", "cosf",
    "__dynamic_cast",
];
/// `new`, `delete`, and the strings and trees of libstdc++ and libc++.
#[rustfmt::skip]
const CPP_PREFIXES: &[&str] = &[
    "_Znwm", "_Znam", "_ZdlPv", "_ZdaPv",
    "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE",
    "_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE",
    "_ZNSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE",
    "_ZNKSt3__112basic_stringIcNS_11char_traitsIcEENS_9allocatorIcEEE",
    "_ZSt18_Rb_tree_", "_ZSt28_Rb_tree_", "_ZSt29_Rb_tree_", "_ZSt11_Hash_bytes",
];

/// For the functions that training saw called from this module. Gives whether there are any.
pub fn skip<'ir>(module: Module<'ir>, analyses: &Analyses<'ir>) -> bool {
    if !has_cheap_calls_by_address(module) {
        return false;
    }
    let mut called = module.functions();
    called.retain(|&callee| {
        let mut calls = callee.value().users();
        callee.is_declaration()
            && (is_in_library(callee) || is_lowered_to_library(callee))
            && calls.any(|call| analyses.implied_count(call.block()) > Some(0))
    });
    for &callee in &called {
        if callee.is_intrinsic() {
            module.raise_flag("RtLibUseGOT");
        } else {
            callee.add_attribute("nonlazybind");
        }
    }
    !called.is_empty()
}

/// Only on x86-64 does the linker make such a call direct again, if the program has the function.
fn has_cheap_calls_by_address(module: Module) -> bool {
    let guards_indirect_calls =
        |it: &[u8]| it.starts_with(b"+retpoline") || it.starts_with(b"+lvi-");
    module.target().starts_with("x86_64-")
        && module.has_flag("PIC Level")
        && !module.has_flag("Code Model")
        && !module.functions().into_iter().any(|it| has_feature(it, guards_indirect_calls))
}

fn is_in_library(callee: Function) -> bool {
    let name = callee.name();
    FUNCTIONS.iter().any(|known| name == known.as_bytes())
        || CPP_PREFIXES.iter().any(|start| name.starts_with(start.as_bytes()))
}

fn is_lowered_to_library(callee: Function) -> bool {
    callee.name().starts_with(b"llvm.mem")
}
