//! Each function's own stack and its calls, from the machine code in an ELF file.

mod aarch64;
mod architecture;
mod image;
mod walk;
mod x86_64;

use crate::graph::{Call, Callee, Function, Unit};
use anyhow::{Context, Result};
use architecture::{Architecture, Target};
use image::Image;
use object::Object;

const ARCHITECTURES: &[Architecture] = &[x86_64::X86_64, aarch64::AARCH64];

fn architecture_of(elf: &object::File) -> Result<&'static Architecture> {
    ARCHITECTURES.iter().find(|known| known.id == elf.architecture()).with_context(|| {
        let known = Vec::from_iter(ARCHITECTURES.iter().map(|known| known.name)).join(" and ");
        format!(
            "it is for {:?}, and only {known} code can be decoded; for AMDGPU, name its .ll or .bc file",
            elf.architecture()
        )
    })
}

/// Reads an ELF program, shared library or object.
pub fn read(file: &[u8]) -> Result<Unit> {
    let elf = object::File::parse(file).ok().context(
        "this is neither ELF nor LLVM IR; name a program, an object, or a .ll or .bc file",
    )?;
    let architecture = architecture_of(&elf)?;
    let image = Image::load(&elf, &architecture.linking)?;
    let mut taken = image.taken.clone();
    let mut functions = Vec::new();
    for symbol in &image.functions {
        let frame = (architecture.frame)(&image, symbol);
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
