//! Short names for the page's function list, which are still unique.

use super::differences::{differences, groups, tokenize};
use crate::function_report::FunctionReport;
use crate::names::{Name, without_return_type};

pub struct Label {
    /// Such as `lexer::scan`.
    pub short: String,
    /// With all its scopes.
    pub path: String,
    /// What distinguishes it from other functions with the same short name.
    pub difference: String,
    /// Its name in the page's URL fragment.
    pub id: String,
}

pub fn labels(functions: &[FunctionReport]) -> Vec<Label> {
    let label = |function: &FunctionReport| {
        let name = Name::parse(&function.name);
        let (short, path) = (name.short(), name.path());
        Label { short, path, difference: String::new(), id: String::new() }
    };
    let mut labels: Vec<Label> = functions.iter().map(label).collect();
    for group in groups(labels.iter().map(|label| label.short.clone())) {
        let tokens: Vec<Vec<&str>> = group.iter().map(|&index| tokens(&functions[index])).collect();
        for (&index, difference) in group.iter().zip(differences(&tokens)) {
            labels[index].difference = difference;
        }
    }
    for group in groups(labels.iter().map(|label| (label.short.clone(), label.difference.clone())))
    {
        // Number what is still ambiguous, such as Rust instantiations that differ only in a hash.
        if group.len() > 1 {
            for (number, &index) in (1..).zip(&group) {
                let difference = &mut labels[index].difference;
                *difference = format!("{difference} #{number}").trim_start().to_owned();
            }
        }
    }
    for group in groups(labels.iter().map(|label| label.path.clone())) {
        for &index in &group {
            let id = if group.len() == 1 { &labels[index].path } else { &functions[index].symbol };
            labels[index].id = id.clone();
        }
    }
    for group in groups(labels.iter().map(|label| label.id.clone())) {
        for (number, &index) in (2..).zip(&group[1..]) {
            labels[index].id += &format!(";{number}");
        }
    }
    labels
}

/// The tokens of a function's name, followed by its file name, which distinguishes local functions.
fn tokens(function: &FunctionReport) -> Vec<&str> {
    let local_file = function.symbol.rsplit_once(';').map(|(file, _)| file);
    let file = function.place.as_ref().map(|place| &*place.file).or(local_file);
    let mut tokens = tokenize(without_return_type(&function.name));
    tokens.extend(file.and_then(|file| file.rsplit('/').next()));
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    fn function(symbol: &str, name: &str) -> FunctionReport {
        FunctionReport {
            symbol: symbol.to_owned(),
            name: name.to_owned(),
            ..FunctionReport::default()
        }
    }

    #[test]
    fn functions_of_the_same_name_show_where_they_differ() {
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
