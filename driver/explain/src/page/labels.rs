//! Short names for the list of functions, which still tell any two apart.

use super::differences::{differences, groups, words_of};
use crate::explained::Explained;
use crate::names::{Name, without_return_type};

pub struct Label {
    /// Such as `lexer::scan`.
    pub short: String,
    /// With all its scopes.
    pub path: String,
    /// Where it differs from the others of that short name.
    pub difference: String,
    /// What the page's address calls it.
    pub id: String,
}

pub fn labels(functions: &[Explained]) -> Vec<Label> {
    let label = |function: &Explained| {
        let name = Name::parse(&function.name);
        let (short, path) = (name.short(), name.path());
        Label { short, path, difference: String::new(), id: String::new() }
    };
    let mut labels: Vec<Label> = functions.iter().map(label).collect();
    for group in groups(labels.iter().map(|label| label.short.clone())) {
        let words: Vec<Vec<&str>> = group.iter().map(|&index| words(&functions[index])).collect();
        for (&index, difference) in group.iter().zip(differences(&words)) {
            labels[index].difference = difference;
        }
    }
    for group in groups(labels.iter().map(|label| (label.short.clone(), label.difference.clone())))
    {
        // Such as two instances of a Rust generic, whose symbols differ only in a hash.
        for (number, &index) in (1..).zip(&group).filter(|_| group.len() > 1) {
            let difference = &mut labels[index].difference;
            *difference = format!("{difference} #{number}").trim_start().to_owned();
        }
    }
    for group in groups(labels.iter().map(|label| label.path.clone())) {
        for &index in &group {
            labels[index].id =
                if group.len() == 1 { &labels[index].path } else { &functions[index].symbol }
                    .clone();
        }
    }
    for group in groups(labels.iter().map(|label| label.id.clone())) {
        (2..)
            .zip(&group[1..])
            .for_each(|(number, &index)| labels[index].id += &format!(";{number}"));
    }
    labels
}

/// A name's words and signs, and last its file, which tells local functions apart.
fn words(function: &Explained) -> Vec<&str> {
    let local_file = function.symbol.rsplit_once(';').map(|(file, _)| file);
    let file = function.place.as_ref().map(|place| &*place.file).or(local_file);
    let mut words = words_of(without_return_type(&function.name));
    words.extend(file.and_then(|file| file.rsplit('/').next()));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(symbol: &str, name: &str) -> Explained {
        Explained { symbol: symbol.to_owned(), name: name.to_owned(), ..Explained::default() }
    }

    #[test]
    fn namesakes_show_where_they_differ() {
        let functions = [
            function("_Z1", "n::lexer<n::json, std::string>::scan()"),
            function("_Z2", "n::lexer<n::json, char>::scan()"),
            function("_Z3", "n::lexer<n::json, char>::scan(int)"),
            function("_Z4", "n::lexer<int>::get()"),
            function("lib/a.c;step", "step"),
            function("b.c;step", "step"),
            function("_ZN1", "core::mem::drop"),
            function("_ZN2", "core::mem::drop"),
        ];
        let found = labels(&functions);
        let shown = found
            .iter()
            .map(|label| format!("{} [{}] {}", label.short, label.difference, label.id));
        assert_eq!(
            Vec::from_iter(shown),
            [
                "lexer::scan [string] _Z1",
                "lexer::scan [char, ()] _Z2",
                "lexer::scan [char, int] _Z3",
                "lexer::get [] n::lexer::get",
                "step [a.c] lib/a.c;step",
                "step [b.c] b.c;step",
                "mem::drop [#1] _ZN1",
                "mem::drop [#2] _ZN2",
            ]
        );
    }
}
