//! Marks a module that opens a library with `RTLD_DEEPBIND`, so that its program gets no allocator.
//!
//! Such a library binds to the C library's `free` and not to the program's, while the C library's own
//! functions go on allocating with the program's `malloc`.

use pgokit_llvm::{Analyses, Instruction, Module, ModulePass, Preserved, Value};
use pgokit_objfile::names;

/// From glibc's `bits/dlfcn.h`.
const RTLD_DEEPBIND: i64 = 8;

pub struct MarkDeepBinding;

impl ModulePass for MarkDeepBinding {
    const NAME: &'static str = "pgokit-mark-deep-binding";

    fn run<'ir>(&self, module: Module<'ir>, _: &Analyses<'ir>) -> Result<Preserved, String> {
        let binds_deeply = |call: Instruction| {
            call.operand(1).and_then(Value::as_integer).is_some_and(|it| it & RTLD_DEEPBIND != 0)
        };
        if module.function(c"dlopen").is_some_and(|it| it.value().users().any(binds_deeply)) {
            module.append_excluded(names::DEEP_BINDING, &[0]);
        }
        Ok(Preserved::All)
    }
}
