//! Finds the parts that distinguish similar long names, such as the instantiations of a template.

use crate::source::is_identifier_char;
use std::collections::HashMap;
use std::ops::Range;

const ANONYMOUS: &str = "(anonymous namespace)";

/// Groups the indices of equal keys.
pub fn groups<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = K>) -> Vec<Vec<usize>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    keys.enumerate().for_each(|(index, key)| groups.entry(key).or_default().push(index));
    groups.into_values().collect()
}

/// Splits a name into identifiers, numbers and punctuation.
pub fn tokenize(mut name: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = name.chars().next() {
        let length = match is_identifier_char(first) {
            true => name.find(|character| !is_identifier_char(character)).unwrap_or(name.len()),
            false if name.starts_with(ANONYMOUS) => ANONYMOUS.len(),
            false if name.starts_with("::") || name.starts_with("&&") => 2,
            false => first.len_utf8(),
        };
        tokens.push(&name[..length]);
        name = name[length..].trim_start_matches(' ');
    }
    tokens
}

/// Returns a distinguishing text for each name. Names are split into groups at the first token
/// where they differ, recursively, and each split adds a phrase to the text.
pub fn differences(names: &[Vec<&str>]) -> Vec<String> {
    let mut phrases: Vec<Vec<String>> = vec![Vec::new(); names.len()];
    let mut pending = vec![(Vec::from_iter(0..names.len()), 0)];
    while let Some((alike, start)) = pending.pop() {
        let longest = alike.iter().map(|&index| names[index].len()).max().unwrap_or(0);
        let differs = |&at: &usize| {
            alike.iter().any(|&index| names[index].get(at) != names[alike[0]].get(at))
        };
        let Some(at) = (start..longest).find(differs) else { continue };
        let subgroups = groups(alike.iter().map(|&index| names[index].get(at)));
        // If one argument list ends here and another continues, show the latter's next argument.
        let one_ends =
            alike.iter().any(|&index| names[index].get(at).is_some_and(|token| nesting(token) < 0));
        let phrase = |index: usize, needs_scope| {
            let continues = one_ends && names[index].get(at) == Some(&",");
            phrase(&names[index], at + usize::from(continues), needs_scope)
        };
        let unscoped = subgroups.iter().map(|subgroup| phrase(alike[subgroup[0]], false));
        let needs_scope = groups(unscoped).len() < subgroups.len();
        for subgroup in subgroups {
            let subgroup: Vec<usize> =
                subgroup.into_iter().map(|position| alike[position]).collect();
            for &index in &subgroup {
                let phrase = phrase(index, needs_scope);
                // Of two phrases where one is a prefix of the other, keep only the longer.
                if !phrases[index].iter().any(|known| known.starts_with(&phrase)) {
                    phrases[index].retain(|known| !phrase.starts_with(known));
                    phrases[index].push(phrase);
                }
            }
            pending.push((subgroup, at + 1));
        }
    }
    phrases.into_iter().map(|phrases| phrases.join(", ")).collect()
}

fn nesting(token: &str) -> i32 {
    i32::from(token == "<" || token == "(") - i32::from(token == ">" || token == ")")
}

/// The template argument or parameter that holds the word at `at`, or that ends before it.
fn argument_around(tokens: &[&str], at: usize) -> Option<Range<usize>> {
    let mut depth = 0;
    let separator = (0..at).rfind(|&before| {
        depth += nesting(tokens[before]);
        depth > 0 || depth == 0 && tokens[before] == ","
    })?;
    let (start, mut depth) = (separator + 1, 0);
    let end = (start..tokens.len()).find(|&after| {
        depth += nesting(tokens[after]);
        depth < 0 || depth == 0 && tokens[after] == ","
    });
    Some(start..end.unwrap_or(tokens.len()))
}

/// The text of the argument at `at`, without its own template arguments. Scopes are omitted too,
/// except that `needs_scope` keeps the token at `at` if it is a scope.
fn phrase(tokens: &[&str], at: usize, needs_scope: bool) -> String {
    let Some(&token) = tokens.get(at) else { return String::new() };
    let is_in_list = argument_around(tokens, at).is_some();
    let opens_argument = nesting(token) > 0 && !is_in_list;
    let Some(argument) = argument_around(tokens, at + usize::from(opens_argument)) else {
        return token.to_owned();
    };
    if argument.is_empty() {
        return tokens.get(argument.start - 1..=argument.start).unwrap_or_default().concat();
    }
    let (mut kept, mut depth) = (Vec::new(), 0);
    for index in argument {
        match tokens[index] {
            "<" => depth += 1,
            ">" if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            "::" if !(needs_scope && index == at + 1) => _ = kept.pop(),
            token => kept.push(token),
        }
    }
    kept.into_iter().fold(String::new(), |text, token| {
        let is_apart = text.ends_with(is_identifier_char) && token.starts_with(is_identifier_char);
        text + if is_apart { " " } else { "" } + token
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_argument_that_differs_is_given_briefly() {
        let cases: [&[(&str, &str)]; 6] = [
            &[("f<a*, b>()", "a*"), ("f<a, b>()", "a"), ("f<(anonymous namespace)::c, b>()", "c")],
            &[("f(char const (&) [5])", "char const(&)[5]"), ("f(char const*)", "char const*")],
            &[("f<std::map<a, b>::node>()", "node"), ("f<n::json<int>&>()", "json&")],
            &[("f(a::T)", "a::T"), ("f(b::T)", "b::T")],
            &[("a::x::f()", "a"), ("b::x::f()", "b")],
            &[("f()", "()"), ("f(int)", "int"), ("f(int, long)", "int, long")],
        ];
        for case in cases {
            let names = Vec::from_iter(case.iter().map(|(name, _)| tokenize(name)));
            assert_eq!(differences(&names), Vec::from_iter(case.iter().map(|&(_, text)| text)));
        }
    }

    #[test]
    fn brackets_need_not_match() {
        let names =
            ["operator<(", "operator<)>,", "operator<,", "operator", "(", ","].map(tokenize);
        assert_eq!(differences(&names).len(), names.len());
    }
}
