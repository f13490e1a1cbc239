//! Finds the expression around a column of C, C++ or Rust, without parsing the language.

use std::ops::Range;

/// Longest first.
const COMPARISONS: [&str; 6] = ["==", "!=", "<=", ">=", "<", ">"];
/// Operators that contain a comparison's characters, but are not comparisons.
const LOOKALIKES: [&str; 7] = ["<=>", "<<=", ">>=", "->", "=>", "<<", ">>"];
/// Keywords that may precede a condition without a parenthesis in between.
const KEYWORDS: [&str; 4] = ["else ", "return ", "if ", "while "];

/// One operand of `&&`, `||` or the like.
pub struct Expression<'a> {
    pub text: &'a str,
    /// Whether it is enclosed in `!(…)`.
    pub is_negated: bool,
    /// The range of its comparison operator, if it has exactly one outside brackets.
    operator: Option<Range<usize>>,
    /// The offset of the debug location's column in `text`.
    at: usize,
}

impl<'a> Expression<'a> {
    /// `at` is a zero-based byte offset into `line`.
    pub fn around(line: &'a str, at: usize) -> Option<Self> {
        let code = without_literals(line);
        let end = at + length_to_end(code.get(at..).filter(|rest| !rest.is_empty())?);
        let (outer_start, mut start) = (start_before(&code, at), 0);
        let outer = line.get(outer_start..end)?;
        loop {
            start = outer.len() - outer[start..].trim_start().len();
            match KEYWORDS.iter().find(|word| outer[start..].starts_with(*word)) {
                Some(word) => start += word.len(),
                None => break,
            }
        }
        let (text, start) = (outer[start..].trim_end(), outer_start + start);
        let operators = comparison_operators(&code[start..start + text.len()]);
        Some(Self {
            text,
            is_negated: code[..outer_start].ends_with(b"!(") && code[end..].starts_with(b")"),
            operator: (operators.len() == 1).then(|| operators[0].clone()),
            at: at.checked_sub(start).filter(|&at| at < text.len())?,
        })
    }

    /// The argument of `unlikely(…)` or a similar hint, if the hint is the whole expression and its
    /// argument is a single operand.
    pub fn inside_hint(&self) -> Option<Self> {
        let (name, rest) = self.word();
        let inside = rest.trim_start().strip_prefix('(')?.strip_suffix(')')?.trim();
        let is_hint = self.is_at_start() && name.to_ascii_lowercase().ends_with("likely");
        let inner = Self::around(inside, 0).filter(|inner| is_hint && inner.text == inside)?;
        // All the code of a macro has the column of its name.
        let at = inner.operator.as_ref().map_or(0, |operator| operator.start);
        Some(Self { is_negated: self.is_negated, at, ..inner })
    }

    /// The left operand, operator and right operand of its comparison.
    pub fn comparison(&self) -> Option<[&'a str; 3]> {
        let (operator, text) = (self.operator.clone()?, self.text);
        Some([text[..operator.start].trim(), &text[operator.clone()], text[operator.end..].trim()])
    }

    pub fn is_at_operator(&self) -> bool {
        self.operator.as_ref().is_some_and(|operator| operator.start == self.at)
    }

    pub fn is_at_start(&self) -> bool {
        self.at == 0
    }

    /// The identifier at the column, if any, and what follows it.
    pub fn word(&self) -> (&'a str, &'a str) {
        let rest = self.text.get(self.at..).unwrap_or_default();
        rest.split_at(rest.find(|character| !is_identifier_char(character)).unwrap_or(rest.len()))
    }
}

pub fn is_identifier_char(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Blanks the contents of string and character literals, and cuts the line at any `//` comment.
fn without_literals(line: &str) -> Vec<u8> {
    let (mut code, mut at) = (line.as_bytes().to_vec(), 0);
    while at < code.len() {
        let inside = match code[at..] {
            [b'/', b'/', ..] => {
                code.truncate(at);
                break;
            }
            // Any other apostrophe starts a lifetime or is a digit separator.
            [b'\'', b'\\', _, b'\'', ..] => 2,
            [b'\'', _, b'\'', ..] => 1,
            [b'"', ref rest @ ..] => {
                let mut length = 0;
                while rest.get(length).is_some_and(|&byte| byte != b'"') {
                    length += if rest[length] == b'\\' { 2 } else { 1 };
                }
                length.min(rest.len())
            }
            _ => {
                at += 1;
                continue;
            }
        };
        code[at + 1..at + 1 + inside].fill(b'_');
        at += inside + 2;
    }
    code
}

/// Whether the byte at `at` belongs to a token that separates expressions.
fn is_separator(code: &[u8], at: usize) -> bool {
    let (before, after) = (code[..at].last().copied(), code.get(at + 1).copied());
    let beside = |byte| before == Some(byte) || after == Some(byte);
    match code[at] {
        b';' | b',' | b'?' | b'{' | b'}' => true,
        byte @ (b'&' | b'|') => beside(byte),
        b':' => !beside(b':'),
        b'/' => beside(b'*'),
        b'=' => after != Some(b'=') && !before.is_some_and(|byte| b"=!<>".contains(&byte)),
        _ => false,
    }
}

fn length_to_end(code: &[u8]) -> usize {
    let mut depth = 0;
    let is_end = |&at: &usize| {
        depth += i32::from(b"([".contains(&code[at])) - i32::from(b")]".contains(&code[at]));
        depth < 0 || depth == 0 && is_separator(code, at)
    };
    (0..code.len()).find(is_end).unwrap_or(code.len())
}

fn start_before(code: &[u8], at: usize) -> usize {
    let mut depth = 0;
    let is_start = |&at: &usize| {
        depth += i32::from(b")]".contains(&code[at])) - i32::from(b"([".contains(&code[at]));
        depth < 0 || depth == 0 && is_separator(code, at)
    };
    (0..at).rev().find(is_start).map_or(0, |separator| separator + 1)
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
            assert_eq!((found.text, found.comparison().is_some()), (text, true));
        }
    }

    #[test]
    fn any_column_of_any_line_is_safe() {
        let line = "if (é == 'é' && \"é\\é ))) <<= [ '\\' return  \"\\";
        for end in line.char_indices().map(|(at, _)| at).chain([line.len()]) {
            for found in (0..end + 2).filter_map(|at| Expression::around(&line[..end], at)) {
                assert!(found.text.contains(found.word().0));
                assert!(
                    found
                        .comparison()
                        .is_none_or(|[_, operator, _]| COMPARISONS.contains(&operator))
                );
            }
        }
    }
}
