//! Creates the globals that hold and describe the counts: each function's counters, value sites and
//! data record, and the module's function names. See `InstrProfiling.cpp` for LLVM's equivalents.

use crate::addressing::CounterAddressing;
use crate::structs::{Relocation, constant_of};
use flate2::{Compression, write::ZlibEncoder};
use pgokit_counter_plan::Plan;
use pgokit_llvm::build::{Comdat, Constant, Variable};
use pgokit_llvm::{Function, Linkage, Module, Value};
use pgokit_objfile::names;
use pgokit_protocol::settings::InstrumentSettings;
use pgokit_raw_format::ProfileData;
use pgokit_raw_format::values::{PerKind, SiteCounts};
use pgokit_runtime::abi;
use std::io::Write;
use std::mem::offset_of;

/// The globals of one instrumented function.
pub struct Storage<'ir> {
    pub counters: Value<'ir>,
    pub site_counts: SiteCounts,
    pub sites: Option<Value<'ir>>,
    pub record: Value<'ir>,
}

pub fn add<'a, 'ir: 'a>(
    module: Module<'ir>,
    plans: impl Iterator<Item = &'a Plan<'ir>> + Clone,
    settings: &InstrumentSettings,
) -> Vec<Storage<'ir>> {
    // A record can hold a 32-bit offset to its function only in an executable, where the symbol
    // cannot be interposed, and only under the default code model, where the offset is sure to fit.
    let is_code_near = CounterAddressing::of(settings, module).needs_executable()
        && !module.has_flag("Code Model");
    let storages: Vec<_> =
        plans.clone().map(|plan| add_storage(module, plan, is_code_near, settings)).collect();
    module.mark_used(&Vec::from_iter(storages.iter().map(|storage| storage.record)), false);
    if !storages.is_empty() {
        let all_names = Vec::from_iter(plans.map(|plan| &plan.name[..])).join(&1);
        add_names(module, b"__llvm_prf_nm", names::PROFILE_NAMES, &all_names);
    }
    storages
}

/// Adds a constant for the runtime to read. Every module defines it, and the linker keeps one copy.
pub fn add_setting<'ir>(
    module: Module<'ir>,
    name: &[u8],
    initializer: Constant<'ir>,
) -> Value<'ir> {
    let group = Comdat::Any(name);
    module.add_variable(&Variable {
        name,
        initializer,
        read_only: true,
        shared: true,
        section: None,
        alignment: 8,
        group,
    })
}

/// Adds the variable `symbol`, with `names` compressed as the raw format stores them. The names
/// must be separated by the byte 1.
pub fn add_names(module: Module, symbol: &[u8], section: &str, names: &[u8]) {
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::default());
    let packed = deflate.write_all(names).and_then(|()| deflate.finish()).unwrap_or_default();
    let mut bytes = Vec::new();
    // A compressed size of zero means that the names are not compressed.
    for length in [names.len(), packed.len()] {
        let _infallible = leb128::write::unsigned(&mut bytes, length as u64);
    }
    bytes.extend(if packed.is_empty() { names } else { &packed });
    let variable = module.add_variable(&Variable {
        name: symbol,
        initializer: Constant::Bytes(bytes),
        read_only: true,
        shared: false,
        section: Some(section),
        alignment: 1,
        group: Comdat::None,
    });
    module.mark_used(&[variable], true);
}

fn add_storage<'ir>(
    module: Module<'ir>,
    plan: &Plan<'ir>,
    is_code_near: bool,
    settings: &InstrumentSettings,
) -> Storage<'ir> {
    let linkage = plan.function.linkage();
    // Copies of an inline function share counters, unless their control flow differs.
    let has_copies = linkage != Linkage::Local
        && (plan.function.has_comdat() || linkage == Linkage::AvailableExternally);
    // ThinLTO does not import a function that uses a private variable in a named section. With
    // private counters, nothing would be inlined across a crate's codegen units.
    let shared = has_copies || settings.runs_thinlto_backend;
    let name_hash = pgokit_profdata::name_hash(&plan.name);
    let name_of = |part: &str| format!("__prof{part}_{name_hash:016x}.{:x}", plan.cfg_hash);
    let group_name = name_of("c");
    let add = |part, section, alignment, initializer| {
        module.add_variable(&Variable {
            name: name_of(part).as_bytes(),
            initializer,
            read_only: false,
            shared,
            section: Some(section),
            alignment,
            group: if shared { Comdat::Any } else { Comdat::NoDeduplicate }(group_name.as_bytes()),
        })
    };
    let zeros = |words: usize| Constant::ZeroWords(words as u64);
    // The format has 16 bits for the number of sites of a kind. If there are more, none of that
    // kind is profiled.
    let site_counts =
        PerKind::from_fn(|kind| plan.sites.values[kind].len().try_into().unwrap_or(0));

    let counters = add("c", names::PROFILE_COUNTERS, 8, zeros(plan.counter_count()));
    let sites = (!site_counts.is_empty()).then(|| {
        let words = abi::sites_bytes(site_counts) / 8;
        add("s", abi::SITES_SECTION, align_of::<abi::AddressSite>() as u32, zeros(words))
    });
    let target = may_be_call_target(plan.function).then(|| plan.function.value());
    let is_near = is_code_near && linkage != Linkage::AvailableExternally;
    let (near, far) = if is_near { (target, None) } else { (None, target) };
    let plain = ProfileData {
        name_hash,
        cfg_hash: plan.cfg_hash,
        bitmap: u64::from(abi::PGOKIT_RECORD_TAG) << 32,
        counter_count: plan.counter_count() as u32,
        sites: site_counts,
        ..ProfileData::default()
    };
    let fields = |record: Value<'ir>| {
        let near = near.map(|near| Relocation::NearDistance(near, record));
        let sites = sites.map(|sites| Relocation::Distance(sites, record));
        let relocations = [
            (offset_of!(ProfileData, counters), Some(Relocation::Distance(counters, record))),
            (offset_of!(ProfileData, bitmap), near),
            (offset_of!(ProfileData, function), far.map(Relocation::Address)),
            (offset_of!(ProfileData, values), sites),
        ];
        constant_of(&plain, &relocations)
    };
    // The record holds offsets from its own address, so it is first created with a placeholder
    // base.
    let record = add("d", names::PROFILE_DATA, 8, fields(counters));
    module.set_initializer(record, &fields(record));
    Storage { counters, site_counts, sites, record }
}

/// Whether the record needs the function's address. That keeps the function from being removed, so
/// it is stored only if the function may be called indirectly. For a function that is not local,
/// the call may be in another module. Compare `shouldRecordFunctionAddr` in LLVM's
/// `InstrProfiling.cpp`.
fn may_be_call_target(function: Function<'_>) -> bool {
    match function.linkage() {
        Linkage::AvailableExternally => {
            !function.has_attribute("alwaysinline") && function.address_is_taken()
        }
        Linkage::Local => !function.has_comdat() && function.address_is_taken(),
        _ => true,
    }
}
