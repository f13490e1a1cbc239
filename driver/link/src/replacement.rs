//! Makes the symbol table of a backend's object match that of the native object which it replaces.
//!
//! Imported code refers to symbols that the native object did not. Such a reference must not
//! extract an archive member earlier than the plain link did, or from another archive. So it is
//! made weak: a weak reference extracts nothing, and resolves to the same definition as the other
//! references.

use crate::elf::{Object, Symbol};
use crate::resolution::Resolution;
use anyhow::{Context, Result, ensure};
use memchr::memmem;
use object::elf::{STB_WEAK, Sym64};
use object::{LittleEndian, bytes_of};
use pgokit_objfile::names::PROMOTED_INFIX;
use pgokit_protocol::lto::{BackendJob, Note};
use std::collections::HashMap;

pub fn conform(
    mut backend: Vec<u8>,
    native: &Object,
    job: &BackendJob,
    resolution: &Resolution,
) -> Result<Vec<u8>> {
    let object = Object::parse(&backend).context("its backend made no object")?;
    let expected = native.notes.iter().map(|&note| Note { is_from_backend: true, ..note });
    ensure!(expected.eq(object.notes.iter().copied()), "our passes did not run in its backend");
    let mut originals: HashMap<&[u8], Symbol> =
        native.symbols.iter().map(|&symbol| (symbol.name, symbol)).collect();
    let mut patches = Vec::new();
    for symbol in &object.symbols {
        let (name, mut entry): (_, Sym64<LittleEndian>) = (symbol.name, *symbol.entry);
        match originals.remove(name) {
            Some(original) if original.is_defined() || symbol.is_defined() => ensure!(
                is_same_definition(original, *symbol) || is_generated(original),
                "its backend changed the symbol {}",
                name.escape_ascii()
            ),
            Some(original) => {
                (entry.st_info, entry.st_other) = (original.entry.st_info, original.entry.st_other);
            }
            None if !symbol.is_defined() && (resolution.is_resolved(name) || is_promoted(name)) => {
                entry.set_st_info(STB_WEAK, entry.st_type());
            }
            None => {}
        }
        let offset = std::ptr::from_ref(symbol.entry).addr() - backend.as_ptr().addr();
        patches.push((offset, entry));
    }
    job.internalized.iter().for_each(|name| _ = originals.remove(&**name));
    let lost = originals.into_values().filter(|&symbol| !is_generated(symbol)).map(|it| it.name);
    let lost = lost.min().unwrap_or_default();
    ensure!(lost.is_empty(), "its backend lost the symbol {}", lost.escape_ascii());
    for (offset, entry) in patches {
        backend[offset..][..size_of_val(&entry)].copy_from_slice(bytes_of(&entry));
    }
    Ok(backend)
}

fn is_same_definition(one: Symbol, other: Symbol) -> bool {
    let traits = |it: Symbol| (it.is_defined(), it.entry.st_info, it.entry.st_visibility());
    traits(one) == traits(other)
}

/// Whether this is a helper symbol that a pass or the code generator emits into each object that
/// needs it. A backend is free to add or drop those.
fn is_generated(symbol: Symbol) -> bool {
    symbol.is_defined() && symbol.is_weak() && symbol.is_hidden()
}

fn is_promoted(name: &[u8]) -> bool {
    memmem::find(name, PROMOTED_INFIX.as_bytes()).is_some()
}
