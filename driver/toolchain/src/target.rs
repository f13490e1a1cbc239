//! The one target whose code is instrumented.

pub const TARGET: &str = "x86_64-unknown-linux-gnu";

/// Whether code for this triple can hold our counters and runtime.
pub(crate) fn is_ours(triple: &str) -> bool {
    triple.starts_with("x86_64-") && triple.contains("linux") && !triple.ends_with("x32")
}
