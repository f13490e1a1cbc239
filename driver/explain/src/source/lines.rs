//! Gives each line the count of its hottest place, among those that tell how often the line ran.
//! The result is meant to agree with `llvm-cov`.

use super::expression::is_identifier_char;
use super::files::SourceFiles;
use crate::function_report::SourceLine;
use crate::place::{Line, Place};
use crate::tally::Tally;
use std::collections::BTreeMap;

/// The text of a line before a place, and from it on.
fn split<'a>(text: &'a str, place: &Place) -> (&'a str, &'a str) {
    place.offset_in(text).and_then(|at| text.split_at_checked(at)).unwrap_or(("", text))
}

fn first_word(text: &str) -> &str {
    text.split(|it| !is_identifier_char(it)).next().unwrap_or_default()
}

/// clang also gives a location to the jumps that only join the parts of a statement.
pub fn is_jump_statement(place: &Place, files: &SourceFiles) -> bool {
    let is_keyword = |text: String| {
        ["break", "continue", "goto", "return"].contains(&first_word(split(&text, place).1))
    };
    files.text(&place.whole_line()).is_some_and(is_keyword)
}

/// `head` is where the function is declared.
pub fn lines(
    places: BTreeMap<Place, Tally>,
    head: Option<&Place>,
    calls: Tally,
    files: &SourceFiles,
) -> Vec<SourceLine> {
    let (places, mut lines) = (Vec::from_iter(places), BTreeMap::<Line, Option<Tally>>::new());
    for places in places.chunk_by(|(a, _), (b, _)| (&a.file, a.line) == (&b.file, b.line)) {
        let line = places[0].0.whole_line();
        let count = match files.text(&line) {
            Some(text) => count(places, &text),
            None => places.iter().map(|&(_, count)| count).reduce(Tally::max),
        };
        lines.insert(line, count);
    }
    if let Some(head) = head {
        let count = lines.entry(head.whole_line()).or_default();
        *count = Some(count.map_or(calls, |count| count.max(calls)));
    }
    lines
        .into_iter()
        .map(|(line, count)| SourceLine { file: line.file, line: line.number, count })
        .collect()
}

/// `places` are those of one line, from left to right.
fn count(places: &[(Place, Tally)], text: &str) -> Option<Tally> {
    let telling = Vec::from_iter(places.iter().filter(|(place, _)| tells(place, text)));
    let (count, (first, _)) =
        (telling.iter().map(|&&(_, count)| count).reduce(Tally::max)?, telling[0]);
    if !first.is_rust() {
        return Some(count);
    }
    // A loop that hardly iterates is entered more often than that.
    let iterator = places.iter().find(|(place, _)| is_iterator(split(text, place).0));
    match iterator {
        Some(&(_, asked)) if !count.may_have_run() => return Some(asked),
        Some(&(_, asked)) if asked.most / 2 > count.least => return None,
        _ => {}
    }
    // If rustc has removed the first test on the line, the rest has run less often than the line.
    let before = split(text, first).0.trim_start().trim_start_matches(['&', '|']);
    let is_conditional = before.contains("&&")
        || before.contains("||")
        || before.contains("if ") && before.contains('{');
    Some(if is_conditional { Tally { most: u64::MAX, ..count } } else { count })
}

fn is_iterator(before: &str) -> bool {
    before.contains("for ") && before.trim_end().ends_with(" in")
}

fn tells(place: &Place, text: &str) -> bool {
    let (before, rest) = split(text, place);
    // A closing brace has the code of all the ways to leave its scope.
    if rest.starts_with('}') || !text.contains(is_identifier_char) {
        return false;
    }
    if !place.is_rust() {
        // clang tests a loop's condition at its keyword, wherever the condition is written.
        return !["for", "while"].contains(&first_word(rest));
    }
    // A pattern is tested more often than its arm runs, and an iterator is asked more often than
    // its loop runs. At an `assert!` itself there is only the panic.
    let is_pattern = rest.contains(" =>")
        && !before.contains("if ")
        && !before.contains("match ")
        && !rest.starts_with("match ");
    let is_assertion = rest.trim_start_matches("debug_").starts_with("assert!");
    !(is_pattern || is_iterator(before) || is_assertion)
}
