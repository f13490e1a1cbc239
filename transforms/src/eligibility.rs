//! Which code is hot enough for a transform, and which functions it may change.

use pgokit_llvm::{Function, Instruction, Module};

/// LLVM's default `-profile-summary-cutoff-hot`: the hottest blocks that together have this many
/// millionths of all counts are hot.
const HOT_CUTOFF: u64 = 990_000;

/// The hot threshold is a block count, and a call takes far longer than a block. The margin also
/// keeps the calls whose counts inlining and loop peeling have divided among copies.
const CALL_COST_IN_BLOCKS: u64 = 32;

pub const FEATURES_KEY: &str = "target-features";

/// The minimum count of a hot block, or `None` if the module has no profile.
pub fn hot_count_threshold(module: Module) -> Option<u64> {
    module.min_count_at_cutoff(HOT_CUTOFF).map(|min_count| min_count.max(1))
}

/// The minimum count of a hot call.
pub fn hot_call_threshold(module: Module) -> Option<u64> {
    hot_count_threshold(module).map(|hot| hot.div_ceil(CALL_COST_IN_BLOCKS))
}

/// Whether code may be added to the function. Sanitizers have already run, and would not check it.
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
    let features = function.string_attribute(FEATURES_KEY).unwrap_or_default();
    features.split(|&byte| byte == b',').any(test)
}

/// Whether the function behaves the same if it forwards its calls to a clone of itself.
pub fn can_forward_to_clone(function: Function) -> bool {
    const OBSTACLES: [&str; 4] = ["naked", "alwaysinline", "presplitcoroutine", "returns_twice"];
    function.is_emitted()
        && may_grow(function)
        && !OBSTACLES.iter().any(|attribute| function.has_attribute(attribute))
        && !function.is_variadic()
        && !function.instructions().any(Instruction::depends_on_its_function)
}
