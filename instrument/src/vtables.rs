//! Records of where each C++ vtable lies, by which a profile's reader names the addresses seen at
//! virtual calls.

use crate::data::packed_names;
use crate::structs::{Link, constant_of};
use pgokit_counter_plan::source_in_names;
use pgokit_llvm::build::{Constant, Group, Variable};
use pgokit_llvm::{GlobalVariable, Linkage, Module, Value};
use pgokit_objfile::names;
use pgokit_protocol::options::PlanOptions;
use pgokit_raw_format::VTableRecord;
use std::mem::offset_of;

/// clang tells vtables from other variables only when it also makes type tests, as it does for
/// `-fwhole-program-vtables`.
pub fn add(module: Module, options: &PlanOptions) {
    let source = source_in_names(module, options);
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
    let names = module.add_variable(&Variable {
        name: b"__llvm_prf_vnm",
        initial: Constant::Bytes(packed_names(&names.join(&1))),
        read_only: true,
        shared: false,
        section: Some(names::PROFILE_VTABLE_NAMES),
        alignment: 1,
        group: Group::None,
    });
    module.mark_used(&[names], true);
}

fn add_record<'ir>(module: Module<'ir>, table: GlobalVariable<'ir>, name: &[u8]) -> Value<'ir> {
    let name_hash = pgokit_profdata::name_hash(name);
    let symbol = format!("__profvt_{name_hash:016x}");
    let is_local = table.linkage() == Linkage::Local;
    // The linker may drop a local table with its group, and then refuses any address of it.
    let address = (!(is_local && table.has_comdat())).then(|| Link::Address(table.value()));
    let plain = VTableRecord { name_hash, bytes: table.bytes() as u32, ..VTableRecord::default() };
    module.add_variable(&Variable {
        name: symbol.as_bytes(),
        initial: constant_of(&plain, &[(offset_of!(VTableRecord, address), address)]),
        read_only: false,
        shared: !is_local,
        section: Some(names::PROFILE_VTABLES),
        alignment: 8,
        group: if is_local { Group::None } else { Group::Merged(symbol.as_bytes()) },
    })
}
