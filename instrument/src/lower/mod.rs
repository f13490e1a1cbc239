//! Writes the probes, and the data in LLVM's profile sections that describes them.

use crate::Probed;
use pgokit_exchange::settings::InstrumentSettings;
use pgokit_llvm::build::{Builder, Constant, Group, Variable};
use pgokit_llvm::{Function, Linkage, Module, Value};
use std::os::unix::ffi::OsStringExt;

/// Raw format 10, with the flag for IR-level profiles.
const RAW_VERSION: u64 = 10 | 1 << 56;

pub fn module<'ir>(
    module: Module<'ir>,
    functions: &[Probed<'ir>],
    settings: &InstrumentSettings,
) -> Result<(), String> {
    let pattern = settings.raw_dir.clone().unwrap_or_default().join("default_%m.profraw");
    let pattern = [pattern.into_os_string().into_vec(), vec![0]].concat();
    add_setting(module, b"__llvm_profile_raw_version", integer(64, RAW_VERSION));
    add_setting(module, b"__llvm_profile_filename", Constant::Bytes(pattern));
    if functions.is_empty() {
        return Ok(());
    }
    let records: Vec<Value> = functions.iter().map(|probed| function(module, probed)).collect();
    module.mark_used(&records, false);
    module.mark_used(&[add_names(module, functions)], true);
    Ok(())
}

fn integer<'ir>(bits: u32, value: u64) -> Constant<'ir> {
    Constant::Integer { bits, value }
}

fn add_setting<'ir>(module: Module<'ir>, name: &[u8], initial: Constant<'ir>) {
    let group = Group::Merged(name);
    module.add_variable(&Variable {
        name,
        initial,
        read_only: true,
        shared: true,
        section: None,
        alignment: 8,
        group,
    });
}

fn add_names<'ir>(module: Module<'ir>, functions: &[Probed<'ir>]) -> Value<'ir> {
    let names: Vec<&[u8]> = functions.iter().map(|probed| &probed.name[..]).collect();
    let names = names.join(&1);
    let (mut bytes, mut length) = (Vec::new(), names.len());
    while length >= 0x80 {
        bytes.push(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.extend([length as u8, 0].into_iter().chain(names));
    module.add_variable(&Variable {
        name: b"__llvm_prf_nm",
        initial: Constant::Bytes(bytes),
        read_only: true,
        shared: false,
        section: Some(c"__llvm_prf_names"),
        alignment: 1,
        group: Group::None,
    })
}

fn function<'ir>(module: Module<'ir>, probed: &Probed<'ir>) -> Value<'ir> {
    let sites = &probed.sites;
    let shared = probed.function.linkage() != Linkage::Local
        && (probed.function.has_comdat()
            || probed.function.linkage() == Linkage::AvailableExternally);
    let suffix = format!("{:016x}.{:x}", probed.name_hash, probed.cfg_hash);
    let (counters_name, record_name) = (format!("__profc_{suffix}"), format!("__profd_{suffix}"));
    let group = if shared { Group::Merged } else { Group::Unique }(counters_name.as_bytes());
    let add = |name: &str, section, initial| {
        let (name, section) = (name.as_bytes(), Some(section));
        module.add_variable(&Variable {
            name,
            initial,
            read_only: false,
            shared,
            section,
            alignment: 8,
            group,
        })
    };
    let count = (probed.counted_blocks.len() + sites.selects.len()) as u64;
    let counters = add(&counters_name, c"__llvm_prf_cnts", Constant::ZeroWords(count));
    let fields = |distance| {
        Constant::Struct(vec![
            integer(64, probed.name_hash),
            integer(64, probed.cfg_hash),
            distance,
            integer(64, 0),
            call_target_address(probed.function),
            Constant::Null,
            integer(32, count),
            integer(16, sites.calls.len() as u64),
            integer(16, sites.sizes.len() as u64),
            integer(16, 0),
            integer(32, 0),
        ])
    };
    let record = add(&record_name, c"__llvm_prf_data", fields(integer(64, 0)));
    module.set_initial(record, &fields(Constant::Distance(counters, record)));

    let blocks = probed
        .counted_blocks
        .iter()
        .filter_map(|block| Some((block.first_insertion_point()?, None)));
    let selects = sites.selects.iter().map(|site| (site.instruction, Some(site.value)));
    for (index, (place, condition)) in (0..).zip(blocks.chain(selects).collect::<Vec<_>>()) {
        let builder = Builder::before(module, place);
        let step =
            condition.map_or_else(|| builder.constant(&integer(64, 1)), |on| builder.to_word(on));
        builder.add_to_word(counters, index, step);
    }
    let calls = sites.calls.iter().map(|site| (site, c"__llvm_profile_instrument_target"));
    let sizes = sites.sizes.iter().map(|site| (site, c"__llvm_profile_instrument_memop"));
    for (index, (site, hook)) in (0..).zip(calls.chain(sizes)) {
        let builder = Builder::before(module, site.instruction);
        builder.call(
            hook,
            &[builder.to_word(site.value), record, builder.constant(&integer(32, index))],
        );
    }
    record
}

/// An address in the record keeps the function alive, so it is there only if it may be called
/// through a pointer.
fn call_target_address(function: Function<'_>) -> Constant<'_> {
    let wanted = match function.linkage() {
        Linkage::AvailableExternally => {
            !function.has_attribute("alwaysinline") && function.address_is_taken()
        }
        Linkage::Local => !function.has_comdat() && function.address_is_taken(),
        _ => true,
    };
    if wanted { Constant::Address(function.value()) } else { Constant::Null }
}
