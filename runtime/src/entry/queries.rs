//! The functions of LLVM's runtime that return the format version and the bounds of the sections.

use crate::sys::sections;
use crate::sys::symbols::address_of;
use pgokit_raw_format::MAGIC;

macro_rules! queries {
    ($($name:ident: $value:expr,)*) => {
        hide!($($name),*);
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name() -> u64 {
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
