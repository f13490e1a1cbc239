//! The settings that a function's plan depends on.

use pgokit_llvm::Module;
use pgokit_protocol::options::{Placement, PlanOptions};

/// A profile may hold two sets of counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PgoVariant {
    /// Counted before inlining.
    Regular,
    /// CSPGO: counted after inlining, so each inlined copy of a function has counts of its own.
    ContextSensitive,
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub options: PlanOptions,
    pub placement: Placement,
    pub variant: PgoVariant,
}

/// The source path that prefixes the profile names of a module's local functions and vtables.
pub fn profile_name_prefix(module: Module, options: &PlanOptions) -> Vec<u8> {
    let path = module.source_name();
    let stripped = if options.whole_source_path { options.stripped_folders } else { u64::MAX };
    let after_slashes = (1..=path.len()).filter(|&end| path[end - 1] == b'/');
    let start = after_slashes.take(stripped.try_into().unwrap_or(usize::MAX)).last();
    path[start.unwrap_or(0)..].to_vec()
}
