//! The functions that the shim calls.

use crate::registry::RegisteredPass;
use crate::shim::TextSink;
use crate::{Preserved, Registry};
use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

/// Makes this crate a plugin. The argument is a `fn(&Path) -> Registry`, which gets the path that
/// the plugin was loaded by.
#[macro_export]
macro_rules! plugin {
    ($register:expr) => {
        #[unsafe(no_mangle)]
        fn pgokit_register(path: &std::path::Path) -> $crate::Registry {
            $register(path)
        }
    };
}

unsafe extern "Rust" {
    /// [`plugin!`] defines it, with this type.
    safe fn pgokit_register(path: &Path) -> Registry;
}

static PLUGIN: OnceLock<Registry> = OnceLock::new();

/// # Safety
/// `path` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn pgokit_load(path: *const c_char) {
    // SAFETY: the caller's contract.
    let path = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()));
    PLUGIN.get_or_init(|| pgokit_register(path));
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
    PLUGIN.get()?.find(unit, name)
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
    let text = PLUGIN.get().map(|plugin| plugin.pipeline_at(point, level)).unwrap_or_default();
    // SAFETY: the caller's contract, and the text has that length.
    unsafe { sink(receiver, text.as_ptr().cast(), text.len()) }
}

/// # Safety
/// `results` came from `Analyses::get`, and is not used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn pgokit_drop_results(results: *mut crate::analyses::Results) {
    // SAFETY: the caller's contract.
    drop(unsafe { Box::from_raw(results) });
}
