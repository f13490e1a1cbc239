//! Where the transforms may trade size for speed.

use pgokit_llvm::{Function, Module};

/// As in LLVM: hot code is the most frequent that together makes up this share of all counts.
const HOT_MILLIONTHS: u64 = 990_000;

/// The least count of hot code. There is none in a module without a profile.
pub fn hot_count(module: Module) -> Option<u64> {
    module.least_count_within(HOT_MILLIONTHS).map(|least| least.max(1))
}

/// Sanitizers have been through the code by now, and would not check what is added.
pub fn may_grow(function: Function) -> bool {
    const OBSTACLES: &[&str] = &[
        "optnone",
        "optsize",
        "minsize",
        "noimplicitfloat",
        "sanitize_address",
        "sanitize_hwaddress",
        "sanitize_memory",
        "sanitize_thread",
        "sanitize_type",
    ];
    !OBSTACLES.iter().any(|attribute| function.has_attribute(attribute))
}
