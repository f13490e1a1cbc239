//! The signature that distinguishes builds of a module, and the hash function behind it.

use super::module::{Module, function_address};
use super::site;
use crate::sys::sections;

pub fn mix(hash: u64, word: u64) -> u64 {
    (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub fn hash_of(bytes: &[u8]) -> u64 {
    bytes.iter().fold(1, |hash, &byte| mix(hash, byte.into()))
}

/// Equal for two builds only if their counts can be added up. The loader must have filled in the
/// addresses of functions.
pub fn of(module: &Module) -> u64 {
    let outline = [module.version, module.length as u64, sections::names().len() as u64];
    let outline = outline.into_iter().fold(hash_of(module.build_id), mix);
    let functions = module.records().fold(outline, |hash, record| {
        let counters = module.counters.offset_of(record, record.counters) as u64;
        let places = counters << 32 | site::offset_of(function_address(record));
        mix(mix(hash, record.name_hash ^ record.cfg_hash), places)
    });
    let vtables = sections::vtables().iter();
    vtables.fold(functions, |hash, vtable| mix(hash, site::offset_of(vtable.address)))
}
