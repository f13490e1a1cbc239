//! Demangling, also of the C++ symbols that the library does not know.
//!
//! Since version 18, clang spells out the declarations of some template parameters, and constraints.
//! Only LLVM's own demangler reads those. All that precedes them can be read without it.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

/// What begins the declaration of a template parameter, or a constraint.
const NEW_FORMS: [&str; 6] = ["Tn", "Tk", "Ty", "Tt", "Tp", "Q"];
/// An identifier that stands for what was cut off.
const MANGLED_DOTS: &str = "3...";
/// How many lists may be open where a symbol is cut.
const MAX_OPEN_LISTS: usize = 8;
const MAX_CUTS: usize = 16;

fn whole(symbol: &[u8]) -> Option<String> {
    Some(pgokit_objfile::demangle(symbol)).filter(|name| !name.starts_with("_Z"))
}

/// Whether [`demangle`] gives only part of the name.
pub fn needs_llvm(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") && symbol.iter().all(u8::is_ascii_graphic) && whole(symbol).is_none()
}

pub fn demangle(symbol: &[u8]) -> String {
    whole(symbol).unwrap_or_else(|| {
        let symbol = String::from_utf8_lossy(symbol);
        up_to_new_form(&symbol).unwrap_or_else(|| symbol.into_owned())
    })
}

fn up_to_new_form(symbol: &str) -> Option<String> {
    let is_new_form = |&at: &usize| NEW_FORMS.iter().any(|form| symbol[at..].starts_with(form));
    let cuts: Vec<usize> =
        symbol.char_indices().map(|(at, _)| at).filter(is_new_form).take(MAX_CUTS).collect();
    // The letters may be part of an identifier, but no cut after the first real one can be read.
    cuts.into_iter().rev().find_map(|cut| {
        let closed = |lists| format!("{}{MANGLED_DOTS}{}", &symbol[..cut], "E".repeat(lists));
        (0..=MAX_OPEN_LISTS).find_map(|lists| whole(closed(lists).as_bytes()))
    })
}

/// What `llvm-cxxfilt` makes of each symbol, if it runs.
pub fn by_llvm(cxxfilt: &Path, symbols: &[&[u8]]) -> Option<Vec<String>> {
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
    fn a_new_form_costs_only_what_follows_it() {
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
