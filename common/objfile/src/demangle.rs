//! Demangles the function names in a profile.

/// The C++ or Rust name behind a name in a profile, with any `path;` before it kept.
pub fn demangle(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    // Before LLVM 18, a colon followed the path.
    let start = name.rfind(';').or_else(|| name.rfind(":_")).map_or(0, |separator| separator + 1);
    let (path, symbol) = name.split_at(start);
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    let rust = || {
        rustc_demangle::try_demangle(symbol)
            .ok()
            .filter(|_| is_rust)
            .map(|name| format!("{name:#}"))
    };
    let cpp = || {
        cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"))?.demangle().ok()
    };
    rust().or_else(cpp).map_or_else(|| name.to_string(), |symbol| format!("{path}{symbol}"))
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
