//! Each function's own use, from the `.set` directives in `llc`'s assembly.
//!
//! A directive is a constant, alone or first in an expression that names the callees. Only that
//! constant and those names are used; the totals that LLVM resolves are not.

use crate::gpu::Gpu;
use crate::graph::{Call, Callee, Function, Unit};
use anyhow::{Result, ensure};
use std::collections::{BTreeSet, HashMap};

/// The symbols and numbers of a line, with quotes and escapes undone.
fn words(line: &str) -> Vec<String> {
    let (mut words, mut is_quoted, mut characters) = (vec![String::new()], false, line.chars());
    while let Some(character) = characters.next() {
        let literal = match character {
            '\\' if is_quoted => characters.next(),
            '"' => (is_quoted = !is_quoted, None).1,
            ';' if !is_quoted => break,
            _ if is_quoted || !(character.is_whitespace() || ",()+@:".contains(character)) => {
                Some(character)
            }
            _ => (words.push(String::new()), None).1,
        };
        words.last_mut().into_iter().for_each(|word| word.extend(literal));
    }
    words.retain(|word| !word.is_empty());
    words
}

#[derive(Default)]
struct Parsed {
    function: Function,
    is_kernel: bool,
    callees: BTreeSet<String>,
    /// The symbols whose addresses its code forms.
    references: BTreeSet<String>,
}

impl Parsed {
    fn set(&mut self, property: &str, operands: &[String]) {
        let own = operands.iter().find_map(|word| word.parse::<u64>().ok()).unwrap_or(0);
        let callees =
            operands.iter().filter_map(|word| word.strip_suffix(property)?.strip_suffix('.'));
        self.callees.extend(callees.map(|name| name.strip_prefix(".L").unwrap_or(name).to_owned()));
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
    for line in
        assembly.lines().filter(|line| line.trim_start().starts_with('.') || line.contains("32@lo"))
    {
        let words = words(line);
        match (&Vec::from_iter(words.iter().map(String::as_str))[..], parsed.last_mut()) {
            ([".amdgcn_target" | ".amd_amdgpu_isa", ..], _) => gpu = Gpu::of(line),
            ([".type", symbol, "function"], _) => {
                let symbol = symbol.strip_prefix(".L").unwrap_or(symbol).to_owned();
                parsed.push(Parsed {
                    function: Function { symbol, ..Function::default() },
                    ..Parsed::default()
                });
            }
            ([".amdhsa_kernel", ..], Some(current)) => current.is_kernel = true,
            ([".set", name, ..], Some(current)) if !name.starts_with("amdgpu.max_") => {
                has_directives = true;
                current.set(name.rsplit('.').next().unwrap_or_default(), &words[2..]);
            }
            ([.., symbol, "rel32" | "gotpcrel32", "lo", _], Some(current)) => {
                _ = current
                    .references
                    .insert(symbol.strip_prefix(".L").unwrap_or(symbol).to_owned())
            }
            _ => {}
        }
    }
    ensure!(
        has_directives || parsed.is_empty(),
        "this llc does not print each function's own use; install llvm-22"
    );
    Ok(Unit { functions: connect(parsed), taken_elsewhere: Vec::new(), gpu: Some(gpu) })
}

fn connect(parsed: Vec<Parsed>) -> Vec<Function> {
    let indices: HashMap<String, usize> = parsed
        .iter()
        .enumerate()
        .map(|(index, each)| (each.function.symbol.clone(), index))
        .collect();
    let known = |names: &BTreeSet<String>| {
        Vec::from_iter(names.iter().filter_map(|name| indices.get(name).copied()))
    };
    // LLVM leaves a call that closes a cycle out of its expressions. The code still forms its address.
    let may_call = |each: &Parsed| {
        [
            known(&each.callees),
            if each.function.flags.recursion { known(&each.references) } else { Vec::new() },
        ]
        .concat()
    };
    let mut component_of = vec![0; parsed.len()];
    for (component, members) in
        crate::components::components(&Vec::from_iter(parsed.iter().map(may_call)))
            .into_iter()
            .enumerate()
    {
        members.into_iter().for_each(|member| component_of[member] = component);
    }
    // LLVM's rule: an unknown callee may be any function but a kernel, and adds no stack.
    let callable =
        || parsed.iter().filter(|each| !each.is_kernel).map(|each| each.function.registers);
    let most: [u32; 3] =
        std::array::from_fn(|kind| callable().map(|registers| registers[kind]).max().unwrap_or(0));
    let function = |(index, each): (usize, &Parsed)| {
        let mut function = each.function.clone();
        let closing = may_call(each)
            .into_iter()
            .filter(|&callee| component_of[callee] == component_of[index]);
        let callees: BTreeSet<usize> = known(&each.callees).into_iter().chain(closing).collect();
        function.calls = callees
            .into_iter()
            .map(|callee| Call {
                callee: Callee::Function(callee),
                below: function.stack,
                address: 0,
            })
            .collect();
        if function.flags.indirect_call {
            function.registers =
                std::array::from_fn(|kind| function.registers[kind].max(most[kind]));
        }
        function
    };
    parsed.iter().enumerate().map(function).collect()
}
