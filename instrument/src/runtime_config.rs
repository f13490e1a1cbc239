//! Defines the variables that configure the runtime: the raw profile's version with its variant
//! flags, the default pattern for its file name, the file for messages, and how threads find their counters.

use crate::data::add_setting;
use pgokit_llvm::Module;
use pgokit_llvm::build::{Comdat, Constant, Variable};
use pgokit_protocol::settings::{InstrumentSettings, raw_pattern};
use pgokit_raw_format::flag;
use pgokit_runtime::abi::{DIRECTORY_NOTE, symbol};
use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use zerocopy::IntoBytes;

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
    let variable = Variable {
        name: b"__pgokit_uses_register",
        initializer: Constant::Address(module.hidden_variable(symbol::ONLY_IN_EXECUTABLES)),
        read_only: false,
        shared: false,
        section: Some(symbol::REGISTER_SECTION),
        alignment: 8,
        group: Comdat::None,
    };
    add_mark(module, &variable);
}

/// It is a note because the executable's runtime must also find it in libraries.
pub fn mark_uses_directory(module: Module) {
    const NAME: &[u8] = b"__pgokit_uses_directory";
    let variable = Variable {
        name: NAME,
        initializer: Constant::Bytes(DIRECTORY_NOTE.as_bytes().to_vec()),
        read_only: true,
        shared: true,
        section: Some(".note.pgokit"),
        alignment: 4,
        group: Comdat::Any(NAME),
    };
    add_mark(module, &variable);
}

/// Adds a variable that the linker must keep, unless an earlier lowering has added it.
fn add_mark<'ir>(module: Module<'ir>, variable: &Variable<'_, 'ir>) {
    if !CString::new(variable.name).is_ok_and(|name| module.defines_variable(&name)) {
        module.mark_used(&[module.add_variable(variable)], true);
    }
}
