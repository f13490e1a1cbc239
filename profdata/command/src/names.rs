//! Formats function names and binary IDs for output.

use pgokit_io::printable;
use pgokit_objfile::demangle;

/// A name as `show` and `overlap` print it.
pub(super) fn shown(name: &[u8], demangled: bool) -> String {
    if demangled { printable(demangle(name).as_bytes()) } else { printable(name) }
}

/// Like [`shown`], for the context of a sample profile, as in `caller:3 @ callee`.
pub(super) fn shown_context(context: &[u8], demangled: bool) -> String {
    let context = printable(context);
    let (true, Some((callers, function))) = (demangled, context.rsplit_once(" @ ")) else {
        return shown(context.as_bytes(), demangled);
    };
    let frames = callers.split(" @ ").map(|frame| {
        let (name, location) = frame.rsplit_once(':').unwrap_or((frame, ""));
        format!("{}:{location} @ ", shown(name.as_bytes(), true))
    });
    frames.chain([shown(function.as_bytes(), true)]).collect()
}

/// A name for JSON, which has escapes of its own.
pub(super) fn text(name: &[u8], demangled: bool) -> String {
    if demangled { demangle(name) } else { String::from_utf8_lossy(name).into_owned() }
}

/// A binary ID as tools print it.
pub(super) fn hexadecimal(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(super) fn contains(name: &[u8], part: &[u8]) -> bool {
    !part.is_empty() && name.windows(part.len()).any(|window| window == part)
}
