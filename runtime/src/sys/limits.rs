//! The kernel's limit on the number of mappings, which the runtime shares with the program.

use super::call::Result;
use super::file::File;
use super::memory::{Mapping, Source, Word};
use core::ffi::CStr;

/// Whether the process has under three quarters of the mappings that `vm.max_map_count` allows.
/// The rest is left to the program, whose `mmap` and `pthread_create` would otherwise fail.
pub fn has_spare_mappings() -> bool {
    let (mut limit, mut used) = (0_usize, 0);
    let limit_read = each_byte(c"/proc/sys/vm/max_map_count", &mut |byte| {
        if byte.is_ascii_digit() {
            limit = 10 * limit + usize::from(byte - b'0');
        }
    });
    let used_read = each_byte(c"/proc/self/maps", &mut |byte| used += usize::from(byte == b'\n'));
    limit_read.and(used_read).is_err() || used < limit / 4 * 3
}

fn each_byte(path: &CStr, visit: &mut dyn FnMut(u8)) -> Result<()> {
    let (file, buffer) = (File::open_to_read(path)?, Mapping::new(1, Source::Zeros)?);
    while let length @ 1.. = file.read_next(&buffer)? {
        buffer.iter().flat_map(|word| word.get().to_ne_bytes()).take(length).for_each(&mut *visit);
    }
    Ok(())
}
