//! The functions that the shim calls.

use pgokit_exchange::settings::Settings;
use pgokit_llvm::{Preserved, RegisteredPass, Registry, TextSink};
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

struct Plugin {
    passes: Registry,
    applies_profile: bool,
}

static PLUGIN: OnceLock<Plugin> = OnceLock::new();

/// # Safety
/// `path` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn pgokit_load(path: *const c_char) {
    // SAFETY: the caller's contract.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    PLUGIN.get_or_init(|| {
        let settings = crate::read_settings(path);
        let applies_profile = matches!(settings, Ok(Some(Settings::ProfileUse(_))));
        Plugin { passes: crate::register(&settings), applies_profile }
    });
}

#[unsafe(no_mangle)]
extern "C" fn pgokit_applies_profile() -> bool {
    PLUGIN.get().is_some_and(|plugin| plugin.applies_profile)
}

/// # Safety
/// `name` is null or points to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn pgokit_find_pass(
    unit: u32,
    name: *const u8,
    length: usize,
) -> Option<&'static RegisteredPass> {
    // SAFETY: the caller's contract.
    let name = unsafe { std::ptr::slice_from_raw_parts(name, length).as_ref() }?;
    PLUGIN.get()?.passes.find(unit, name)
}

/// Returns whether all analyses still hold.
///
/// # Safety
/// As for [`RegisteredPass::run`].
#[unsafe(no_mangle)]
unsafe extern "C" fn pgokit_run_pass(
    pass: &RegisteredPass,
    unit: *mut c_void,
    module: *mut c_void,
    analyses: *mut c_void,
) -> bool {
    // SAFETY: the caller's contract.
    unsafe { pass.run(unit, module, analyses) == Preserved::All }
}

/// # Safety
/// `sink` accepts `receiver`.
#[unsafe(no_mangle)]
unsafe extern "C" fn pgokit_pipeline_at(
    point: u32,
    level: u32,
    sink: TextSink,
    receiver: *mut c_void,
) {
    let text =
        PLUGIN.get().map(|plugin| plugin.passes.pipeline_at(point, level)).unwrap_or_default();
    // SAFETY: the caller's contract, and the text has that length.
    unsafe { sink(receiver, text.as_ptr().cast(), text.len()) }
}
