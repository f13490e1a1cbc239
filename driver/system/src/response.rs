//! Response files, which an `@file` argument names.

use pgokit_io::decoded;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// Deeper nesting is taken for a cycle, which the compiler will report.
const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 4096;

fn contents(argument: &OsStr) -> Option<Vec<u8>> {
    let path = Path::new(OsStr::from_bytes(argument.as_bytes().strip_prefix(b"@")?));
    // Reading a pipe would take its content away from the compiler.
    path.is_file().then(|| std::fs::read(path).ok())?
}

/// Expands `@file` arguments as clang, gcc and the linkers do: recursively, splitting at white
/// space and honouring quotes and backslashes. See `TokenizeGNUCommandLine` in LLVM's
/// `CommandLine.cpp`.
pub fn expand_for_gnu(arguments: &[OsString]) -> Vec<OsString> {
    let mut expanded = Vec::new();
    let mut pending: Vec<_> = arguments.iter().rev().map(|word| (word.clone(), 0)).collect();
    let mut files = 0;
    while let Some((word, depth)) = pending.pop() {
        match (depth < MAX_DEPTH && files < MAX_FILES).then(|| contents(&word)).flatten() {
            Some(text) => {
                files += 1;
                let words = split(&decoded(&text));
                pending.extend(words.into_iter().rev().map(|word| (word, depth + 1)));
            }
            None => expanded.push(word),
        }
    }
    expanded
}

/// Expands the response files within `-Wl,`, which the driver leaves to the linker.
pub fn expand_for_linker(arguments: &[OsString]) -> Vec<OsString> {
    let expand = |word: &OsString| match word.as_bytes().strip_prefix(b"-Wl,") {
        Some(list) if list.contains(&b'@') => {
            let items = list.split(|&byte| byte == b',').map(|it| OsStr::from_bytes(it).to_owned());
            let items = expand_for_gnu(&Vec::from_iter(items)).into_iter();
            items.flat_map(|item| ["-Xlinker".into(), item]).collect()
        }
        _ => vec![word.clone()],
    };
    arguments.iter().flat_map(expand).collect()
}

/// The options in a configuration file of clang, by "Configuration files" in its manual.
pub fn read_configuration(file: &Path) -> Vec<OsString> {
    read_nested_configuration(file, 0, &mut 0)
}

fn read_nested_configuration(file: &Path, depth: usize, files: &mut usize) -> Vec<OsString> {
    *files += 1;
    let is_allowed = depth < MAX_DEPTH && *files < MAX_FILES && file.is_file();
    let bytes = is_allowed.then(|| std::fs::read(file).ok()).flatten().unwrap_or_default();
    let folder = file.parent().unwrap_or(file);
    let text = String::from_utf8_lossy(&decoded(&bytes)).replace("\\\r\n", "").replace("\\\n", "");
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut options = Vec::new();
    for word in lines.flat_map(|line| split(line.as_bytes())) {
        let word = word.to_string_lossy().replace("<CFGDIR>", &folder.to_string_lossy());
        match word.strip_prefix('@').or(word.strip_prefix("--config=")) {
            Some(name) => {
                options.extend(read_nested_configuration(&folder.join(name), depth + 1, files));
            }
            // `$` marks an option that is only for links.
            None => options.push(word.strip_prefix('$').unwrap_or(&word).into()),
        }
    }
    options
}

/// The content of a response file that [`expand_for_gnu`] reads as these words.
pub fn quote_for_gnu(arguments: &[OsString]) -> Vec<u8> {
    let mut text = Vec::new();
    for word in arguments {
        text.push(b'"');
        for &byte in word.as_bytes() {
            text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\').into_iter().chain([byte]));
        }
        text.extend(b"\"\n");
    }
    text
}

/// Expands as rustc does: one argument a line, and no nesting.
pub fn expand_for_rustc(arguments: &[OsString]) -> Vec<OsString> {
    let lines =
        |text: Vec<u8>| String::from_utf8_lossy(&text).lines().map(OsString::from).collect();
    let expand = |word: &OsString| contents(word).map_or_else(|| vec![word.clone()], lines);
    arguments.iter().flat_map(expand).collect()
}

/// Splits the text of a GNU response file into arguments.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let mut words = vec![Vec::new()];
    let mut quote = None;
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        let literal = match byte {
            b'\\' => bytes.next(),
            _ if quote == Some(byte) => quote.take().and(None),
            b'"' | b'\'' if quote.is_none() => quote.replace(byte),
            _ if quote.is_none() && byte.is_ascii_whitespace() => {
                words.push(Vec::new());
                None
            }
            _ => Some(byte),
        };
        words.last_mut().into_iter().for_each(|word| word.extend(literal));
    }
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_backslashes_join_words() {
        let words = split(b"-c  'a b.c'\r\n-o \"it's\"\\ x.o -DX=\\\"1\\\"");
        assert_eq!(words, ["-c", "a b.c", "-o", "it's x.o", "-DX=\"1\""]);
    }

    #[test]
    fn quoted_words_come_back() {
        let words = ["a b", "it's", "\"\\", "-o"].map(OsString::from);
        assert_eq!(split(&quote_for_gnu(&words)), words);
    }

    #[test]
    fn a_file_that_names_itself_ends() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let word = crate::process::joined("@", file.path());
        std::fs::write(&file, format!("\u{feff}-c {0} {0} {0}", word.display())).unwrap();
        assert_eq!(expand_for_gnu(&[word])[0], "-c");
    }
}
