//! Finds out how a linker script may affect symbols and code placement.
//!
//! The script is searched, not parsed. The answers are conservative, and a false positive only
//! costs some inlining.

use memchr::memmem;

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.$".contains(&byte)
}

/// The names before an `=`. The script may give these symbols another value than their definitions
/// do.
pub fn assigned_symbols(script: &[u8]) -> impl Iterator<Item = &[u8]> {
    let left_sides = memchr::memchr_iter(b'=', script).map(|end| &script[..end]);
    left_sides.filter_map(|left| left.rsplit(|&byte| !is_in_name(byte)).find(|it| !it.is_empty()))
}

/// Whether the script may place code by the object file that it comes from, which cross-module
/// inlining changes.
pub fn places_by_file(script: &[u8]) -> bool {
    let has = |word: &str| memmem::find(script, word.as_bytes()).is_some();
    let mut names = script.split(|&byte| !is_in_name(byte));
    let names_a_file = names.any(|name| name.ends_with(b".o") || name.ends_with(b".a"));
    has("INCLUDE") || has("NOCROSSREFS") || has("SECTIONS") && names_a_file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assignments_are_found() {
        let found = Vec::from_iter(assigned_symbols(b"a = b; PROVIDE(c=d); \"e\" += 4;"));
        assert_eq!(found, [b"a", b"c", b"e"]);
    }

    #[test]
    fn only_a_section_rule_places_by_file() {
        assert!(places_by_file(b"SECTIONS { .fast : { *hot.o(.text*) } }"));
        assert!(!places_by_file(b"SECTIONS { .table : { *(.table.other) } } INSERT AFTER .data;"));
        assert!(!places_by_file(b"GROUP ( libc.so.6 libc_nonshared.a )"));
    }
}
