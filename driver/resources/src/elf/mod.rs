//! Finds each function's frame size and calls by decoding the machine code of an ELF file.

mod aarch64;
mod architecture;
mod image;
mod walk;
mod x86_64;

use crate::graph::{Call, Callee, Function, Unit};
use anyhow::{Context, Result};
use architecture::Architecture;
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

fn callee_at(image: &Image, address: u64) -> Callee {
    match (image.function_at(address), image.import_at(address)) {
        (Some(index), _) => Callee::Function(index),
        (None, Some(name)) => Callee::Named(name.clone()),
        (None, None) => Callee::Named(format!("code at {address:#x}")),
    }
}

/// Reads an ELF executable, shared library or object.
pub fn read(file: &[u8]) -> Result<Unit> {
    let elf = object::File::parse(file).ok().context(
        "this is neither ELF nor LLVM IR; name a program, an object, or a .ll or .bc file",
    )?;
    let architecture = architecture_of(&elf)?;
    let image = Image::load(&elf, &architecture.linking)?;
    let mut address_taken = image.address_taken.clone();
    let mut functions = Vec::new();
    for symbol in &image.functions {
        let frame = (architecture.frame)(&image, symbol);
        // `_start` passes the address of `main` to the C library, which calls it just once. That
        // does not make `main` a target of the program's indirect calls.
        if symbol.name != "_start" {
            address_taken.extend(frame.addresses);
        }
        let mut function = Function {
            symbol: symbol.name.clone(),
            is_global: symbol.is_global,
            stack: frame.max_depth,
            ..Function::default()
        };
        function.flags.dynamic_stack = frame.is_dynamic;
        for (address, depth, target) in frame.calls {
            let callee = target.map_or(Callee::Indirect, |target| callee_at(&image, target));
            function.flags.indirect_call |= callee == Callee::Indirect;
            function.calls.push(Call { callee, depth, address });
        }
        functions.push(function);
    }
    let mut address_taken_imports = Vec::new();
    for address in address_taken {
        let is_start = |&index: &usize| image.functions[index].code.start == address;
        match image.function_at(address).filter(is_start) {
            Some(index) => functions[index].is_address_taken = true,
            None => address_taken_imports.extend(image.imports.get(&address).cloned()),
        }
    }
    Ok(Unit { functions, address_taken_imports, gpu: None })
}
