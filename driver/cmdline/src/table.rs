//! Splits a command line by a table of options.
//!
//! The longest name that matches wins, as in LLVM's `OptTable.cpp`, so the order of the rows does
//! not matter. Words are matched as bytes, since a value need not be UTF-8.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

/// Where an option's value is.
#[derive(Clone, Copy, Debug)]
pub enum Syntax {
    /// `-c`
    Flag,
    /// `-flto` or `-flto=thin`
    Equals,
    /// `-O` or `-O2`
    Joined,
    /// `-target x`
    Separate,
    /// `-o x` or `-ox`
    JoinedOrSeparate,
    /// `--output x` or `--output=x`
    EqualsOrSeparate,
}

/// What an option means, its syntax, and its names.
pub type Row<Meaning> = (Meaning, Syntax, &'static [&'static str]);

pub enum Argument<'a, Meaning> {
    Known { meaning: Meaning, name: &'static str, value: &'a OsStr },
    Unknown,
    Input(&'a OsStr),
}

/// The first argument in `words`, and the words that it consists of.
fn first<'a, Meaning: Copy>(
    table: &[Row<Meaning>],
    words: &'a [OsString],
) -> Option<(Argument<'a, Meaning>, &'a [OsString])> {
    let word = words.first()?.as_bytes();
    let matches = table.iter().flat_map(|&(meaning, syntax, names)| {
        names.iter().filter_map(move |&name| {
            let (value, length) = match (syntax, word.strip_prefix(name.as_bytes())?) {
                (Syntax::Separate | Syntax::JoinedOrSeparate | Syntax::EqualsOrSeparate, []) => {
                    (words.get(1).map_or(&[][..], |next| next.as_bytes()), words.len().min(2))
                }
                (Syntax::Equals | Syntax::EqualsOrSeparate, [b'=', value @ ..])
                | (Syntax::Joined | Syntax::JoinedOrSeparate, value)
                | (Syntax::Flag | Syntax::Equals, value @ []) => (value, 1),
                _ => return None,
            };
            Some((meaning, name, OsStr::from_bytes(value), length))
        })
    });
    Some(match (matches.max_by_key(|(_, name, ..)| name.len()), word) {
        (Some((meaning, name, value, length)), _) => {
            (Argument::Known { meaning, name, value }, &words[..length])
        }
        (None, [b'-', _, ..]) => (Argument::Unknown, &words[..1]),
        (None, _) => (Argument::Input(&words[0]), &words[..1]),
    })
}

/// Each argument with the words that it consists of. All words after `--` are inputs.
pub fn split<'a, Meaning: Copy>(
    table: &[Row<Meaning>],
    mut words: &'a [OsString],
) -> Vec<(Argument<'a, Meaning>, &'a [OsString])> {
    let mut arguments = Vec::new();
    while let Some((argument, own)) = first(table, words) {
        words = &words[own.len()..];
        if own[0] == "--" {
            let inputs = std::mem::take(&mut words).chunks(1);
            arguments.extend(inputs.map(|word| (Argument::Input(&word[0]), word)));
        } else {
            arguments.push((argument, own));
        }
    }
    arguments
}

pub fn starts_with_any(word: &OsStr, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| word.as_bytes().starts_with(prefix.as_bytes()))
}
