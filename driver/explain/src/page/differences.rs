//! Finds what tells long names apart, such as those of a template's instances.

use super::expression::is_in_word;
use std::collections::HashMap;
use std::ops::Range;

const ANONYMOUS: &str = "(anonymous namespace)";

/// The indices of equal keys, together.
pub fn groups<K: Eq + std::hash::Hash>(keys: impl Iterator<Item = K>) -> Vec<Vec<usize>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    keys.enumerate().for_each(|(index, key)| groups.entry(key).or_default().push(index));
    groups.into_values().collect()
}

/// Identifiers, numbers and signs.
pub fn words_of(mut name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = name.chars().next() {
        let length = match is_in_word(first) {
            true => name.find(|letter| !is_in_word(letter)).unwrap_or(name.len()),
            false if name.starts_with(ANONYMOUS) => ANONYMOUS.len(),
            false if name.starts_with("::") || name.starts_with("&&") => 2,
            false => first.len_utf8(),
        };
        words.push(&name[..length]);
        name = name[length..].trim_start_matches(' ');
    }
    words
}

/// For each name, a phrase from every place where it parts from others that were like it so far.
pub fn differences(names: &[Vec<&str>]) -> Vec<String> {
    let mut phrases: Vec<Vec<String>> = vec![Vec::new(); names.len()];
    let mut pending = vec![(Vec::from_iter(0..names.len()), 0)];
    while let Some((alike, start)) = pending.pop() {
        let longest = alike.iter().map(|&index| names[index].len()).max().unwrap_or(0);
        let differs = |&at: &usize| {
            alike.iter().any(|&index| names[index].get(at) != names[alike[0]].get(at))
        };
        let Some(at) = (start..longest).find(differs) else { continue };
        let ways = groups(alike.iter().map(|&index| names[index].get(at)));
        // Where one list ends and another goes on, it is the next argument that tells.
        let one_ends =
            alike.iter().any(|&index| names[index].get(at).is_some_and(|word| nesting(word) < 0));
        let phrase = |index: usize, needs_scope| {
            let goes_on = one_ends && names[index].get(at) == Some(&",");
            phrase(&names[index], at + usize::from(goes_on), needs_scope)
        };
        let config = ways.iter().map(|way| phrase(alike[way[0]], false));
        let needs_scope = groups(config).len() < ways.len();
        for way in ways {
            let way: Vec<usize> = way.into_iter().map(|place| alike[place]).collect();
            for &index in &way {
                let phrase = phrase(index, needs_scope);
                // A longer look at the same argument says all that the shorter one did.
                if !phrases[index].iter().any(|known| known.starts_with(&phrase)) {
                    phrases[index].retain(|known| !phrase.starts_with(known));
                    phrases[index].push(phrase);
                }
            }
            pending.push((way, at + 1));
        }
    }
    phrases.into_iter().map(|phrases| phrases.join(", ")).collect()
}

fn nesting(word: &str) -> i32 {
    i32::from(word == "<" || word == "(") - i32::from(word == ">" || word == ")")
}

/// The template argument or parameter that holds the word at `at`, or that ends before it.
fn argument_around(words: &[&str], at: usize) -> Option<Range<usize>> {
    let mut depth = 0;
    let start = 1
        + (0..at).rfind(|&before| {
            depth += nesting(words[before]);
            depth > 0 || depth == 0 && words[before] == ","
        })?;
    let mut depth = 0;
    let end = (start..words.len()).find(|&after| {
        depth += nesting(words[after]);
        depth < 0 || depth == 0 && words[after] == ","
    });
    Some(start..end.unwrap_or(words.len()))
}

/// The argument at `at`, without template arguments of its own, and without scopes unless the word
/// at `at` is one that is needed.
fn phrase(words: &[&str], at: usize, needs_scope: bool) -> String {
    let Some(&word) = words.get(at) else { return String::new() };
    let is_in_list = argument_around(words, at).is_some();
    let opens_argument = nesting(word) > 0 && !is_in_list;
    let Some(argument) = argument_around(words, at + usize::from(opens_argument)) else {
        return word.to_owned();
    };
    if argument.is_empty() {
        return words.get(argument.start - 1..=argument.start).unwrap_or_default().concat();
    }
    let (mut kept, mut depth) = (Vec::new(), 0);
    for index in argument {
        match words[index] {
            "<" => depth += 1,
            ">" if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            "::" if !(needs_scope && index == at + 1) => _ = kept.pop(),
            word => kept.push(word),
        }
    }
    kept.into_iter().fold(String::new(), |text, word| {
        let is_apart = text.ends_with(is_in_word) && word.starts_with(is_in_word);
        text + if is_apart { " " } else { "" } + word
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
            let names = Vec::from_iter(case.iter().map(|(name, _)| words_of(name)));
            assert_eq!(differences(&names), Vec::from_iter(case.iter().map(|&(_, told)| told)));
        }
    }

    #[test]
    fn brackets_need_not_match() {
        let names =
            ["operator<(", "operator<)>,", "operator<,", "operator", "(", ","].map(words_of);
        assert_eq!(differences(&names).len(), names.len());
    }
}
