//! What a compiler calls when it loads a plugin.

use super::registry::Registry;
use super::stand_in;
use crate::cxx::{self, Object};
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Once;

/// Makes this crate a plugin. The argument is a `fn(&Path) -> Result<Registry, String>`, which gets
/// the path that the plugin was loaded by.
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

/// The first LLVM with the second version, which adds an optional callback at the end.
const SECOND_API: u32 = 22;

/// # Safety
/// `info` is room for this LLVM's struct. It is the hidden argument by which C++ returns one, taken
/// by hand because the size differs between versions.
#[unsafe(export_name = "llvmGetPassPluginInfo")]
unsafe extern "C" fn describe(info: *mut PluginInfo) -> *mut PluginInfo {
    let is_second = cxx::llvm_version() >= SECOND_API;
    // SAFETY: the caller's contract.
    unsafe {
        info.write(PluginInfo {
            api_version: if is_second { 2 } else { 1 },
            name: c"pgokit".as_ptr(),
            version: c"".as_ptr(),
            on_pass_builder,
        });
        if is_second {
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
        // SAFETY: every pipeline is built after its builder came here, so none has started.
        let taken = registry.and_then(|passes| unsafe { stand_in::take_places(builder, passes) });
        // The compiler must not go on with its own passes as if they were ours.
        if let Err(cause) = taken {
            eprintln!("pgokit: {cause}");
            // SAFETY: ending the process without destructors is safe while other threads run.
            unsafe { libc::_exit(1) }
        }
    });
}

/// The path that we were loaded by, with its links unresolved.
fn own_path() -> &'static Path {
    // SAFETY: the address lies in this library, whose name lasts as long as it is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_path as *const _, &mut found) != 0;
        let name = if is_found { CStr::from_ptr(found.dli_fname) } else { c"" };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    }
}
