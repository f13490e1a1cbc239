//! Records the address and size of each C++ vtable, so that the profile's reader can map the
//! addresses seen at virtual calls to vtable names.

use crate::data::add_names;
use crate::structs::{Relocation, constant_of};
use pgokit_counter_plan::profile_name_prefix;
use pgokit_llvm::build::{Comdat, Variable};
use pgokit_llvm::{GlobalVariable, Linkage, Module, Value};
use pgokit_objfile::names;
use pgokit_protocol::options::PlanOptions;
use pgokit_raw_format::VTableRecord;
use std::mem::offset_of;

/// Vtables are recognized by their `!type` metadata. clang adds that only when it also emits type
/// tests, as it does for `-fwhole-program-vtables`.
pub fn add(module: Module, options: &PlanOptions) {
    let source = profile_name_prefix(module, options);
    let mut vtables = module.variables();
    vtables.retain(|table| {
        table.has_metadata("type") && table.linkage() != Linkage::AvailableExternally
    });
    if vtables.is_empty() {
        return;
    }
    let names: Vec<Vec<u8>> = vtables.iter().map(|table| table.profile_name_in(&source)).collect();
    let records = vtables.iter().zip(&names).map(|(&table, name)| add_record(module, table, name));
    module.mark_used(&Vec::from_iter(records), true);
    add_names(module, b"__llvm_prf_vnm", names::PROFILE_VTABLE_NAMES, &names.join(&1));
}

fn add_record<'ir>(module: Module<'ir>, table: GlobalVariable<'ir>, name: &[u8]) -> Value<'ir> {
    let name_hash = pgokit_profdata::name_hash(name);
    let symbol = format!("__profvt_{name_hash:016x}");
    let is_local = table.linkage() == Linkage::Local;
    // The linker may discard a local vtable with its COMDAT group, and then rejects any reference
    // to it.
    let address = (!(is_local && table.has_comdat())).then(|| Relocation::Address(table.value()));
    let plain = VTableRecord { name_hash, bytes: table.bytes() as u32, ..VTableRecord::default() };
    module.add_variable(&Variable {
        name: symbol.as_bytes(),
        initializer: constant_of(&plain, &[(offset_of!(VTableRecord, address), address)]),
        read_only: false,
        shared: !is_local,
        section: Some(names::PROFILE_VTABLES),
        alignment: 8,
        group: if is_local { Comdat::None } else { Comdat::Any(symbol.as_bytes()) },
    })
}
