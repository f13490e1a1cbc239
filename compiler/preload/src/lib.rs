//! Loads the plugin into a stable rustc, which has no flag for that.
//!
//! This library is listed in `LD_PRELOAD`. It interposes one LLVM function that rustc calls on each
//! new `PassBuilder`, and passes that builder to the plugin, which is in the same directory. In a
//! process without LLVM, such as rustup's proxy, a compiler cache or a shell, it does nothing. In
//! rustc it removes itself from `LD_PRELOAD`, so that neither the linker nor a process that a
//! procedural macro starts inherits it.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

/// The driver gives the plugin this name in every folder that it is loaded from.
const PLUGIN: &str = "pgokit-passes.so";
const PLUGIN_ENTRY: &CStr = c"pgokit_on_pass_builder";
const INTERPOSED: &CStr =
    c"_ZN4llvm11PassBuilder22registerModuleAnalysesERNS_15AnalysisManagerINS_6ModuleEJEEE";

type Object = *mut c_void;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = remove_from_ld_preload;

extern "C" fn remove_from_ld_preload() {
    let Some(list) = std::env::var_os("LD_PRELOAD") else { return };
    if llvm_definition().is_null() {
        return;
    }
    let mut entries: Vec<&[u8]> = list.as_bytes().split(|byte| b": ".contains(byte)).collect();
    entries.retain(|&entry| !entry.is_empty() && entry != own_path().as_os_str().as_bytes());
    // SAFETY: libraries are initialized before the program starts any thread.
    unsafe {
        match entries.is_empty() {
            true => std::env::remove_var("LD_PRELOAD"),
            false => std::env::set_var("LD_PRELOAD", OsStr::from_bytes(&entries.join(&b':'))),
        }
    }
}

/// LLVM's definition of the function that we interpose. It is null in a process without LLVM.
fn llvm_definition() -> Object {
    // SAFETY: the name is a C string.
    unsafe { libc::dlsym(libc::RTLD_NEXT, INTERPOSED.as_ptr()) }
}

/// This library's path as `LD_PRELOAD` spells it, without resolving symbolic links.
fn own_path() -> &'static Path {
    // SAFETY: the address lies in this library, whose name lasts as long as it is loaded.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr(own_path as *const _, &mut found) != 0;
        let name = if is_found { CStr::from_ptr(found.dli_fname) } else { c"" };
        Path::new(OsStr::from_bytes(name.to_bytes()))
    }
}

/// Exits if the plugin does not load, since the compiler would otherwise silently run its own
/// passes.
fn load_plugin() -> unsafe extern "C" fn(Object) {
    let path = own_path().with_file_name(PLUGIN);
    let path = CString::new(path.as_os_str().as_bytes()).unwrap_or_default();
    // SAFETY: the names are C strings, the entry has this type, and a failure leaves a message.
    unsafe {
        let plugin = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        let entry =
            if plugin.is_null() { plugin } else { libc::dlsym(plugin, PLUGIN_ENTRY.as_ptr()) };
        if entry.is_null() {
            eprintln!("pgokit: {}", CStr::from_ptr(libc::dlerror()).to_string_lossy());
            libc::_exit(1);
        }
        std::mem::transmute::<Object, unsafe extern "C" fn(Object)>(entry)
    }
}

/// # Safety
/// As for `llvm::PassBuilder::registerModuleAnalyses`.
#[unsafe(export_name = "_ZN4llvm11PassBuilder22registerModuleAnalysesERNS_15AnalysisManagerINS_6ModuleEJEEE")]
unsafe extern "C" fn register_module_analyses(builder: Object, manager: Object) {
    static ENTRY: OnceLock<unsafe extern "C" fn(Object)> = OnceLock::new();
    // SAFETY: the builder is live, and whoever called this was linked against LLVM's definition.
    unsafe {
        ENTRY.get_or_init(load_plugin)(builder);
        let original =
            std::mem::transmute::<Object, unsafe extern "C" fn(Object, Object)>(llvm_definition());
        original(builder, manager);
    }
}
