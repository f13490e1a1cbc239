//! Where the transforms may trade size for speed.

use pgokit_llvm::{Function, Instruction, Module};

/// As in LLVM: hot code is the most frequent that together makes up this share of all counts.
const HOT_MILLIONTHS: u64 = 990_000;

/// That limit goes by counts of blocks, and a call takes far longer than a block. The margin also
/// keeps the calls whose counts inlining and peeling have shared among copies.
const BLOCKS_A_CALL_COSTS: u64 = 32;

pub const FEATURES_KEY: &str = "target-features";

/// The least count of hot code. There is none in a module without a profile.
pub fn hot_count(module: Module) -> Option<u64> {
    module.least_count_within(HOT_MILLIONTHS).map(|least| least.max(1))
}

/// The least count of a hot call.
pub fn least_hot_calls(module: Module) -> Option<u64> {
    hot_count(module).map(|hot| hot.div_ceil(BLOCKS_A_CALL_COSTS))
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

/// Whether `test` holds for one of the CPU features that it turns on or off, such as `+avx2`.
pub fn has_feature(function: Function, test: impl Fn(&[u8]) -> bool) -> bool {
    function.text_attribute(FEATURES_KEY).unwrap_or_default().split(|&byte| byte == b',').any(test)
}

/// Whether a copy of the function does the same when the original calls it.
pub fn may_be_handed_on(function: Function) -> bool {
    const OBSTACLES: [&str; 4] = ["naked", "alwaysinline", "presplitcoroutine", "returns_twice"];
    let mut code = function.blocks().into_iter().flat_map(|block| block.instructions());
    function.is_emitted()
        && may_grow(function)
        && !OBSTACLES.iter().any(|attribute| function.has_attribute(attribute))
        && !function.takes_variable_arguments()
        && !code.any(Instruction::depends_on_its_function)
}
