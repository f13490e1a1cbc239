//! Keeps our flags out of the command line that clang embeds with `-grecord-command-line` or
//! `-frecord-command-line`. They contain paths into the user's cache.

use pgokit_toolchain::compiler::driver_commands;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// For each kind of record: the driver flag that turns it off, and the `-cc1` option that takes its
/// text.
const RECORDS: [[&str; 2]; 2] = [
    ["-gno-record-command-line", "-dwarf-debug-flags"],
    ["-fno-record-command-line", "-record-command-line"],
];

/// The flags that make a call record the command line that it would have had without pgokit.
pub fn as_in_plain_call(clang: &Path, arguments: &[OsString]) -> Vec<OsString> {
    let words = driver_commands(clang, arguments).concat();
    let flags = RECORDS.iter().filter_map(|[declining, option]| {
        let text = words.iter().skip_while(|word| word != option).nth(1)?.as_bytes();
        let (driver, rest) = text.split_at(memchr::memmem::find(text, b" -###")?);
        let text = OsString::from_vec([driver, &rest[b" -###".len()..]].concat());
        Some([declining.into(), "-Xclang".into(), option.into(), "-Xclang".into(), text])
    });
    flags.flatten().collect()
}
