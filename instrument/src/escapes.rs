//! Finds the *escapes*: the calls that may return in another thread or process, because they may run
//! code that forks or switches fibers.

use crate::marker::Markers;
use pgokit_counter_plan::graph_of;
use pgokit_llvm::{Function, Instruction, Kind, Module};
use pgokit_objfile::marks::mentions;
use std::collections::{HashMap, HashSet};

// Inline assembly needs one of these to make a system call, to run other code or to change stacks, on
// x86-64 or AArch64. A needless match costs only a check.
pub const SYSTEM_CALLS: [&str; 2] = ["syscall", "svc"];
pub const JUMPS: [&str; 6] = ["call", "jmp", "ret", "bl ", "blr", "br "];
const STACK_POINTERS: [&str; 2] = ["rsp", " sp"];

/// Coroutines, and `__builtin_setjmp`.
const RESUMING_INTRINSICS: [&[u8]; 2] = [b"llvm.coro.", b"llvm.eh.sjlj."];

/// LLVM gives the first two to the library functions that it knows, and infers them only for functions
/// that call nothing unknown. The third marks the calls of `new` and `delete` expressions.
const KNOWN_CALLS: [&str; 3] = ["willreturn", "nosync", "builtin"];

pub struct Escapes<'ir> {
    markers: Markers<'ir>,
    /// The module's functions that return where they were called, unless they throw.
    staying: HashSet<Function<'ir>>,
}

impl<'ir> Escapes<'ir> {
    /// Unlike LLVM's attributes, this also covers inline functions and templates. Whichever copy the
    /// linker takes has the same source.
    pub fn of(module: Module<'ir>, markers: Markers<'ir>) -> Self {
        let mut functions = module.definitions();
        functions.retain(|function| !function.global().is_interposable());
        let mut escapes = Self { markers, staying: functions.iter().copied().collect() };
        let (mut callers, mut escaping) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for function in functions {
            match escapes.callees_before_return(function) {
                Some(callees) => {
                    callees.into_iter().for_each(|it| callers.entry(it).or_default().push(function))
                }
                None => escaping.push(function),
            }
        }
        while let Some(function) = escaping.pop() {
            escapes.staying.remove(&function);
            escaping.extend(callers.remove(&function).unwrap_or_default());
        }
        escapes
    }

    pub fn contains(&self, call: Instruction<'ir>) -> bool {
        self.is_unknown(call)
            && !call.called_function().is_some_and(|it| self.staying.contains(&it))
    }

    fn is_unknown(&self, call: Instruction<'ir>) -> bool {
        if let Some(text) = call.assembly() {
            let mut signs = SYSTEM_CALLS.iter().chain(&JUMPS).chain(&STACK_POINTERS);
            return signs.any(|it| mentions(&text, it));
        }
        if let Some(intrinsic) = call.called_function().filter(|callee| callee.is_intrinsic()) {
            return RESUMING_INTRINSICS.iter().any(|start| intrinsic.name().starts_with(start));
        }
        call.is_real_call()
            && self.markers.read(call).is_none()
            && !KNOWN_CALLS.iter().any(|it| call.call_has_attribute(it))
    }

    /// The functions that must stay for this one to stay. `None` if it escapes in any case.
    fn callees_before_return(&self, function: Function<'ir>) -> Option<Vec<Function<'ir>>> {
        // Assembly can return without a `ret` in the IR.
        if function.instructions().any(|it| it.is_assembly() && self.is_unknown(it)) {
            return None;
        }
        let (blocks, cfg) = graph_of(function)?;
        let returns = cfg.blocks().filter(|&it| blocks[it].terminator().kind() == Kind::Return);
        let (mut pending, mut is_seen) = (Vec::from_iter(returns), cfg.per_block(false));
        let mut callees = Vec::new();
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut is_seen[block], true) {
                continue;
            }
            pending.extend(cfg.predecessors(block));
            for code in blocks[block].instructions() {
                if code.kind() == Kind::LandingPad {
                    return None;
                }
                if self.is_unknown(code) {
                    callees.push(code.called_function().filter(|it| self.staying.contains(it))?);
                }
            }
        }
        Some(callees)
    }
}
