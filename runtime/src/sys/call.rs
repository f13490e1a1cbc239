//! Makes a system call, and names its errors.

use super::arch::{self, Sysno};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T> = core::result::Result<T, Errno>;

macro_rules! errors {
    ($($name:ident $text:literal,)*) => {
        impl Errno {
            $(pub const $name: Self = Self(libc::$name);)*

            /// What the error means for a raw file. `strerror` takes a lock and may allocate.
            pub fn text(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                    _ => "the system refused",
                }
            }
        }
    };
}

errors! {
    EACCES "permission denied",
    EAGAIN "another process keeps it locked",
    EDQUOT "the disk quota is used up",
    EFAULT "the disk is full, or failed",
    EFBIG "it would exceed the limit on the size of files",
    EINVAL "the file system does not support it",
    EIO "the disk failed",
    EISDIR "it is a folder",
    ELOOP "it is a symbolic link",
    EMFILE "the process has too many open files",
    ENAMETOOLONG "its name is too long",
    ENODEV "the file system cannot map files",
    ENOENT "its folder does not exist and cannot be made",
    ENOMEM "there is not enough memory",
    ENOSPC "the disk is full",
    ENXIO "it is a device",
    ENOTDIR "a part of its path is not a folder",
    EPERM "the operation is not permitted",
    EPIPE "nobody reads it",
    EROFS "the file system is read-only",
    ESPIPE "it is not a regular file",
    ESRCH "there is no such process",
    ESTALE "it keeps being replaced",
}

/// Arguments that are left out are zero. A call that a signal interrupts is made again.
///
/// # Safety
/// The arguments must be valid for the call.
#[inline]
pub(super) unsafe fn call<const N: usize>(number: Sysno, given: [usize; N]) -> Result<usize> {
    let arguments = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: the caller's contract.
    unsafe { call_with_all(number, arguments) }
}

#[inline(never)] // One copy serves all calls.
unsafe fn call_with_all(number: Sysno, arguments: [usize; 6]) -> Result<usize> {
    loop {
        // SAFETY: the caller's contract.
        match unsafe { arch::syscall(number, arguments) } {
            failure if failure == -(libc::EINTR as isize) => {}
            failure @ -4095..0 => return Err(Errno(-failure as i32)),
            result => return Ok(result as usize),
        }
    }
}
