//! What stays of a symbol when a program is built elsewhere or in another way.

/// A name in a profile, as the source path of a local function and its symbol.
pub fn split(name: &[u8]) -> (Option<&[u8]>, &[u8]) {
    // Before LLVM 18, a colon followed the path.
    match name
        .iter()
        .rposition(|&byte| byte == b';')
        .or_else(|| name.iter().rposition(|&byte| byte == b':'))
    {
        Some(separator) => (Some(&name[..separator]), &name[separator + 1..]),
        None => (None, name),
    }
}

/// A local function's name with the separator that LLVM has on the other side of version 18.
pub fn respelled(name: &[u8]) -> Option<Vec<u8>> {
    let (path, symbol) = split(name);
    let other = if name[path?.len()] == b';' { b':' } else { b';' };
    Some([path?, symbol].join(&other))
}

/// Without what compilers append to keep local symbols apart, such as `.12` or `.__uniq.345`.
pub fn stem(symbol: &[u8]) -> &[u8] {
    let is_suffix = |part: &[u8]| {
        part == b"__uniq"
            || part == b"llvm"
            || !part.is_empty() && part.iter().all(u8::is_ascii_digit)
    };
    let mut stem = symbol;
    while let Some(dot) =
        stem.iter().rposition(|&byte| byte == b'.').filter(|&dot| is_suffix(&stem[dot + 1..]))
    {
        stem = &stem[..dot];
    }
    stem
}

/// A Rust symbol's path, without hashes.
pub fn rust_path(symbol: &[u8]) -> Option<String> {
    let symbol = std::str::from_utf8(stem(symbol)).ok()?;
    let has_hash = symbol.len() > 20
        && symbol.as_bytes()[symbol.len() - 20..].starts_with(b"17h")
        && symbol.ends_with('E');
    let demangled = rustc_demangle::try_demangle(
        Some(symbol).filter(|_| has_hash || symbol.starts_with("_R"))?,
    )
    .ok()?;
    Some(format!("{demangled:#}"))
}

/// What both of Rust's manglings say of a path: no generic arguments, and no numbers of closures.
pub fn loosened(path: &str) -> String {
    let (mut loose, mut depth) = (String::new(), 0_usize);
    // `a::<impl Trait for Type>::f` is `<Type as Trait>::f` in the newer mangling.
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
