//! Each function's own stack and its calls, from x86-64 machine code.

mod frame;
mod image;

use crate::graph::{Call, Callee, Function, Unit};
use anyhow::Result;
use frame::{Frame, Target};
use image::Image;

/// Reads an ELF program, shared library or object.
pub fn read(file: &[u8]) -> Result<Unit> {
    let image = Image::load(file)?;
    let mut taken = image.taken.clone();
    let mut functions = Vec::new();
    for symbol in &image.functions {
        let frame = Frame::of(&image, symbol);
        // The C library calls `main` through its address, once.
        taken.extend(frame.addresses.into_iter().filter(|_| symbol.name != "_start"));
        let mut function = Function {
            symbol: symbol.name.clone(),
            is_global: symbol.is_global,
            stack: frame.deepest,
            ..Function::default()
        };
        function.flags.dynamic_stack = frame.is_dynamic;
        for (address, below, target) in frame.calls {
            let callee = match target {
                Target::Unknown => Callee::Indirect,
                Target::At(address) => match image.function_at(address) {
                    Some(index) => Callee::Function(index),
                    None => Callee::Named(
                        image
                            .import_at(address)
                            .map_or_else(|| format!("code at {address:#x}"), str::to_owned),
                    ),
                },
            };
            function.flags.indirect_call |= callee == Callee::Indirect;
            function.calls.push(Call { callee, below, address });
        }
        functions.push(function);
    }
    let mut taken_elsewhere = Vec::new();
    for address in taken {
        match image
            .function_at(address)
            .filter(|&index| image.functions[index].code.start == address)
        {
            Some(index) => functions[index].is_address_taken = true,
            None => taken_elsewhere.extend(image.imports.get(&address).cloned()),
        }
    }
    Ok(Unit { functions, taken_elsewhere, gpu: None })
}
