//! Inlines the common cases of hot calls to `memcpy`, `memset`, `memcmp`, `strcmp` and the like.
//!
//! The C library is not optimized with the profile, and for a few bytes the call costs more than
//! the work. LLVM's `PGOMemOPSizeOpt.cpp` specializes a copy or a fill only where one exact size
//! dominates. This pass handles the remaining ones and all comparisons, by ranges of sizes and by
//! the usual outcome. It runs after inlining, so that the added code does not change the inliner's
//! decisions.

mod done;
mod dynamic_cast;
mod first_bytes;
mod inline_ops;
mod no_plt;
mod sizes;

use crate::eligibility::{hot_call_threshold, may_grow};
use done::{is_hot_and_new, mark_done};
use inline_ops::{Arguments, Pieces};
use pgokit_llvm::build::VersionedCall;
use pgokit_llvm::{
    Analyses, Function, Instruction, LibraryCall, Module, ModulePass, Preserved, Registry,
};
use pgokit_profile_use::metadata_for_sizes;
use pgokit_protocol::log;
use pgokit_raw_format::values::ValueKind;
use sizes::{SizeRange, Sizes};

pub fn register(passes: &mut Registry) {
    passes.at_end(Specialize);
}

struct Specialize;

impl ModulePass for Specialize {
    const NAME: &'static str = "pgokit-specialize";

    fn run<'ir>(&self, module: Module<'ir>, analyses: &Analyses<'ir>) -> Result<Preserved, String> {
        // Both architectures are little-endian and have cheap unaligned loads, as the added code
        // needs.
        let (Some(hot), Some(_)) = (hot_call_threshold(module), module.target().arch) else {
            return Ok(Preserved::All);
        };
        let functions = module.functions().into_iter().filter(|&function| may_grow(function));
        let calls = functions.flat_map(|function| hot_calls(function, analyses, hot));
        let plans: Vec<InlineCases> =
            calls.filter_map(|(call, routine)| InlineCases::choose(call, routine)).collect();
        let casts = dynamic_cast::hot_casts(module, analyses, hot);
        let direct = no_plt::DirectCalls::choose(module, analyses);
        plans.iter().for_each(InlineCases::add);
        dynamic_cast::add_caches(&casts);
        direct.apply(analyses);
        let is_unchanged = direct.is_empty() && plans.is_empty() && casts.is_empty();
        Ok(if is_unchanged { Preserved::All } else { Preserved::Nothing })
    }
}

fn hot_calls<'ir>(
    function: Function<'ir>,
    analyses: &Analyses<'ir>,
    hot: u64,
) -> Vec<(Instruction<'ir>, LibraryCall)> {
    let calls = function.instructions().filter_map(|call| Some((call, call.library_call()?)));
    calls.filter(|&(call, _)| is_hot_and_new(call, analyses, hot)).collect()
}

/// The inline cases of one call, in the order in which they are tested.
struct InlineCases<'ir> {
    call: Instruction<'ir>,
    routine: LibraryCall,
    arguments: Arguments<'ir>,
    first_bytes: bool,
    size_ranges: Vec<(SizeRange, [u64; 2])>,
}

impl<'ir> InlineCases<'ir> {
    fn choose(call: Instruction<'ir>, routine: LibraryCall) -> Option<Self> {
        let size = call.operand(2)?;
        let arguments = Arguments { first: call.operand(0)?, second: call.operand(1)?, size };
        let seen = call.profiled_values(metadata_for_sizes(call), ValueKind::MemorySize as u32);
        let sizes = Sizes::of(&seen);
        let varies = !size.is_constant() && size.integer_width() == Some(64);
        let size_ranges = match routine {
            LibraryCall::Strcmp | LibraryCall::Strncmp => Vec::new(),
            // The code generator expands these itself.
            _ if !varies => return None,
            LibraryCall::Copy | LibraryCall::Fill | LibraryCall::Bcmp => sizes.size_ranges(16),
            LibraryCall::Memcmp => sizes.size_ranges(8),
        };
        let compares = !matches!(routine, LibraryCall::Copy | LibraryCall::Fill);
        let first_bytes = compares && first_bytes::seldom_equal(call);
        let cases = Self { call, routine, arguments, first_bytes, size_ranges };
        (first_bytes || !cases.size_ranges.is_empty()).then_some(cases)
    }

    fn add(&self) {
        let Self { call, routine, arguments, .. } = *self;
        log::line(|| self.describe());
        mark_done(call);
        let versioned = VersionedCall::new(call);
        if self.first_bytes {
            let limit = (routine != LibraryCall::Strcmp).then_some(arguments.size);
            first_bytes::compare(&versioned, [arguments.first, arguments.second], limit);
        }
        for &(range, counts) in &self.size_ranges {
            let weights = Vec::from_iter(pgokit_cfg::branch_weights(&counts));
            let pieces = Pieces::new(&versioned, arguments, range, [weights[0], weights[1]]);
            let mut result = None;
            match routine {
                LibraryCall::Copy => pieces.copy(),
                LibraryCall::Fill => pieces.fill(),
                LibraryCall::Bcmp => result = Some(pieces.bcmp()),
                _ => result = Some(pieces.memcmp()),
            }
            versioned.rejoin(pieces.case, result);
        }
    }

    fn describe(&self) -> String {
        let caller = self.call.block().function().name();
        let sizes = self.size_ranges.iter().map(|(range, _)| format!("{:?} bytes", range.sizes()));
        let cases =
            self.first_bytes.then(|| "differing first bytes".to_owned()).into_iter().chain(sizes);
        let cases = Vec::from_iter(cases).join(", ");
        format!("{}: {:?} is inlined for {cases}", caller.escape_ascii(), self.routine)
    }
}
