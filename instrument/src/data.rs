//! The globals in LLVM's profile sections, and in the runtime's, that hold and describe the counts.

use crate::addressing::CounterAddressing;
use crate::structs::{Link, constant_of};
use flate2::{Compression, write::ZlibEncoder};
use pgokit_counter_plan::Plan;
use pgokit_llvm::build::{Constant, Group, Variable};
use pgokit_llvm::{Function, Linkage, Module, Value};
use pgokit_objfile::names;
use pgokit_protocol::settings::InstrumentSettings;
use pgokit_raw_format::ProfileData;
use pgokit_raw_format::values::{PerKind, SiteCounts};
use pgokit_runtime::abi;
use std::io::Write;
use std::mem::offset_of;

/// What one function counts in.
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
    // Only in an executable is a defined function sure to be the one that its symbol leads to, and
    // only the default code model keeps it within 32 bits of its record.
    let is_code_near = CounterAddressing::of(settings, module).needs_executable()
        && !module.has_flag("Code Model");
    let storages: Vec<_> =
        plans.clone().map(|plan| add_storage(module, plan, is_code_near, settings)).collect();
    module.mark_used(&Vec::from_iter(storages.iter().map(|storage| storage.record)), false);
    if !storages.is_empty() {
        let names: Vec<&[u8]> = plans.map(|plan| &plan.name[..]).collect();
        module.mark_used(&[add_names(module, &names.join(&1))], true);
    }
    storages
}

/// A constant that every module defines alike, for the runtime to read.
pub fn add_setting<'ir>(module: Module<'ir>, name: &[u8], initial: Constant<'ir>) -> Value<'ir> {
    let group = Group::Merged(name);
    module.add_variable(&Variable {
        name,
        initial,
        read_only: true,
        shared: true,
        section: None,
        alignment: 8,
        group,
    })
}

/// Names that are joined by the byte 1, as the raw format stores them.
pub fn packed_names(names: &[u8]) -> Vec<u8> {
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::default());
    let packed = deflate.write_all(names).and_then(|()| deflate.finish()).unwrap_or_default();
    let mut bytes = Vec::new();
    // A compressed size of zero stands for names as they are.
    for length in [names.len(), packed.len()] {
        let _infallible = leb128::write::unsigned(&mut bytes, length as u64);
    }
    bytes.extend(if packed.is_empty() { names } else { &packed });
    bytes
}

fn add_names<'ir>(module: Module<'ir>, names: &[u8]) -> Value<'ir> {
    module.add_variable(&Variable {
        name: b"__llvm_prf_nm",
        initial: Constant::Bytes(packed_names(names)),
        read_only: true,
        shared: false,
        section: Some(names::PROFILE_NAMES),
        alignment: 1,
        group: Group::None,
    })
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
    // ThinLTO does not import a function that uses a private variable in a named section, so
    // nothing would be inlined from one of a crate's units into another.
    let shared = has_copies || settings.links_itself;
    let name_hash = pgokit_profdata::name_hash(&plan.name);
    let name_of = |part: &str| format!("__prof{part}_{name_hash:016x}.{:x}", plan.cfg_hash);
    let group_name = name_of("c");
    let add = |part, section, alignment, initial| {
        module.add_variable(&Variable {
            name: name_of(part).as_bytes(),
            initial,
            read_only: false,
            shared,
            section: Some(section),
            alignment,
            group: if shared { Group::Merged } else { Group::Unique }(group_name.as_bytes()),
        })
    };
    let zeros = |words: usize| Constant::ZeroWords(words as u64);
    // The format has 16 bits for a number of sites. A function with more goes without.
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
        let links = [
            (offset_of!(ProfileData, counters), Some(Link::Distance(counters, record))),
            (offset_of!(ProfileData, bitmap), near.map(|near| Link::NearDistance(near, record))),
            (offset_of!(ProfileData, function), far.map(Link::Address)),
            (offset_of!(ProfileData, values), sites.map(|sites| Link::Distance(sites, record))),
        ];
        constant_of(&plain, &links)
    };
    // The record must exist before distances from it can.
    let record = add("d", names::PROFILE_DATA, 8, fields(counters));
    module.set_initial(record, &fields(record));
    Storage { counters, site_counts, sites, record }
}

/// An address in the record keeps the function alive, so it is there only if the function may be
/// called through a pointer. For an inline function, another module may be the one to do so.
fn may_be_call_target(function: Function<'_>) -> bool {
    match function.linkage() {
        Linkage::AvailableExternally => {
            !function.has_attribute("alwaysinline") && function.address_is_taken()
        }
        Linkage::Local => !function.has_comdat() && function.address_is_taken(),
        _ => true,
    }
}
