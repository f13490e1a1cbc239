//! Defines the variables that configure the runtime: the raw profile's version with its variant
//! flags, the default pattern for its file name, the file for messages, and how threads find their counters.

use crate::data::add_setting;
use pgokit_llvm::Module;
use pgokit_llvm::build::{Comdat, Constant, Variable};
use pgokit_protocol::settings::{InstrumentSettings, raw_pattern};
use pgokit_raw_format::flag;
use pgokit_runtime::abi::symbol;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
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
    let mut add_text = |name: &CStr, text: &OsStr| {
        let text = Constant::Bytes([text.as_bytes(), &[0]].concat());
        added.push(add_setting(module, name.to_bytes(), text));
    };
    // A program may define the file name itself.
    if !module.defines_variable(FILE_PATTERN) {
        add_text(FILE_PATTERN, &raw_pattern(settings.raw_dir.as_deref().unwrap_or(Path::new(""))));
    }
    if let Some(path) = &settings.message_file {
        add_text(symbol::MESSAGE_FILE, path.as_os_str());
    }
    module.mark_used(&added, false);
}

/// Tells the runtime that this module needs the bias in a register. The reference to
/// `ONLY_IN_EXECUTABLES` makes linking the module into a shared library fail.
pub fn mark_uses_register(module: Module) {
    const NAME: &CStr = c"__pgokit_uses_register";
    let variable = Variable {
        name: NAME.to_bytes(),
        initializer: Constant::Address(module.hidden_variable(symbol::ONLY_IN_EXECUTABLES)),
        read_only: false,
        shared: false,
        section: Some(symbol::REGISTER_SECTION),
        alignment: 8,
        group: Comdat::None,
    };
    // An earlier lowering may have added it.
    if !module.defines_variable(NAME) {
        module.mark_used(&[module.add_variable(&variable)], true);
    }
}
