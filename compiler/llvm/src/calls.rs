//! Call instructions and the call graph.

use crate::cxx::cxx;
use crate::function::attribute_kind;
use crate::handles::{Function, Instruction, Module, Value};
use crate::instruction::Kind;
use llvm_sys::LLVMAttributeFunctionIndex;
use llvm_sys::core::*;
use petgraph::graph::DiGraph;
use std::collections::HashMap;

impl<'ir> Instruction<'ir> {
    /// What a call, an invoke or an `asm goto` calls.
    pub fn called_value(self) -> Option<Value<'ir>> {
        let calls = matches!(self.kind(), Kind::Call | Kind::Invoke | Kind::CallBranch);
        // SAFETY: the instruction is a live call of some kind.
        calls.then(|| Value::new(unsafe { LLVMGetCalledValue(self.raw) }))
    }

    pub fn called_function(self) -> Option<Function<'ir>> {
        self.called_value()?.as_function()
    }

    /// Makes a call or an invoke go to `callee`, which must have the signature of its present one.
    pub fn set_callee(self, callee: Function<'ir>) {
        assert!(self.called_value().is_some());
        self.set_operand(self.operands().len() - 1, callee.value());
    }

    /// The pointer that is called, if it is known only at run time.
    pub fn indirect_callee(self) -> Option<Value<'ir>> {
        self.called_value().filter(|callee| !callee.is_constant() && !callee.is(LLVMIsAInlineAsm))
    }

    pub fn is_assembly(self) -> bool {
        self.called_value().is_some_and(|callee| callee.is(LLVMIsAInlineAsm))
    }

    /// The inline assembly that this runs, as IR spells it.
    pub fn assembly(self) -> Option<Vec<u8>> {
        let callee = self.called_value().filter(|callee| callee.is(LLVMIsAInlineAsm))?;
        Some(callee.printed())
    }

    /// For a virtual call, the instruction that produces the vtable pointer. A call counts as
    /// virtual if its callee is loaded from a constant offset of a pointer.
    pub fn vtable_pointer(self) -> Option<Self> {
        let load = self.indirect_callee().filter(|callee| callee.is(LLVMIsALoadInst))?;
        let entry = load.as_instruction()?.operand(0)?;
        // SAFETY: the value is a live pointer.
        Value::new(unsafe { (cxx().strip_constant_offsets)(entry.raw) }).as_instruction()
    }

    /// Whether this is one of the intrinsics for `memcpy`, `memmove` and `memset`.
    pub fn is_memory_intrinsic(self) -> bool {
        self.value().is(LLVMIsAMemIntrinsic)
    }

    /// Whether this calls anything but an intrinsic.
    pub fn is_real_call(self) -> bool {
        self.called_value().is_some() && !self.called_function().is_some_and(Function::is_intrinsic)
    }

    /// Whether this only informs the optimizer or a debugger, and becomes no code.
    pub fn is_only_a_hint(self) -> bool {
        const HINTS: [&[u8]; 4] =
            [b"llvm.lifetime.", b"llvm.dbg.", b"llvm.assume", b"llvm.experimental.noalias."];
        let callee = self.called_function().filter(|callee| callee.is_intrinsic());
        callee.is_some_and(|callee| HINTS.iter().any(|start| callee.name().starts_with(start)))
    }

    /// Whether this would behave differently if it were cloned or inlined: it inspects the stack
    /// frame, or jumps to the address of a label.
    pub fn depends_on_its_function(self) -> bool {
        const LOOK_AT_FRAME: [&[u8]; 3] =
            [b"llvm.returnaddress", b"llvm.addressofreturnaddress", b"llvm.frameaddress"];
        match (self.kind(), self.called_function()) {
            (Kind::IndirectBranch | Kind::CallBranch, _) => true,
            (_, Some(callee)) if callee.is_intrinsic() => {
                LOOK_AT_FRAME.iter().any(|start| callee.name().starts_with(start))
            }
            _ => false,
        }
    }

    pub fn must_be_tail_call(self) -> bool {
        // SAFETY: the instruction is a live call.
        self.kind() == Kind::Call && unsafe { (cxx().is_musttail)(self.raw) }
    }

    /// Whether this is a call that has the attribute, or whose callee does.
    pub fn call_has_attribute(self, name: &str) -> bool {
        let Some((callee, kind)) = self.called_value().zip(attribute_kind(name)) else {
            return false;
        };
        // SAFETY: the instruction is a live call, and the kind is one of LLVM's.
        let own =
            unsafe { LLVMGetCallSiteEnumAttribute(self.raw, LLVMAttributeFunctionIndex, kind) };
        !own.is_null() || callee.as_function().is_some_and(|callee| callee.has_attribute(name))
    }
}

impl<'ir> Module<'ir> {
    /// The strongly connected components of the graph of direct calls, callees before their
    /// callers.
    pub fn call_components(self) -> Vec<Vec<Function<'ir>>> {
        let mut graph = DiGraph::<Function, ()>::new();
        let defined = self.definitions();
        let nodes: HashMap<_, _> =
            defined.iter().map(|&function| (function, graph.add_node(function))).collect();
        for caller in defined {
            let callees = caller.instructions().filter_map(Instruction::called_function);
            for callee in callees.filter_map(|callee| nodes.get(&callee)) {
                graph.update_edge(nodes[&caller], *callee, ());
            }
        }
        let components = petgraph::algo::kosaraju_scc(&graph).into_iter();
        components.map(|members| members.into_iter().map(|node| graph[node]).collect()).collect()
    }
}
