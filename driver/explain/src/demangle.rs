//! Demangles symbols, including C++ symbols that the demangling library cannot parse.
//!
//! Since version 18, clang mangles constraints and the declarations of some template parameters.
//! Only LLVM's own demangler reads those. Without it, the symbol is truncated before the first such
//! construct, and the part before it is demangled.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

/// The manglings that start a template parameter declaration or a constraint.
const NEW_FORMS: [&str; 6] = ["Tn", "Tk", "Ty", "Tt", "Tp", "Q"];
/// The mangled identifier `...`, which replaces the part that is cut off.
const MANGLED_DOTS: &str = "3...";
/// The maximum number of nested lists to close with `E` after truncating a symbol.
const MAX_OPEN_LISTS: usize = 8;
const MAX_CUTS: usize = 16;

fn try_demangle(symbol: &[u8]) -> Option<String> {
    Some(pgokit_objfile::demangle(symbol)).filter(|name| !name.starts_with("_Z"))
}

/// Whether [`demangle`] gives only part of the name.
pub fn needs_llvm(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z")
        && symbol.iter().all(u8::is_ascii_graphic)
        && try_demangle(symbol).is_none()
}

pub fn demangle(symbol: &[u8]) -> String {
    try_demangle(symbol).unwrap_or_else(|| {
        let symbol = String::from_utf8_lossy(symbol);
        demangle_prefix(&symbol).unwrap_or_else(|| symbol.into_owned())
    })
}

fn demangle_prefix(symbol: &str) -> Option<String> {
    let is_new_form = |&at: &usize| NEW_FORMS.iter().any(|form| symbol[at..].starts_with(form));
    let cuts: Vec<usize> =
        symbol.char_indices().map(|(at, _)| at).filter(is_new_form).take(MAX_CUTS).collect();
    // The letters may also occur inside an identifier, so try the last candidate first. Every cut
    // after the first real occurrence fails to parse.
    cuts.into_iter().rev().find_map(|cut| {
        let closed = |lists| format!("{}{MANGLED_DOTS}{}", &symbol[..cut], "E".repeat(lists));
        (0..=MAX_OPEN_LISTS).find_map(|lists| try_demangle(closed(lists).as_bytes()))
    })
}

/// Demangles the symbols with `llvm-cxxfilt`. Returns `None` if that fails.
pub fn with_cxxfilt(cxxfilt: &Path, symbols: &[&[u8]]) -> Option<Vec<String>> {
    let mut input = tempfile::tempfile().ok()?;
    input.write_all(&symbols.join(&b'\n')).and_then(|()| input.rewind()).ok()?;
    let output = Command::new(cxxfilt).stdin(input).output().ok()?;
    let names = Vec::from_iter(String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned));
    (names.len() == symbols.len()).then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_part_before_an_unknown_mangling_is_demangled() {
        for (symbol, name) in [
            ("_ZN6HTnode2atIcTnNSt9enable_ifIXLb1EEiE4typeELi0EEEvT_", "HTnode::at<char, ...>"),
            ("_Z5twiceITkSt8integraliET_S0_", "twice<...>"),
            ("_Z5Queryi", "Query(int)"),
            ("_Z", "_Z"),
        ] {
            assert_eq!(demangle(symbol.as_bytes()), name);
        }
    }
}
