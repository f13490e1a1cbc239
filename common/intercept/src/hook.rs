//! Catches a compiler that a build calls by its full path. The dynamic loader runs this before the
//! compiler's `main`, and the process then becomes pgokit's wrapper.

use crate::{BUILD_VARIABLE, HOOK_ARGUMENT, PROGRAM_FILE, Role};
use core::ffi::{CStr, c_char, c_int};

type Strings = *const *const c_char;

unsafe extern "C" {
    static environ: Strings;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, Strings, Strings) = start;

/// # Safety
/// Only the dynamic loader may call this.
unsafe extern "C" fn start(count: c_int, arguments: Strings, variables: Strings) {
    // SAFETY: No other thread runs yet. Only glibc passes a constructor the arguments of `main`, and
    // the comparison shows that it has. The kernel gives every process `AT_EXECFN`, a C string.
    unsafe {
        if variables == environ && count > 0 {
            let program = CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const c_char);
            // For a script, the first argument is its interpreter. The compiler that the script
            // runs is caught instead.
            if is_wrapped(program) && is_wrapped(CStr::from_ptr(*arguments)) {
                let saved = *libc::__errno_location();
                become_wrapper(program, core::slice::from_raw_parts(arguments, count as usize));
                *libc::__errno_location() = saved;
            }
        }
    }
}

/// Build tools and rustc are left out, since they start themselves again within the build.
fn is_wrapped(path: &CStr) -> bool {
    let name = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let role = str::from_utf8(name).ok().and_then(Role::named);
    matches!(role, Some(Role::Clang | Role::Gcc | Role::SystemCompiler | Role::Launcher))
}

/// Returns if this process is not in a wrapped build, or that build has ended.
fn become_wrapper(program: &CStr, arguments: &[*const c_char]) -> Option<()> {
    let (mut name, mut first, mut path) = ([0; 32], [0; 32], [0; libc::PATH_MAX as usize]);
    let name = joined(&mut name, &[BUILD_VARIABLE.as_bytes()])?;
    // SAFETY: `getenv` takes a C string, and returns one or null.
    let folder = unsafe { CStr::from_ptr(libc::getenv(name.as_ptr()).as_ref()?) }.to_bytes();
    folder.first()?;
    let pgokit = joined(&mut path, &[folder, b"/", PROGRAM_FILE.as_bytes()])?;
    let ours = [pgokit, joined(&mut first, &[HOOK_ARGUMENT.as_bytes()])?, program];
    let words = ours.iter().map(|word| word.as_ptr()).chain(arguments.iter().copied().skip(1));
    // SAFETY: The list has room for the words and a null pointer, and all words outlive `execv`.
    unsafe {
        let list = libc::calloc(ours.len() + arguments.len(), size_of::<*const c_char>());
        let list = core::ptr::NonNull::new(list)?.cast::<*const c_char>().as_ptr();
        words.enumerate().for_each(|(index, word)| list.add(index).write(word));
        libc::execv(pgokit.as_ptr(), list);
        libc::free(list.cast());
    }
    None
}

/// `buffer` must be filled with zeros.
fn joined<'a>(buffer: &'a mut [u8], parts: &[&[u8]]) -> Option<&'a CStr> {
    buffer.iter_mut().zip(parts.iter().copied().flatten()).for_each(|(to, from)| *to = *from);
    CStr::from_bytes_until_nul(buffer).ok()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: `abort` has no preconditions.
    unsafe { libc::abort() }
}
