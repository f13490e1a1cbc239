//! System calls, made directly: the program may replace or instrument the C library's wrappers, and
//! those would change `errno` and act on thread cancellation.

use super::x86_64::syscall;
use core::ffi::{CStr, c_char};
use core::num::NonZeroUsize;

/// As wide as a result, so that both fit in registers, which makes the code much smaller.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(NonZeroUsize);

macro_rules! errors {
    ($($name:ident)*) => {
        impl Errno {
            $(pub const $name: Self = Self(NonZeroUsize::new(libc::$name as usize).unwrap());)*
        }
    };
}
errors!(EACCES EAGAIN EDQUOT EFBIG EINVAL ELOOP ENAMETOOLONG ENODEV ENOENT ENOSPC EPERM ESPIPE ESRCH ESTALE);

pub type Result<T> = core::result::Result<T, Errno>;

impl Errno {
    pub fn text(self) -> &'static [u8] {
        // SAFETY: the C library returns a string that lasts until we have printed it.
        unsafe { CStr::from_ptr(libc::strerror(self.0.get() as i32)) }.to_bytes()
    }
}

/// # Safety
/// The arguments must be valid for the call.
#[inline(always)]
pub(super) unsafe fn call<const N: usize>(number: i64, given: [usize; N]) -> Result<usize> {
    let at = |index: usize| if index < N { given[index] } else { 0 };
    // SAFETY: the caller's contract.
    unsafe {
        if N <= 4 {
            call_4(at(0), at(1), at(2), at(3), number)
        } else {
            retry(at(0), at(1), at(2), at(3), at(4), at(5), number)
        }
    }
}

#[inline(never)]
unsafe fn call_4(a: usize, b: usize, c: usize, d: usize, number: i64) -> Result<usize> {
    // SAFETY: the caller's contract.
    unsafe { retry(a, b, c, d, 0, 0, number) }
}

#[inline(never)]
unsafe fn retry(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
    number: i64,
) -> Result<usize> {
    loop {
        // SAFETY: the caller's contract.
        match unsafe { syscall(number, [a, b, c, d, e, f]) } {
            failure if failure == -(libc::EINTR as isize) => {}
            failure @ -4095..0 => {
                return Err(NonZeroUsize::new(-failure as usize).map_or(Errno::EINVAL, Errno));
            }
            result => return Ok(result as usize),
        }
    }
}

/// For calls that take only numbers and change no memory.
#[inline(always)]
fn plain<const N: usize>(number: i64, arguments: [usize; N]) -> Result<usize> {
    // SAFETY: no argument is a pointer.
    unsafe { call(number, arguments) }
}

pub fn process_id() -> i32 {
    plain(libc::SYS_getpid, []).unwrap_or(0) as i32
}

pub fn thread_id() -> i32 {
    plain(libc::SYS_gettid, []).unwrap_or(0) as i32
}

pub fn process_lives(process: i32) -> bool {
    plain(libc::SYS_kill, [process as usize, 0]) != Err(Errno::ESRCH)
}

pub fn thread_lives(process: i32, thread: i32) -> bool {
    plain(libc::SYS_tgkill, [process as usize, thread as usize, 0]) != Err(Errno::ESRCH)
}

/// Lets other threads run, whatever their priority.
pub fn pause() {
    let time = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
    // SAFETY: the pointer is to a `timespec`.
    let _ = unsafe { call(libc::SYS_nanosleep, [&raw const time as usize]) };
}

pub fn nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a `timespec`.
    let _ = unsafe { call(libc::SYS_clock_gettime, [0, &raw mut time as usize]) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

pub fn auxiliary(key: u64) -> usize {
    // SAFETY: any key is valid; the ones we ask for are always present, so `errno` is kept.
    unsafe { libc::getauxval(key) as usize }
}

/// Differs after `exec`, though the process id does not.
pub fn image_token() -> u64 {
    // SAFETY: the kernel puts 16 random bytes at this address.
    let random = unsafe { (auxiliary(libc::AT_RANDOM) as *const [u32; 4]).read_unaligned() };
    // These bytes also guard the stack, so the file gets too little of them to tell.
    (random[1] ^ random[2] ^ random[3]).into()
}

/// `assignment` is a name and `=`. A set-user-id program gets nothing.
pub fn variable(assignment: &[u8]) -> Option<&'static [u8]> {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: `environ` is null or a null-terminated list of C strings.
    unsafe {
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() && auxiliary(libc::AT_SECURE) == 0 {
            if let Some(value) = CStr::from_ptr(*entry).to_bytes().strip_prefix(assignment) {
                return Some(value).filter(|value| !value.is_empty());
            }
            entry = entry.add(1);
        }
    }
    None
}

pub fn has_had_threads() -> bool {
    unsafe extern "C" {
        static __libc_single_threaded: u8;
    }
    // SAFETY: glibc offers this byte for reading.
    unsafe { (&raw const __libc_single_threaded).read_volatile() == 0 }
}

/// The text before the first zero, if the last byte is one. Smaller than the library's search.
pub fn until_zero(bytes: &[u8]) -> Option<&CStr> {
    // SAFETY: the bytes end in a zero.
    (bytes.last() == Some(&0)).then(|| unsafe { CStr::from_ptr(bytes.as_ptr().cast()) })
}

pub fn host_name(buffer: &mut [u8; 390]) -> &[u8] {
    // SAFETY: the buffer has the size of the kernel's `utsname`: six fields of 65 bytes.
    let _ = unsafe { call(libc::SYS_uname, [buffer.as_mut_ptr() as usize]) };
    until_zero(&buffer[65..]).map_or(&[], CStr::to_bytes)
}

/// Returns the length written.
pub fn current_folder(buffer: &mut [u8]) -> usize {
    // SAFETY: the buffer has that length.
    let length = unsafe { call(libc::SYS_getcwd, [buffer.as_mut_ptr() as usize, buffer.len()]) };
    length.unwrap_or(0).saturating_sub(1)
}

pub fn program_path(buffer: &mut [u8]) -> &[u8] {
    let arguments =
        [c"/proc/self/exe".as_ptr() as usize, buffer.as_mut_ptr() as usize, buffer.len()];
    // SAFETY: the path is a C string, and the buffer has that length.
    let length = unsafe { call(libc::SYS_readlink, arguments) };
    buffer.get(..length.unwrap_or(0)).unwrap_or_default()
}

/// The path by which the shared library that holds this code was loaded.
pub fn library_path() -> &'static [u8] {
    // SAFETY: all zeros is a valid `Dl_info`, and the name lasts while we are loaded.
    unsafe {
        let mut info: libc::Dl_info = core::mem::zeroed();
        libc::dladdr(library_path as *const _, &mut info);
        if info.dli_fname.is_null() { &[] } else { CStr::from_ptr(info.dli_fname).to_bytes() }
    }
}

pub fn write_to_standard_error(line: &[u8]) {
    // SAFETY: the text has that length.
    let _ = unsafe { call(libc::SYS_write, [2, line.as_ptr() as usize, line.len()]) };
}

pub fn create_folder(path: &CStr) {
    // SAFETY: the path is a C string.
    let _ = unsafe { call(libc::SYS_mkdir, [path.as_ptr() as usize, 0o777]) };
}

pub fn remove(path: &CStr) -> Result<()> {
    // SAFETY: the path is a C string.
    unsafe { call(libc::SYS_unlink, [path.as_ptr() as usize]) }.map(drop)
}

/// Makes `to` another name of the file that the link `from` leads to.
pub fn link(from: &CStr, to: &CStr) -> Result<()> {
    let (here, follow) = (libc::AT_FDCWD as usize, libc::AT_SYMLINK_FOLLOW as usize);
    // SAFETY: both paths are C strings.
    unsafe {
        call(libc::SYS_linkat, [here, from.as_ptr() as usize, here, to.as_ptr() as usize, follow])
    }
    .map(drop)
}

#[derive(Clone, Copy)]
pub struct Status {
    pub mode: u32,
    pub links: u64,
    pub size: usize,
    pub inode: u64,
}

/// # Safety
/// `subject` is what the call `number` takes.
#[inline(never)]
unsafe fn status_by(number: i64, subject: usize) -> Result<Status> {
    // SAFETY: all zeros is a valid `stat`, whose layout is the kernel's.
    let mut file: libc::stat = unsafe { core::mem::zeroed() };
    // SAFETY: the caller's contract.
    unsafe { call(number, [subject, &raw mut file as usize]) }?;
    let (mode, links, inode) = (file.st_mode, file.st_nlink, file.st_ino);
    Ok(Status { mode, links, size: file.st_size as usize, inode })
}

pub fn status(path: &CStr) -> Result<Status> {
    // SAFETY: the path is a C string.
    unsafe { status_by(libc::SYS_stat, path.as_ptr() as usize) }
}

/// Growing a file past this would raise SIGXFSZ.
pub fn file_size_limit() -> usize {
    let mut limit = [usize::MAX; 2];
    // SAFETY: the array has the layout of an `rlimit`.
    let _ = unsafe {
        call(libc::SYS_getrlimit, [libc::RLIMIT_FSIZE as usize, &raw mut limit as usize])
    };
    limit[0]
}

pub struct File(pub usize);

impl File {
    /// Opens for reading and writing. The last part of the path may not be a link.
    pub fn open(path: &CStr, flags: i32) -> Result<Self> {
        let always =
            libc::O_RDWR | libc::O_CLOEXEC | libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        // SAFETY: the path is a C string.
        unsafe { call(libc::SYS_open, [path.as_ptr() as usize, (flags | always) as usize, 0o666]) }
            .map(Self)
    }

    pub fn status(&self) -> Result<Status> {
        // SAFETY: the call takes a descriptor.
        unsafe { status_by(libc::SYS_fstat, self.0) }
    }

    /// What lies past the end of the file is left as it was.
    pub fn read(&self, offset: usize, words: &mut [u64]) -> Result<usize> {
        // SAFETY: the buffer has that length.
        unsafe {
            call(
                libc::SYS_pread64,
                [self.0, words.as_mut_ptr() as usize, size_of_val(words), offset],
            )
        }
    }

    pub fn write(&self, offset: usize, words: &[u64]) -> Result<()> {
        let length = size_of_val(words);
        // SAFETY: the buffer has that length.
        let written =
            unsafe { call(libc::SYS_pwrite64, [self.0, words.as_ptr() as usize, length, offset]) }?;
        if written == length { Ok(()) } else { Err(Errno::ENOSPC) }
    }

    pub fn set_length(&self, length: usize) -> Result<()> {
        plain(libc::SYS_ftruncate, [self.0, length]).map(drop)
    }

    /// Takes disk space for a range, without changing the file's length.
    pub fn reserve(&self, offset: usize, length: usize) -> Result<()> {
        plain(libc::SYS_fallocate, [self.0, libc::FALLOC_FL_KEEP_SIZE as usize, offset, length])
            .map(drop)
    }

    /// Gives a range's disk space back, where the file system can.
    pub fn discard(&self, offset: usize, length: usize) {
        let mode = libc::FALLOC_FL_KEEP_SIZE | libc::FALLOC_FL_PUNCH_HOLE;
        let _ = plain(libc::SYS_fallocate, [self.0, mode as usize, offset, length]);
    }

    /// Locks or unlocks one byte. The lock lasts while this descriptor or a mapping of it does.
    pub fn lock(&self, command: i32, kind: i32, offset: usize) -> Result<()> {
        let range = libc::flock {
            l_type: kind as i16,
            l_whence: 0,
            l_start: offset as i64,
            l_len: 1,
            l_pid: 0,
        };
        // SAFETY: the pointer is to a `flock`.
        unsafe { call(libc::SYS_fcntl, [self.0, command as usize, &raw const range as usize]) }
            .map(drop)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours. It is closed even if the call is interrupted.
        unsafe { syscall(libc::SYS_close, [self.0, 0, 0, 0, 0, 0]) };
    }
}
