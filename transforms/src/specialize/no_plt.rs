//! Calls hot functions of the C and C++ libraries through the GOT and not the PLT, as `-fno-plt`
//! does.
//!
//! The PLT costs a second jump, which matters for a function as short as `free`. Without it there
//! is no lazy binding, so the function must exist when the program is loaded. That can fail for a
//! plugin that uses the functions of one loaded later, so only the system's libraries are called
//! this way.

use crate::eligibility::has_feature;
use pgokit_llvm::build::{Builder, Prototype, Type};
use pgokit_llvm::{Analyses, Function, Instruction, LibraryCall, Module};
use pgokit_objfile::Arch;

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

/// The library functions that this module called in training, whose calls are to bypass the PLT.
#[derive(Default)]
pub struct DirectCalls<'ir> {
    functions: Vec<Function<'ir>>,
    /// Copies and fills of a varying size, which the code generator would turn into calls.
    intrinsics: Vec<Instruction<'ir>>,
}

impl<'ir> DirectCalls<'ir> {
    pub fn choose(module: Module<'ir>, analyses: &Analyses<'ir>) -> Self {
        let mut chosen = Self::default();
        if !has_cheap_calls_by_address(module) {
            return chosen;
        }
        let has_run =
            |call: &Instruction<'ir>| analyses.block_profile_count(call.block()) > Some(0);
        // With this flag, which rustc sets, the library calls that the code generator emits already
        // use the GOT.
        let lowers_directly = module.has_flag("RtLibUseGOT");
        for callee in module.functions().into_iter().filter(|it| it.is_declaration()) {
            let mut calls = callee.value().users().filter(has_run);
            if is_in_library(callee) {
                chosen.functions.extend(calls.next().map(|_| callee));
            } else if callee.name().starts_with(b"llvm.mem") && !lowers_directly {
                let varies =
                    |call: &Instruction| call.operand(2).is_some_and(|it| !it.is_constant());
                let lowered = calls.filter(|it| it.library_call().is_some() && varies(it));
                chosen.intrinsics.extend(lowered);
            }
        }
        chosen
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.intrinsics.is_empty()
    }

    pub fn apply(&self, analyses: &Analyses<'ir>) {
        let lowered = self.intrinsics.iter().filter_map(|&call| lower(call, analyses));
        lowered
            .chain(self.functions.iter().copied())
            .for_each(|it| it.add_attribute("nonlazybind"));
    }
}

/// Replaces a memory intrinsic by the library call that the code generator would emit, and returns
/// the callee. The code generator's own calls ignore `nonlazybind`, and `RtLibUseGOT` would affect
/// all its calls into libm as well.
fn lower<'ir>(call: Instruction<'ir>, analyses: &Analyses<'ir>) -> Option<Function<'ir>> {
    const COPYING: &[Type] = &[Type::Pointer, Type::Pointer, Type::Word];
    let is_fill = call.library_call()? == LibraryCall::Fill;
    let (name, parameters) = match call.called_function()?.name() {
        _ if is_fill => (c"memset", &[Type::Pointer, Type::Int, Type::Word][..]),
        name if name.starts_with(b"llvm.memmove") => (c"memmove", COPYING),
        _ => (c"memcpy", COPYING),
    };
    let (to, from, size) = (call.operand(0)?, call.operand(1)?, call.operand(2)?);
    let builder = Builder::before(call);
    let callee =
        builder.module().library_function(Prototype { name, parameters, result: Type::Pointer })?;
    builder.call_like(call, callee, &[to, if is_fill { builder.to_int(from) } else { from }, size]);
    analyses.remove_later(call);
    Some(callee)
}

/// Whether a call through the GOT is never slower than one through the PLT. Only on x86-64 does the
/// linker relax it to a direct call if the function turns out to be local, and retpolines make any
/// indirect call slow.
fn has_cheap_calls_by_address(module: Module) -> bool {
    let guards_indirect_calls =
        |it: &[u8]| it.starts_with(b"+retpoline") || it.starts_with(b"+lvi-");
    module.target().arch == Some(Arch::X86_64)
        && module.has_flag("PIC Level")
        && !module.has_flag("Code Model")
        && !module.functions().into_iter().any(|it| has_feature(it, guards_indirect_calls))
}

fn is_in_library(callee: Function) -> bool {
    let name = callee.name();
    FUNCTIONS.iter().any(|known| name == known.as_bytes())
        || CPP_PREFIXES.iter().any(|start| name.starts_with(start.as_bytes()))
}
