//! Writes the profile to the C stream that the program gave `__llvm_profile_set_file_object`.

use crate::layout::counts::Counts;
use crate::layout::{Module, import};
use crate::process::{self, Stream};
use crate::sys::file::File;
use crate::sys::memory::{self, Mapping, Source, Words};
use crate::sys::text::warn;
use crate::sys::{Errno, Result, task};
use core::mem::ManuallyDrop;
use core::slice::from_raw_parts;

/// Writes what has not been written yet. `None` if there is no stream.
pub(super) fn write() -> Option<Result<()>> {
    let (stream, module, serialized) = process::with(|process| {
        let stream = process.stream?;
        let serialized = (!process.is_dumped).then(|| process.serialize_uncommitted());
        Some((stream, process.module, serialized))
    })??;
    let Some(segment) = serialized else { return Some(Ok(())) };
    // SAFETY: the program has promised that the stream is open.
    let written = segment.and_then(|segment| unsafe { write_to(stream, module, &segment) });
    if let Err(error) = written {
        let what = b"cannot write the profile to the stream of __llvm_profile_set_file_object: ";
        process::with(|_| warn(&[what, error.text().as_bytes()]));
    }
    Some(written)
}

/// # Safety
/// The stream is open.
unsafe fn write_to(stream: Stream, module: &Module, segment: &Words) -> Result<()> {
    let file = stream.address as *mut libc::FILE;
    let profile = memory::part(segment, Module::PROFILE_OFFSET, segment.len());
    // SAFETY: the caller's contract, and the profile has that many bytes.
    let put = || match unsafe {
        (libc::fwrite(profile.as_ptr().cast(), size_of_val(profile), 1, file), libc::fflush(file))
    } {
        (1, 0) => Ok(()),
        _ => Err(Errno::EIO),
    };
    if !stream.merges {
        return put();
    }
    // SAFETY: the caller's contract.
    let descriptor = unsafe { descriptor_of(stream) };
    task::retry(|| descriptor.try_lock(0) != Err(Errno::EAGAIN))?;
    let written = add_contents(&descriptor, Counts::in_segment(module, segment)).and_then(|()| {
        // A process that has mapped the file would crash if it shrank.
        task::retry(|| descriptor.is_locked_from(1) != Ok(true))?;
        descriptor.set_length(0)?;
        // SAFETY: the caller's contract.
        unsafe { libc::rewind(file) };
        put()
    });
    descriptor.unlock(0);
    written
}

/// Flushes the stream, and returns its file.
///
/// # Safety
/// The stream is open.
pub(super) unsafe fn descriptor_of(stream: Stream) -> ManuallyDrop<File> {
    let file = stream.address as *mut libc::FILE;
    // SAFETY: the caller's contract.
    unsafe {
        libc::fflush(file);
        File::borrowed(libc::fileno(file) as usize)
    }
}

/// Adds the counts that the file already holds to `target`, unless they come from another build.
fn add_contents(file: &File, target: Counts) -> Result<()> {
    let bytes = file.status()?.size;
    let contents = Mapping::new(bytes.div_ceil(8), Source::Zeros)?;
    file.read_words(0, &contents)?;
    // SAFETY: the mapping has that many bytes, and nobody else knows it.
    import::add(unsafe { from_raw_parts(contents.as_ptr().cast(), bytes) }, target);
    Ok(())
}
