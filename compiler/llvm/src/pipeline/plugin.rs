//! What a compiler calls when it loads a plugin.

use super::interpose;
use super::registry::Registry;
use crate::cxx::{self, Object};
use crate::sret::sret_entry;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Once;

/// Makes the calling crate a plugin. The argument is a `fn(&Path) -> Result<Registry, String>`,
/// which receives the path that the plugin was loaded from.
#[macro_export]
macro_rules! plugin {
    ($register:expr) => {
        #[unsafe(no_mangle)]
        fn pgokit_register(path: &std::path::Path) -> Result<$crate::Registry, String> {
            $register(path)
        }
    };
}

unsafe extern "Rust" {
    /// [`plugin!`] defines it, with this type.
    safe fn pgokit_register(path: &Path) -> Result<Registry, String>;
}

/// `llvm::PassPluginLibraryInfo`, in the first version of the plugin API.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    on_pass_builder: unsafe extern "C" fn(Object),
}

/// The first LLVM with version 2 of the plugin API, which adds an optional callback to the end of
/// the struct.
const API_V2_SINCE: u32 = 22;

sret_entry! {
    #[unsafe(export_name = "llvmGetPassPluginInfo")]
    fn get_plugin_info => describe
}

/// # Safety
/// `info` points to storage for this LLVM's `PassPluginLibraryInfo`. It is the hidden `sret`
/// argument, which is declared explicitly because the struct's size differs between versions.
unsafe extern "C" fn describe(info: *mut PluginInfo) -> *mut PluginInfo {
    let is_v2 = cxx::llvm_version() >= API_V2_SINCE;
    // SAFETY: the caller's contract.
    unsafe {
        info.write(PluginInfo {
            api_version: if is_v2 { 2 } else { 1 },
            name: c"pgokit".as_ptr(),
            version: c"".as_ptr(),
            on_pass_builder,
        });
        if is_v2 {
            info.add(1).cast::<usize>().write(0);
        }
    }
    info
}

/// # Safety
/// `builder` is a live `PassBuilder`. rustc's preload calls this by name.
#[unsafe(export_name = "pgokit_on_pass_builder")]
unsafe extern "C" fn on_pass_builder(builder: Object) {
    static START: Once = Once::new();
    START.call_once(|| {
        let registry = cxx::load().and_then(|()| pgokit_register(own_path()));
        // SAFETY: this runs for the first pass builder, before any pipeline has been built.
        let patched = registry.and_then(|passes| unsafe { interpose::install(builder, passes) });
        // Going on would silently run LLVM's own passes instead of ours.
        if let Err(cause) = patched {
            eprintln!("pgokit: {cause}");
            // SAFETY: ending the process without destructors is safe while other threads run.
            unsafe { libc::_exit(1) }
        }
    });
}

/// The path that the plugin was loaded from, without resolving symbolic links.
fn own_path() -> &'static Path {
    // SAFETY: the address lies in this library, whose name lasts as long as it is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_path as *const _, &mut found) != 0;
        let name = if is_found { CStr::from_ptr(found.dli_fname) } else { c"" };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    }
}
