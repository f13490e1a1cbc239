//! Keeps our flags out of the command line that clang records on request. They name the builder's cache.

use super::clang_call::ClangCall;
use pgokit_system::{process, response};
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

/// The start of the flags that ask for a record, the flag that declines it, and the front end's
/// option that takes the text.
const RECORDS: [[&str; 3]; 2] = [
    ["-grecord-", "-gno-record-command-line", "-dwarf-debug-flags"],
    ["-frecord-", "-fno-record-command-line", "-record-command-line"],
];

/// The flags with which a call records what it would without pgokit.
pub fn as_in_plain_call(clang: &Path, arguments: &[OsString], parsed: &ClangCall) -> Vec<OsString> {
    let asks = |start: &str| {
        parsed.options.iter().any(|it| it[0].as_encoded_bytes().starts_with(start.as_bytes()))
    };
    if !parsed.compiles() || !RECORDS.iter().any(|[start, ..]| asks(start)) {
        return Vec::new();
    }
    // If this fails, so will the call.
    let plain = process::run(Command::new(clang).arg("-###").args(arguments));
    let printed = plain.map(|output| output.stderr).unwrap_or_default();
    let commands = printed.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b" \""));
    let words = Vec::from_iter(commands.flat_map(response::split));
    let flags = RECORDS.iter().filter_map(|[_, declining, option]| {
        let text = words.iter().skip_while(|word| word != option).nth(1)?.as_bytes();
        let (driver, rest) = text.split_at(memchr::memmem::find(text, b" -###")?);
        let text = OsString::from_vec([driver, &rest[b" -###".len()..]].concat());
        Some([declining.into(), "-Xclang".into(), option.into(), "-Xclang".into(), text])
    });
    flags.flatten().collect()
}
