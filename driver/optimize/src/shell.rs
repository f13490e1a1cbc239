//! Finds the words of a shell line, and the ones that name the programs it runs.

use regex::{Match, Regex};
use std::path::PathBuf;
use std::sync::LazyLock;

/// A word with its quotes, or one character that separates commands. `shlex` would drop the
/// positions, which inserting a runner needs.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?s)(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[<>]&|[^ \t\n;&|()`])+|[\n;&|()`]"#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// The tokens after which a command begins.
const SEPARATORS: &[&str] = &["\n", ";", "&", "|", "(", ")", "`"];
const KEYWORDS: &[&str] =
    &["if", "then", "elif", "else", "while", "until", "do", "{", "!", "exec", "time", "env"];

/// The word without its quotes, and without a redirection that follows it.
fn as_path(word: Match) -> PathBuf {
    let word = word.as_str().split(['<', '>']).next().and_then(shlex::split).unwrap_or_default();
    word.concat().into()
}

/// Every word of the line, and every word within a quoted one, which may be a line for another
/// shell.
pub fn paths(line: &str) -> Vec<PathBuf> {
    let unquoted = line.replace(['"', '\''], " ");
    [line, &unquoted].iter().flat_map(|line| TOKEN.find_iter(line).map(as_path)).collect()
}

/// The program of each command, with its position in the line.
pub fn programs(line: &str) -> Vec<(usize, PathBuf)> {
    let (mut programs, mut is_first) = (Vec::new(), true);
    for token in TOKEN.find_iter(line) {
        let word = token.as_str();
        let is_assignment = word.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        let precedes_program = is_assignment || KEYWORDS.contains(&word);
        if is_first && !precedes_program {
            programs.push((token.start(), as_path(token)));
        }
        is_first = SEPARATORS.contains(&word) || is_first && precedes_program;
    }
    programs
}
