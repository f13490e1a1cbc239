//! Compiles the runtime for AArch64 on a machine that has no Rust libraries for it.
//!
//! After link-time optimization the runtime is one module of LLVM IR that needs nothing of `core`.
//! x86-64 and AArch64 lay out its data alike, and it states all that it assumes of a processor or a
//! kernel in `sys/arch`. So IR that was made for the one can be compiled for the other, here by the
//! LLVM within rustc.

use libloading::Library;
use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TRIPLE: &CStr = c"aarch64-unknown-linux-gnu";

pub fn compile(x86_64_ir: &Path, object: &Path) -> Result<()> {
    let ir = without_x86_64(&std::fs::read_to_string(x86_64_ir)?);
    emit(&rustcs_llvm()?, &CString::new(ir)?, &CString::new(object.as_os_str().as_bytes())?)
}

fn without_x86_64(ir: &str) -> String {
    let edits = [
        ("x86_64-unknown-linux-gnu", &*TRIPLE.to_string_lossy()),
        ("\"target-cpu\"=\"x86-64\"", ""),
        ("module asm \".intel_syntax\"", ""),
        ("module asm \".att_syntax\"", ""),
        // See `assembly!` in the runtime.
        (".if 0 /* AArch64 */", ".if 1"),
    ];
    edits.iter().fold(ir.to_owned(), |ir, (old, new)| ir.replace(old, new))
}

/// The one that the compiler's own library loads, wherever it is installed.
fn rustcs_llvm() -> Result<Library> {
    let rustc = std::env::var_os("RUSTC").ok_or("Cargo sets RUSTC")?;
    let sysroot = String::from_utf8(Command::new(rustc).arg("--print=sysroot").output()?.stdout)?;
    let mut libraries = Path::new(sysroot.trim_end()).join("lib").read_dir()?.flatten();
    let driver = libraries.find(|it| it.file_name().as_bytes().starts_with(b"librustc_driver-"));
    let loaded =
        Command::new("ldd").arg(driver.ok_or("rustc has no shared library")?.path()).output()?;
    let loaded = String::from_utf8(loaded.stdout)?;
    let llvm = loaded.lines().filter(|line| line.trim_start().starts_with("libLLVM"));
    let path = llvm.filter_map(|line| Some(line.split_once(" => ")?.1.rsplit_once(" (")?.0)).next();
    // SAFETY: loading it only runs LLVM's constructors.
    Ok(unsafe { Library::new(path.ok_or("rustc has LLVM linked in statically")?) }?)
}

/// What is made here lasts until the build script ends.
fn emit(llvm: &Library, ir: &CStr, object: &CStr) -> Result<()> {
    type Handle = *mut c_void;
    type Text = *const c_char;
    const OPTIMIZE: c_int = 2;
    const POSITION_INDEPENDENT: c_int = 2;
    const DEFAULT_CODE_MODEL: c_int = 0;
    const OBJECT_FILE: c_int = 1;
    macro_rules! call {
        ($name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {
            llvm.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name).as_bytes())?(
                $($argument),*
            )
        };
    }
    let (mut module, mut target, mut message) = (null_mut(), null_mut(), c"".as_ptr());
    // SAFETY: the signatures are those of LLVM's C interface, each handle comes from an earlier call
    // that has succeeded, and a call that fails leaves a C string in `message`.
    unsafe {
        call!(LLVMInitializeAArch64TargetInfo());
        call!(LLVMInitializeAArch64Target());
        call!(LLVMInitializeAArch64TargetMC());
        call!(LLVMInitializeAArch64AsmParser());
        call!(LLVMInitializeAArch64AsmPrinter());
        let context = call!(LLVMContextCreate() -> Handle);
        let buffer = call!(LLVMCreateMemoryBufferWithMemoryRangeCopy(
            ir.as_ptr() => Text, ir.count_bytes() => usize, c"runtime".as_ptr() => Text) -> Handle);
        let has_failed = call!(LLVMParseIRInContext(context => Handle, buffer => Handle,
                &mut module => &mut Handle, &mut message => &mut Text) -> c_int)
            != 0
            || call!(LLVMGetTargetFromTriple(TRIPLE.as_ptr() => Text,
                &mut target => &mut Handle, &mut message => &mut Text) -> c_int)
                != 0
            || {
                let machine = call!(LLVMCreateTargetMachine(target => Handle, TRIPLE.as_ptr() => Text,
                    c"generic".as_ptr() => Text, c"".as_ptr() => Text, OPTIMIZE => c_int,
                    POSITION_INDEPENDENT => c_int, DEFAULT_CODE_MODEL => c_int) -> Handle);
                call!(LLVMTargetMachineEmitToFile(machine => Handle, module => Handle,
                    object.as_ptr() => Text, OBJECT_FILE => c_int, &mut message => &mut Text) -> c_int)
                    != 0
            };
        if has_failed { Err(CStr::from_ptr(message).to_string_lossy().into()) } else { Ok(()) }
    }
}
