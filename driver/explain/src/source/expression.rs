//! Finds the expression around a column of C, C++ or Rust, without parsing the language.

use std::ops::Range;

/// Longest first.
const COMPARISONS: [&str; 6] = ["==", "!=", "<=", ">=", "<", ">"];
/// Operators that contain a comparison's characters, but are not comparisons.
const LOOKALIKES: [&str; 7] = ["<=>", "<<=", ">>=", "->", "=>", "<<", ">>"];
/// Keywords that may precede a condition without a parenthesis in between.
const KEYWORDS: [&str; 4] = ["else ", "return ", "if ", "while "];

/// One operand of `&&`, `||` or the like.
pub struct Expression {
    pub text: String,
    /// Whether it is enclosed in `!(…)`.
    pub is_negated: bool,
    /// Whether what surrounds it shows that Rust would branch on its value.
    pub is_condition: bool,
    /// The offset of the debug location in `text`.
    pub at: usize,
    /// `text` with its literals blanked.
    code: Vec<u8>,
    /// The range of its comparison operator, if it has exactly one outside brackets.
    operator: Option<Range<usize>>,
}

impl Expression {
    /// `at` is a byte offset into `lines`.
    pub fn around(lines: &str, at: usize) -> Option<Self> {
        let Blanked { text, code } = Blanked::of(lines);
        let end = at + length_to_end(code.get(at..)?)?;
        let (outer_start, mut start) = (start_before(&code, at)?, 0);
        // The guard of a match arm follows its pattern.
        let outer_start = memchr::memmem::rfind(&code[outer_start..at], b" if ")
            .map_or(outer_start, |it| outer_start + it);
        let outer = std::str::from_utf8(&text[outer_start..end]).ok()?;
        loop {
            start = outer.len() - outer[start..].trim_start().len();
            match KEYWORDS.iter().find(|word| outer[start..].starts_with(*word)) {
                Some(word) => start += word.len(),
                None => break,
            }
        }
        let (text, start) = (outer[start..].trim_end(), outer_start + start);
        let before = code[..start].trim_ascii_end();
        let before = before
            .iter()
            .rposition(|byte| !b"(!".contains(byte))
            .map_or(before, |last| before[..=last].trim_ascii_end());
        let follows_test =
            ["if", "while", "&&", "||"].iter().any(|it| before.ends_with(it.as_bytes()));
        let own_code = code[start..start + text.len()].to_vec();
        let operators = comparison_operators(&own_code);
        Some(Self {
            text: text.to_owned(),
            is_negated: code[..outer_start].ends_with(b"!(") && code[end] == b')',
            is_condition: follows_test && code[end] != b'?' || matches!(code[end], b'&' | b'|'),
            at: at.checked_sub(start).filter(|&at| at < text.len())?,
            operator: (operators.len() == 1).then(|| operators[0].clone()),
            code: own_code,
        })
    }

    /// The operator of its comparison.
    pub fn comparison(&self) -> Option<&str> {
        self.text.get(self.operator.clone()?)
    }

    pub fn is_at_operator(&self) -> bool {
        self.operator.as_ref().is_some_and(|operator| operator.start == self.at)
    }

    /// How many `!` it starts with, and the rest.
    pub fn without_negations(&self) -> (usize, &str) {
        let value = self.text.trim_start_matches('!');
        (self.text.len() - value.len(), value)
    }

    /// The identifier at the location, if any, and what follows it.
    pub fn word(&self) -> (&str, &str) {
        let rest = self.text.get(self.at..).unwrap_or_default();
        rest.split_at(rest.find(|character| !is_identifier_char(character)).unwrap_or(rest.len()))
    }

    /// Whether it ends with the arguments that follow the location.
    pub fn ends_with_call(&self) -> bool {
        let open = self.code[self.at..].iter().position(|&byte| byte == b'(');
        open.and_then(|open| closing(&self.code, self.at + open)) == Some(self.code.len() - 1)
    }
}

/// The condition of the `while` or the `for` of C whose keyword is at `at`.
pub fn loop_condition(lines: &str, at: usize) -> Option<String> {
    let (keyword, _) = lines.get(at..)?.split_once('(')?;
    let clause_count = match keyword.trim_end() {
        "while" => 1,
        "for" => 3,
        _ => return None,
    };
    let (Blanked { text, code }, open) = (Blanked::of(lines), at + keyword.len());
    let close = closing(&code, open)?;
    let ends =
        Vec::from_iter((open..=close).filter(|&at| at == open || at == close || code[at] == b';'));
    if ends.len() != clause_count + 1 {
        return None;
    }
    String::from_utf8(text.get(ends[clause_count / 2] + 1..ends[clause_count / 2 + 1])?.to_vec())
        .ok()
}

pub fn is_identifier_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Source text in which every byte has kept its offset.
struct Blanked {
    /// Without comments.
    text: Vec<u8>,
    /// Also without the contents of string and character literals.
    code: Vec<u8>,
}

impl Blanked {
    fn of(lines: &str) -> Self {
        let (bytes, mut at) = (lines.as_bytes(), 0);
        let (mut text, mut code) = (bytes.to_vec(), bytes.to_vec());
        while at < bytes.len() {
            let rest = &bytes[at..];
            let find = |end: &[u8]| {
                memchr::memmem::find(rest, end).map_or(rest.len(), |it| it + end.len())
            };
            let (length, is_comment) = match rest {
                [b'/', b'/', ..] => (find(b"\n"), true),
                [b'/', b'*', ..] => (find(b"*/"), true),
                // Any other apostrophe starts a lifetime or is a digit separator.
                [b'\'', b'\\', _, b'\'', ..] => (4, false),
                [b'\'', _, b'\'', ..] => (3, false),
                [b'"', ..] => (string_length(rest), false),
                _ => (0, false),
            };
            code[at..at + length].fill(if is_comment { b' ' } else { b'_' });
            if is_comment {
                text[at..at + length].fill(b' ');
            }
            at += length.max(1);
        }
        Self { text, code }
    }
}

/// The lines may start within a comment, so an unmatched quote reaches only to the end of its line.
fn string_length(code: &[u8]) -> usize {
    let mut length = 1;
    while code.get(length).is_some_and(|byte| !b"\"\n".contains(byte)) {
        length += if code[length] == b'\\' { 2 } else { 1 };
    }
    code.len().min(length + 1)
}

/// The offset of the parenthesis that closes the one at `open`.
fn closing(code: &[u8], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..code.len()).find(|&at| {
        depth += i32::from(code[at] == b'(') - i32::from(code[at] == b')');
        depth == 0
    })
}

/// Whether the byte at `at` belongs to a token that separates expressions.
fn is_separator(code: &[u8], at: usize) -> bool {
    let (before, after) = (code[..at].last().copied(), code.get(at + 1).copied());
    let beside = |byte| before == Some(byte) || after == Some(byte);
    match code[at] {
        b';' | b',' | b'?' | b'{' | b'}' => true,
        byte @ (b'&' | b'|') => beside(byte),
        b':' => !beside(b':'),
        b'#' => true,
        b'>' => before == Some(b'='),
        b'=' => after != Some(b'=') && !before.is_some_and(|byte| b"=!<>".contains(&byte)),
        _ => false,
    }
}

fn length_to_end(code: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let is_end = |&at: &usize| {
        depth += i32::from(b"([".contains(&code[at])) - i32::from(b")]".contains(&code[at]));
        depth < 0 || depth == 0 && is_separator(code, at)
    };
    (0..code.len()).find(is_end)
}

fn start_before(code: &[u8], at: usize) -> Option<usize> {
    let mut depth = 0;
    let is_start = |&at: &usize| {
        depth += i32::from(b")]".contains(&code[at])) - i32::from(b"([".contains(&code[at]));
        depth < 0 || depth == 0 && is_separator(code, at)
    };
    (0..at).rev().find(is_start).map(|separator| separator + 1).or((depth == 0).then_some(0))
}

fn comparison_operators(code: &[u8]) -> Vec<Range<usize>> {
    let (mut operators, mut depth, mut at) = (Vec::new(), 0, 0);
    while at < code.len() {
        depth += i32::from(b"([".contains(&code[at])) - i32::from(b")]".contains(&code[at]));
        let mut known = LOOKALIKES.iter().chain(&COMPARISONS);
        let operator = known.find(|it| code[at..].starts_with(it.as_bytes()));
        let length = operator.map_or(1, |operator| operator.len());
        if depth == 0 && operator.is_some_and(|operator| COMPARISONS.contains(operator)) {
            operators.push(at..at + length);
        }
        at += length;
    }
    operators
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_ends_at_brackets_and_separators_but_not_in_literals() {
        for (line, column, text) in [
            ("for (i = 0; i < f(a, b); i++)", "<", "i < f(a, b)"),
            ("if (a && p->x[1] != ')' || b) // c", "!=", "p->x[1] != ')'"),
            ("  return n >> 1 >= m::k ? 1 : 0;", ">=", "n >> 1 >= m::k"),
            ("} else if x.len() <= 3 {", "x.len", "x.len() <= 3"),
            ("done = s == \"a;\\\"\"; /* é */", "==", "s == \"a;\\\"\""),
        ] {
            let found = Expression::around(line, line.find(column).unwrap()).unwrap();
            assert_eq!((&*found.text, found.comparison().is_some()), (text, true));
        }
    }

    #[test]
    fn any_column_of_any_line_is_safe() {
        let line = "if (é == 'é' && \"é\\é ))) <<= [ '\\' return  \"\\";
        for end in line.char_indices().map(|(at, _)| at).chain([line.len()]) {
            for found in (0..end + 2).filter_map(|at| Expression::around(&line[..end], at)) {
                assert!(found.text.contains(found.word().0));
                assert!(found.comparison().is_none_or(|operator| COMPARISONS.contains(&operator)));
                found.ends_with_call();
            }
        }
    }
}
