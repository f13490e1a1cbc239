//! The calls that take the name of a file or a folder.

use super::arch::{STAT_AT, Stat, Sysno, folder_call};
use super::call::{Result, call};
use core::ffi::CStr;

pub(super) const AT_FDCWD: usize = libc::AT_FDCWD as usize;

/// A file's device and inode.
pub type Identity = [u64; 2];

#[derive(Clone, Copy)]
pub struct Status {
    pub kind: u32,
    pub links: u64,
    pub size: usize,
    pub identity: Identity,
    /// In nanoseconds.
    pub modified: u64,
}

#[inline(never)] // Keeps the buffer out of the caller's stack frame.
pub(super) fn status_at(folder: usize, path: &CStr) -> Result<Status> {
    let mut file = Stat::default();
    let arguments =
        [folder, path.as_ptr() as usize, &raw mut file as usize, libc::AT_EMPTY_PATH as usize];
    // SAFETY: the path is a C string, and `Stat` has the kernel's layout.
    unsafe { call(STAT_AT, arguments) }?;
    Ok(Status {
        kind: file.mode & libc::S_IFMT,
        links: file.links as _,
        size: file.size as usize,
        identity: [file.device, file.inode],
        modified: file.modified[0].wrapping_mul(1_000_000_000) ^ file.modified[1],
    })
}

pub fn status(path: &CStr) -> Result<Status> {
    status_at(AT_FDCWD, path)
}

pub fn create_folder(path: &CStr, mode: u32) {
    let (number, arguments) = folder_call(path.as_ptr() as usize, mode as usize);
    // SAFETY: the path is a C string.
    let _ = unsafe { call(number, arguments) };
}

/// Not for use in a sandbox.
pub fn remove(path: &CStr) -> Result<()> {
    // SAFETY: the path is a C string.
    unsafe { call(Sysno::unlinkat, [AT_FDCWD, path.as_ptr() as usize]) }.map(drop)
}

/// Returns the length of the path. Not for use in a sandbox.
pub fn current_folder(buffer: &mut [u8]) -> Result<usize> {
    // SAFETY: the buffer has that length.
    let length = unsafe { call(Sysno::getcwd, [buffer.as_mut_ptr() as usize, buffer.len()]) }?;
    Ok(length.saturating_sub(1))
}

/// Returns the length of the link's target. Not for use in a sandbox.
pub fn read_link(link: &CStr, buffer: &mut [u8]) -> Result<usize> {
    let arguments = [AT_FDCWD, link.as_ptr() as usize, buffer.as_mut_ptr() as usize, buffer.len()];
    // SAFETY: the path is a C string, and the buffer has that length.
    unsafe { call(Sysno::readlinkat, arguments) }
}

/// Makes `to` another name of the file that the link `from` leads to. Not for use in a sandbox.
pub fn link(from: &CStr, to: &CStr) -> Result<()> {
    let follow = libc::AT_SYMLINK_FOLLOW as usize;
    let arguments = [AT_FDCWD, from.as_ptr() as usize, AT_FDCWD, to.as_ptr() as usize, follow];
    // SAFETY: both paths are C strings.
    unsafe { call(Sysno::linkat, arguments) }.map(drop)
}
