//! Defines the two variables that configure the runtime: the raw profile's version with its variant
//! flags, and the default pattern for its file name.

use crate::data::add_setting;
use pgokit_llvm::Module;
use pgokit_llvm::build::Constant;
use pgokit_protocol::settings::{InstrumentSettings, raw_pattern};
use pgokit_raw_format::flag;
use std::ffi::CStr;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

pub const VERSION: &CStr = c"__llvm_profile_raw_version";
const FILE_PATTERN: &CStr = c"__llvm_profile_filename";

pub fn add(module: Module, settings: &InstrumentSettings) {
    let placement = settings.options.placement;
    let flags = [
        (flag::LOOP_ENTRIES, placement.count_loop_entries),
        (flag::IR_LEVEL, true),
        (flag::CONTEXT_SENSITIVE, settings.context_sensitive),
        (flag::ENTRY_FIRST, placement.count_entry),
    ];
    let flags: u64 = flags.iter().map(|&(flag, is_set)| if is_set { flag } else { 0 }).sum();
    let version =
        Constant::Integer { bits: 64, value: u64::from(pgokit_raw_format::VERSION) | flags };
    let mut added = Vec::new();
    match module.variable(VERSION) {
        // For context-sensitive PGO the compiler has already defined it, with the version of its
        // own raw format.
        Some(theirs) => module.set_initializer(theirs, &version),
        None => added.push(add_setting(module, VERSION.to_bytes(), version)),
    }
    // A program may define the file name itself.
    if !module.defines_variable(FILE_PATTERN) {
        let pattern = raw_pattern(settings.raw_dir.as_deref().unwrap_or(Path::new("")));
        let pattern = Constant::Bytes([pattern.into_vec(), vec![0]].concat());
        added.push(add_setting(module, FILE_PATTERN.to_bytes(), pattern));
    }
    module.mark_used(&added, false);
}
