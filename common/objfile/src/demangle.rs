//! Demangles the function names in a profile.

/// Demangles a C++ or Rust function name from a profile. The `path;` prefix of a local function is
/// kept.
pub fn demangle(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    // Before LLVM 18, a colon followed the path.
    let start = name.rfind(';').or_else(|| name.rfind(":_")).map_or(0, |separator| separator + 1);
    let (path, symbol) = name.split_at(start);
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    let demangled = match rustc_demangle::try_demangle(symbol) {
        Ok(rust) if is_rust => Some(format!("{rust:#}")),
        _ if symbol.starts_with("_Z") => {
            cpp_demangle::Symbol::new(symbol).ok().and_then(|cpp| cpp.demangle().ok())
        }
        _ => None,
    };
    format!("{path}{}", demangled.as_deref().unwrap_or(symbol))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_languages_are_demangled_after_a_path() {
        for (name, expected) in [
            ("a.cpp;_ZL4stepi", "a.cpp;step(int)"),
            ("a.cpp:_ZN1a1bEv", "a.cpp:a::b()"),
            ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
            ("_RNvCs1_4tool3run", "tool::run"),
            ("i", "i"),
        ] {
            assert_eq!(demangle(name.as_bytes()), expected);
        }
    }
}
