//! Text for terminals and shells.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// `text` with its control characters escaped, apart from line ends and tabs.
pub fn printable(text: &str) -> String {
    let line =
        |line: &str| Vec::from_iter(line.split('\t').map(|it| pgokit_io::printable(it.as_bytes())));
    Vec::from_iter(text.split('\n').map(|it| line(it).join("\t"))).join("\n")
}

/// Quotes `word` for a POSIX shell.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    String::from_utf8_lossy(&shell_word_bytes(word.as_ref())).into_owned()
}

pub fn shell_word_bytes(word: &OsStr) -> Vec<u8> {
    // Only a NUL cannot be quoted, and no argument or path has one.
    shlex::bytes::try_quote(word.as_bytes()).unwrap_or_default().into_owned()
}

/// "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The last `count` lines of a program's output.
pub fn last_lines(output: &[u8], count: usize) -> String {
    let text = String::from_utf8_lossy(output);
    let lines: Vec<&str> = text.trim_end().lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_survive_a_shell() {
        for word in ["plain", "", "a b", "it's", "$HOME`x`\\", "'", "~", "a=b"] {
            let line = format!("printf %s {}", shell_word(word));
            let output = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            assert_eq!(output.stdout, word.as_bytes());
        }
    }

    #[test]
    fn escape_sequences_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\rb\n"), "a\\u{1b}[2J\\rb\n");
    }
}
