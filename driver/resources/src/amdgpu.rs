//! Reads each AMDGPU function's own stack and register use from the `.set` directives in `llc`'s
//! assembly, which LLVM's `AMDGPUMCResourceInfo.cpp` produces.
//!
//! The value of a directive is either a constant, or an expression that starts with a constant and
//! then names the callees. Only that constant and those names are used here. The totals over the
//! call graph are computed by this crate, not taken from LLVM.

use crate::components::components;
use crate::gpu::Gpu;
use crate::graph::{Call, Callee, Function, Unit};
use anyhow::{Result, ensure};
use std::collections::{BTreeSet, HashMap};

/// Splits a line of assembly into symbols and numbers, removing quotes and escapes.
fn tokens(line: &str) -> Vec<String> {
    let (mut tokens, mut is_quoted, mut characters) = (vec![String::new()], false, line.chars());
    while let Some(character) = characters.next() {
        let literal = match character {
            '\\' if is_quoted => characters.next(),
            '"' => (is_quoted = !is_quoted, None).1,
            ';' if !is_quoted => break,
            _ if is_quoted || !(character.is_whitespace() || ",()+@:".contains(character)) => {
                Some(character)
            }
            _ => (tokens.push(String::new()), None).1,
        };
        tokens.last_mut().into_iter().for_each(|token| token.extend(literal));
    }
    tokens.retain(|token| !token.is_empty());
    tokens
}

fn without_local_prefix(symbol: &str) -> String {
    symbol.strip_prefix(".L").unwrap_or(symbol).to_owned()
}

#[derive(Default)]
struct Parsed {
    function: Function,
    is_kernel: bool,
    callees: BTreeSet<String>,
    /// The symbols whose addresses the function's code computes.
    references: BTreeSet<String>,
}

impl Parsed {
    /// Applies the directive `.set <function>.<property>, <operands>`.
    fn set(&mut self, property: &str, operands: &[String]) {
        let own = operands.iter().find_map(|token| token.parse::<u64>().ok()).unwrap_or(0);
        let callees =
            operands.iter().filter_map(|token| token.strip_suffix(property)?.strip_suffix('.'));
        self.callees.extend(callees.map(without_local_prefix));
        let Function { stack, registers, flags, .. } = &mut self.function;
        match property {
            "private_seg_size" => *stack = own,
            "num_vgpr" => registers[0] = own as u32,
            "num_agpr" => registers[1] = own as u32,
            "numbered_sgpr" => registers[2] = own as u32,
            "uses_vcc" => flags.vcc = own != 0,
            "uses_flat_scratch" => flags.flat_scratch = own != 0,
            "has_dyn_sized_stack" => flags.dynamic_stack = own != 0,
            "has_recursion" => flags.recursion = own != 0,
            "has_indirect_call" => flags.indirect_call = own != 0,
            _ => {}
        }
    }
}

pub fn read(assembly: &str) -> Result<Unit> {
    let (mut parsed, mut gpu) = (Vec::<Parsed>::new(), Gpu::of(""));
    let mut has_directives = false;
    let is_relevant = |line: &&str| line.trim_start().starts_with('.') || line.contains("32@lo");
    for line in assembly.lines().filter(is_relevant) {
        let tokens = tokens(line);
        match (&Vec::from_iter(tokens.iter().map(String::as_str))[..], parsed.last_mut()) {
            ([".amdgcn_target" | ".amd_amdgpu_isa", ..], _) => gpu = Gpu::of(line),
            ([".type", symbol, "function"], _) => {
                let function =
                    Function { symbol: without_local_prefix(symbol), ..Function::default() };
                parsed.push(Parsed { function, ..Parsed::default() });
            }
            ([".amdhsa_kernel", ..], Some(current)) => current.is_kernel = true,
            ([".set", name, ..], Some(current)) if !name.starts_with("amdgpu.max_") => {
                has_directives = true;
                current.set(name.rsplit('.').next().unwrap_or_default(), &tokens[2..]);
            }
            ([.., symbol, "rel32" | "gotpcrel32", "lo", _], Some(current)) => {
                current.references.insert(without_local_prefix(symbol));
            }
            _ => {}
        }
    }
    ensure!(
        has_directives || parsed.is_empty(),
        "this llc does not print each function's own use; install llvm-22"
    );
    Ok(Unit { functions: connect(parsed), address_taken_imports: Vec::new(), gpu: Some(gpu) })
}

/// Resolves the names of callees to function indices.
fn connect(parsed: Vec<Parsed>) -> Vec<Function> {
    let indices: HashMap<&String, usize> =
        parsed.iter().map(|each| &each.function.symbol).zip(0..).collect();
    let known = |names: &BTreeSet<String>| {
        Vec::from_iter(names.iter().filter_map(|name| indices.get(name).copied()))
    };
    // LLVM omits a call that closes a cycle from its expressions. The code still computes that
    // callee's address, so a recursive function may call anything that it references.
    let may_call = |each: &Parsed| match each.function.flags.recursion {
        true => [known(&each.callees), known(&each.references)].concat(),
        false => known(&each.callees),
    };
    let successors = Vec::from_iter(parsed.iter().map(may_call));
    let mut component_of = vec![0; parsed.len()];
    for (component, members) in components(&successors).into_iter().enumerate() {
        members.into_iter().for_each(|member| component_of[member] = component);
    }
    // As in LLVM, an indirect call may reach any function except a kernel, and adds no stack.
    let callable =
        || parsed.iter().filter(|each| !each.is_kernel).map(|each| each.function.registers);
    let max_registers: [u32; 3] =
        std::array::from_fn(|kind| callable().map(|registers| registers[kind]).max().unwrap_or(0));
    let function = |(index, each): (usize, &Parsed)| {
        let mut function = each.function.clone();
        let is_on_cycle = |&callee: &usize| component_of[callee] == component_of[index];
        let closing = successors[index].iter().copied().filter(is_on_cycle);
        let callees: BTreeSet<usize> = known(&each.callees).into_iter().chain(closing).collect();
        let depth = function.stack;
        let call = |callee| Call { callee: Callee::Function(callee), depth, address: 0 };
        function.calls = callees.into_iter().map(call).collect();
        if function.flags.indirect_call {
            function.registers =
                std::array::from_fn(|kind| function.registers[kind].max(max_registers[kind]));
        }
        function
    };
    parsed.iter().enumerate().map(function).collect()
}
