//! Which functions may be inlined into other modules.
//!
//! Programs sometimes put a function in a separate file to hide it from the optimizer. A build that
//! never asked for LTO may rely on that, so the known cases of this idiom are not imported.

use pgokit_llvm::{Function, Global, Instruction, LibraryCall, Linkage, Module};
use std::collections::HashSet;

/// Their results differ between threads, although they are declared `const`.
const THREAD_QUERIES: [&[u8]; 4] =
    [b"__errno_location", b"__h_errno_location", b"pthread_self", b"llvm.thread.pointer"];

pub struct Eligibility<'ir> {
    /// Functions that are `memory(none)`, but return a different result in each thread.
    thread_dependent: HashSet<Function<'ir>>,
}

impl<'ir> Eligibility<'ir> {
    pub fn of(module: Module<'ir>) -> Self {
        let mut found = Self { thread_dependent: HashSet::new() };
        for component in module.call_components() {
            let pure = Vec::from_iter(component.into_iter().filter(|it| it.accesses_no_memory()));
            if pure.iter().flat_map(|it| it.references()).any(|it| found.depends_on_thread(it)) {
                found.thread_dependent.extend(pure);
            }
        }
        found
    }

    /// `references` are the function's own.
    pub fn allows_import(&self, function: Function<'ir>, references: &[Global<'ir>]) -> bool {
        const OBSTACLES: [&str; 5] =
            ["noinline", "optnone", "naked", "returns_twice", "presplitcoroutine"];
        let code = Vec::from_iter(function.instructions());
        function.linkage() != Linkage::AvailableExternally
            && !function.global().is_interposable()
            && !function.global().has_section()
            && !OBSTACLES.iter().any(|attribute| function.has_attribute(attribute))
            // Assembly may define a label, or name a local symbol.
            && !code.iter().any(|it| it.is_assembly() || it.depends_on_its_function())
            && !references.iter().any(|&global| self.depends_on_thread(global))
            && !only_wipes_memory(&code)
    }

    /// LLVM assumes that a function stays on one thread, and reuses the address of a thread-local
    /// across calls. A fiber can move to another thread, so it relies on the function that computes
    /// that address not being inlined.
    fn depends_on_thread(&self, global: Global<'ir>) -> bool {
        global.is_thread_local()
            || global.as_function().is_some_and(|function| {
                let name = function.name();
                self.thread_dependent.contains(&function)
                    || THREAD_QUERIES.iter().any(|query| name.starts_with(query))
            })
    }
}

/// Every module that uses an inline function has its own copy, so this copy can be made internal,
/// unless its address is significant.
pub fn may_be_internalized(function: Function) -> bool {
    let global = function.global();
    global.linkage() == Linkage::LinkOnce
        && !global.is_interposable()
        && (global.has_unnamed_address() || !function.address_is_taken())
}

/// A wrapper of `memset` is how many programs erase a secret. Once inlined, it is a dead store.
fn only_wipes_memory(code: &[Instruction]) -> bool {
    let mut effects = code.iter().filter(|it| it.has_side_effects() && !it.is_only_a_hint());
    let fills_parameter = |call: &Instruction| {
        call.library_call() == Some(LibraryCall::Fill)
            && call.operand(0).is_some_and(|target| target.parameter_index().is_some())
    };
    effects.next().is_some_and(fills_parameter) && effects.all(fills_parameter)
}
