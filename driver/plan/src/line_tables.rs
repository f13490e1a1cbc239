//! The flags that give code source locations. A program needs them to be sampled, and so does the IR that
//! a sample profile is applied to.

use crate::stage::Stage;
use pgokit_cmdline::{ClangCall, RustcCall};

/// Has clang number the blocks of each line, and record each function's symbol and first line.
const FOR_PROFILING: &str = "-fdebug-info-for-profiling";

pub(crate) fn for_clang(call: &ClangCall, stage: &Stage) -> Vec<&'static str> {
    let has_remarks =
        || call.options.iter().any(|it| it[0].as_encoded_bytes().starts_with(b"-Rpass"));
    match call.compiles() {
        true if stage.is_for_sampling => vec![FOR_PROFILING, "-gline-tables-only"],
        true if stage.applies_samples() && has_remarks() => vec![FOR_PROFILING],
        // Asking for remarks has clang track locations without emitting debug information. No pass has
        // this name.
        true if stage.applies_samples() => vec![FOR_PROFILING, "-Rpass-analysis=pgokit-none"],
        _ => Vec::new(),
    }
}

pub(crate) fn for_rustc(call: &RustcCall, stage: &Stage) -> Vec<&'static str> {
    match stage.is_for_sampling {
        true => vec!["-Cdebuginfo=1", "-Cstrip=none", "-Csplit-debuginfo=off"],
        false if stage.applies_samples() && !call.has_debug_info() => {
            vec!["-Cdebuginfo=line-tables-only"]
        }
        false => Vec::new(),
    }
}
