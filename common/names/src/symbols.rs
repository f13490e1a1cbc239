//! Normalizes symbol names, so that a function is still recognized when the program is built in
//! another directory, with other flags or by another compiler version.

/// Splits a profile name into the source path, which only a local function has, and the symbol.
pub fn split(name: &[u8]) -> (Option<&[u8]>, &[u8]) {
    // Before LLVM 18, a colon followed the path.
    let last = |separator| name.iter().rposition(|&byte| byte == separator);
    match last(b';').or_else(|| last(b':')) {
        Some(separator) => (Some(&name[..separator]), &name[separator + 1..]),
        None => (None, name),
    }
}

/// The length in bytes of the longest common suffix of whole path components, on Unix or on Windows.
pub fn common_suffix(a: &[u8], b: &[u8]) -> usize {
    let [a, b] = [a, b].map(|path| path.rsplit(|byte| b"/\\".contains(byte)));
    let common = a.zip(b).take_while(|(a, b)| a == b);
    common.map(|(part, _)| part.len() + 1).sum::<usize>().saturating_sub(1)
}

/// Swaps the separator in a local function's profile name between `;` (LLVM 18 and later) and `:`
/// (earlier versions).
pub fn with_other_separator(name: &[u8]) -> Option<Vec<u8>> {
    let (path, symbol) = split(name);
    let other = if name[path?.len()] == b';' { b':' } else { b';' };
    Some([path?, symbol].join(&other))
}

/// Strips the suffixes that compilers add to make local symbols unique, such as `.12` or
/// `.__uniq.345`.
pub fn stem(symbol: &[u8]) -> &[u8] {
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let is_suffix = |part: &[u8]| part == b"__uniq" || part == b"llvm" || is_number(part);
    let mut stem = symbol;
    while let Some(dot) =
        stem.iter().rposition(|&byte| byte == b'.').filter(|&dot| is_suffix(&stem[dot + 1..]))
    {
        stem = &stem[..dot];
    }
    stem
}

/// The name in C of a function whose symbol has its calling convention, as on Windows: `_f@8`, `@f@8`
/// or `f@@8`.
pub fn undecorated(symbol: &[u8]) -> Option<&[u8]> {
    let symbol = symbol.strip_prefix(b"\x01").unwrap_or(symbol);
    let (name, bytes) = str::from_utf8(symbol).ok()?.rsplit_once('@')?;
    bytes.parse::<u32>().ok()?;
    Some(name.strip_suffix('@').or(name.strip_prefix(['_', '@']))?.as_bytes())
}

/// The demangled path of a Rust symbol, without hashes. It is `None` for any other symbol.
pub fn rust_path(symbol: &[u8]) -> Option<String> {
    let symbol = std::str::from_utf8(stem(symbol)).ok()?;
    if !has_rust_hash(symbol.as_bytes()) && !symbol.starts_with("_R") {
        return None;
    }
    Some(format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?))
}

/// Whether a profile name is that of a Rust function.
pub fn is_rust(name: &[u8]) -> bool {
    rust_path(split(name).1).is_some()
}

/// Whether the symbol has one of C++'s two manglings. Rust's legacy mangling looks like Itanium's.
pub fn is_cxx(symbol: &[u8]) -> bool {
    symbol.starts_with(b"?") || symbol.starts_with(b"_Z") && !has_rust_hash(stem(symbol))
}

/// Whether any of the symbols names something of libc++, and of libstdc++. libc++ keeps all its
/// functions in a namespace such as `std::__1`.
pub(crate) fn cxx_libraries<'a>(symbols: impl Iterator<Item = &'a [u8]>) -> [bool; 2] {
    let mut found = [false; 2];
    for symbol in symbols.filter(|symbol| symbol.starts_with(b"_Z") && is_cxx(symbol)) {
        let has = |part: &[u8]| symbol.windows(part.len()).any(|it| it == part);
        if [&b"St3__1"[..], b"St3__2", b"St6__ndk1"].into_iter().any(has) {
            found[0] = true;
        } else if !found[1] {
            found[1] = [&b"St7__cxx11"[..], b"St6vector", b"SaI"].into_iter().any(has);
        }
    }
    found
}

fn has_rust_hash(symbol: &[u8]) -> bool {
    symbol.len() > 20 && symbol[symbol.len() - 20..].starts_with(b"17h") && symbol.ends_with(b"E")
}

/// Reduces a path to what Rust's legacy and v0 manglings have in common, by dropping generic
/// arguments and the numbers of closures.
pub fn loose_path(path: &str) -> String {
    let (mut loose, mut depth) = (String::new(), 0_usize);
    // The legacy mangling's `a::<impl Trait for Type>::f` is `<Type as Trait>::f` in v0.
    let rewritten = path.split_once("::<impl ").and_then(|(_, rest)| {
        let (inner, method) = rest.rsplit_once(">::")?;
        Some(inner.split_once(" for ").map_or(format!("<{inner}>::{method}"), |(of, own)| {
            format!("<{own} as {of}>::{method}")
        }))
    });
    for character in rewritten.as_deref().unwrap_or(path).replace("->", "").chars() {
        match character {
            '<' if depth > 0
                || loose.ends_with(|last: char| last.is_alphanumeric() || "_:}".contains(last)) =>
            {
                loose.truncate(loose.trim_end_matches(':').len());
                depth += 1;
            }
            '>' => depth = depth.saturating_sub(1),
            '<' | '{' | '}' | '#' => {}
            '0'..='9' if loose.ends_with("closure") => {}
            _ if depth == 0 => loose.push(character),
            _ => {}
        }
    }
    loose
}

/// A codegen unit's name without its crate's hash. Any other path stays as it is.
pub fn unit_without_hash(path: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(path);
    let parts = text
        .split_once("-cgu.")
        .and_then(|(stem, number)| Some((stem.split_once('.')?.0, number.trim_start_matches('0'))));
    parts.map_or_else(|| path.to_vec(), |(name, number)| format!("{name}/{number}").into_bytes())
}
