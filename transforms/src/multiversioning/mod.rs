//! Function multiversioning: gives hot x86-64 functions an AVX2 version, which they call if the CPU
//! has AVX2.
//!
//! Unlike `target_clones`, this uses no ifunc, so symbols and addresses stay as they are. The
//! dispatch is a test of a flag at the function's entry, and it keeps the function from being
//! inlined. So only functions that do much work per call are versioned, and only if enough of that
//! work gains.

use crate::eligibility::{FEATURES_KEY, can_forward_to_clone, has_feature, hot_count_threshold};
use pgokit_llvm::{
    Analyses, Block, Function, Instruction, Kind, Module, ModulePass, Preserved, Registry, Value,
};
use pgokit_objfile::{Arch, names::AVX2_VERSION_SUFFIX};
use pgokit_profile_use::is_faster_with_avx2;
use pgokit_protocol::log;
use std::ffi::CStr;

/// x86-64-v3 without FMA, which would round floating-point results in another way.
const FEATURES: &str = "+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+avx,+avx2,+bmi,+bmi2,+lzcnt,+movbe";
const FLAG: &CStr = c"__pgokit_has_newer_cpu";
/// An attribute on the original and on the clone, since the pass may run on a module more than
/// once.
const DONE_KEY: &str = "pgokit-cloned";
const MIN_INSTRUCTIONS_PER_CALL: f64 = 200.0;
const MIN_SUITED_SHARE: f64 = 0.1;
/// With AVX, vectors wider than this are passed in other registers, which changes the ABI.
const WIDEST_ARGUMENT_BYTES: u64 = 16;

/// The pass must run before vectorization. Under ThinLTO, vectorization happens after the link, and
/// the pre-link pipeline has only the second of these two positions.
pub fn register(passes: &mut Registry) {
    passes.after_inlining(Multiversion);
    passes.at_end(Multiversion);
}

struct Multiversion;

impl ModulePass for Multiversion {
    const NAME: &'static str = "pgokit-cpu-clones";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        let (Some(hot), Some(Arch::X86_64)) = (hot_count_threshold(module), module.target().arch)
        else {
            return Ok(Preserved::All);
        };
        let mut chosen = module.functions();
        chosen.retain(|&it| can_be_versioned(it) && would_gain(it, analyses, hot));
        if chosen.is_empty() {
            return Ok(Preserved::All);
        }
        module.append_assembly(include_str!("x86_64.s"));
        let flag = module.hidden_variable(FLAG);
        for function in chosen {
            log::line(|| format!("{} gets an AVX2 version", function.name().escape_ascii()));
            function.set_string_attribute(DONE_KEY, b"");
            let copy =
                function.clone_as(&[&function.name(), AVX2_VERSION_SUFFIX.as_bytes()].concat());
            let own = function.string_attribute(FEATURES_KEY).filter(|own| !own.is_empty());
            let features = Vec::from_iter(own.into_iter().chain([FEATURES.into()]));
            copy.set_string_attribute(FEATURES_KEY, &features.join(&b','));
            // Its attributes may say that it reads no memory, and now it reads the flag.
            function.remove_attribute("memory");
            function.dispatch_to(copy, flag);
        }
        Ok(Preserved::Nothing)
    }
}

fn would_gain<'ir>(function: Function<'ir>, analyses: &Analyses<'ir>, hot: u64) -> bool {
    let Some(entries) = function.entry_count().filter(|&count| count > 0) else { return false };
    let (mut all, mut suited, mut hottest) = (0.0, 0.0, 0);
    for block in function.blocks() {
        let count = analyses.block_profile_count(block).unwrap_or(0);
        let all_are_suited = may_be_vectorized(block);
        for instruction in block.instructions() {
            all += count as f64;
            if all_are_suited || is_faster_with_avx2(instruction) {
                suited += count as f64;
            }
        }
        hottest = hottest.max(count);
    }
    hottest >= hot
        && all >= MIN_INSTRUCTIONS_PER_CALL * entries as f64
        && suited >= MIN_SUITED_SHARE * all
}

/// Whether the block is a single-block loop without calls.
fn may_be_vectorized(block: Block) -> bool {
    let is_call = |it: Instruction| {
        matches!(it.kind(), Kind::Call | Kind::Invoke)
            && !it.called_function().is_some_and(Function::is_intrinsic)
    };
    block.successors().any(|next| next == block) && !block.instructions().any(is_call)
}

fn can_be_versioned(function: Function) -> bool {
    // A function that already has AVX2 gains nothing, and a feature that was disabled must stay so.
    let is_settled = |feature: &[u8]| feature == b"+avx2" || feature.starts_with(b"-");
    can_forward_to_clone(function)
        && function.string_attribute(DONE_KEY).is_none()
        && !has_feature(function, is_settled)
        && !function.parameters().any(|parameter| is_wide(parameter, function))
        && !function.instructions().any(|it| would_behave_differently(it, function))
}

fn is_wide<'ir>(value: Value<'ir>, function: Function<'ir>) -> bool {
    value.vector_bytes(function.module()).is_some_and(|bytes| bytes > WIDEST_ARGUMENT_BYTES)
}

fn would_behave_differently<'ir>(instruction: Instruction<'ir>, function: Function<'ir>) -> bool {
    let mut values = instruction.operands().chain([instruction.value()]);
    match (instruction.kind(), instruction.called_function()) {
        // Wider vectors would add floating-point numbers up in another order.
        _ if instruction.allows_reassociation() => true,
        (_, Some(callee)) if callee.is_intrinsic() => false,
        // Inline assembly may define a label, and such code uses `noinline` to avoid being
        // duplicated.
        _ if instruction.is_assembly() && function.has_attribute("noinline") => true,
        (Kind::Call | Kind::Invoke | Kind::Return, _) => {
            values.any(|value| is_wide(value, function))
        }
        _ => false,
    }
}
