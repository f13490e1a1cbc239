//! The functions of LLVM's runtime that describe the format and the sections, and those that set up
//! what we do not need.

use crate::layout::function_address;
use crate::sys::sections;
use crate::sys::symbols::address_of;
use pgokit_raw_format::{MAGIC, ProfileData};

macro_rules! queries {
    ($($name:ident$(($($parameter:ident: $type:ty),*))?: $value:expr,)*) => {
        hide!($($name),*);
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name($($($parameter: $type),*)?) -> u64 {
                $value
            }
        )*
    };
}

queries! {
    __llvm_profile_get_magic: MAGIC,
    __llvm_profile_get_version: sections::version(),
    __llvm_profile_begin_data: address_of!("__start___llvm_prf_data") as u64,
    __llvm_profile_end_data: end_of_records(),
    __llvm_profile_begin_names: address_of!("__start___llvm_prf_names") as u64,
    __llvm_profile_end_names: address_of!("__stop___llvm_prf_names") as u64,
    __llvm_profile_begin_counters: address_of!("__start___llvm_prf_cnts") as u64,
    __llvm_profile_end_counters: address_of!("__stop___llvm_prf_cnts") as u64,
    __llvm_profile_begin_bitmap: address_of!("__start___llvm_prf_bits") as u64,
    __llvm_profile_end_bitmap: address_of!("__stop___llvm_prf_bits") as u64,
    __llvm_profile_begin_vtables: address_of!("__start___llvm_prf_vtab") as u64,
    __llvm_profile_end_vtables: address_of!("__stop___llvm_prf_vtab") as u64,
    __llvm_profile_begin_vtabnames: address_of!("__start___llvm_prf_vns") as u64,
    __llvm_profile_end_vtabnames: address_of!("__stop___llvm_prf_vns") as u64,
    __llvm_profile_counter_entry_size: counter_bytes(),
    __llvm_profile_get_num_counters(start: u64, end: u64): (end - start).div_ceil(counter_bytes()),
    __llvm_profile_get_counters_size(start: u64, end: u64): (end - start).next_multiple_of(counter_bytes()),
    __llvm_profile_get_num_data(start: u64, end: u64): (end - start).div_ceil(RECORD_BYTES),
    __llvm_profile_get_data_size(start: u64, end: u64): (end - start).next_multiple_of(RECORD_BYTES),
    __llvm_profile_get_num_bitmap_bytes(start: u64, end: u64): end - start,
    __llvm_profile_get_name_size(start: u64, end: u64): end - start,
    __llvm_profile_get_num_padding_bytes(bytes: u64): bytes.wrapping_neg() % 8,
    __llvm_profile_iterate_data(record: u64): record + RECORD_BYTES,
    __llvm_get_function_addr(record: &ProfileData): function_address(record),
    // Continuous mode is always on, at any page size, and tables have a fixed size.
    __llvm_profile_enable_continuous_mode: 0,
    __llvm_profile_disable_continuous_mode: 0,
    __llvm_profile_set_page_size: 0,
    lprofSetMaxValsPerSite: 0,
}

const RECORD_BYTES: u64 = size_of::<ProfileData>() as u64;

fn counter_bytes() -> u64 {
    sections::counter_bytes() as u64
}

/// The end of the records, excluding the alignment padding that the runtime adds to their section.
fn end_of_records() -> u64 {
    let mut records = sections::records().unwrap_or_default();
    while let [rest @ .., last] = records
        && last.counter_count == 0
    {
        records = rest;
    }
    records.as_ptr_range().end as u64
}
