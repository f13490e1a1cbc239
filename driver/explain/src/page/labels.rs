//! Short names for the page's function list, which are still unique.

use super::differences::{differences, groups, tokenize};
use crate::copies;
use crate::demangle::demangle;
use crate::function_report::FunctionReport;
use crate::names::{Name, plain_symbol, without_return_type};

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
    let names = Vec::from_iter(functions.iter().map(name_of_original));
    let label = |name: &String| {
        let name = Name::parse(name);
        let (short, path) = (name.short(), name.path());
        Label { short, path, difference: String::new(), id: String::new() }
    };
    let mut labels: Vec<Label> = names.iter().map(label).collect();
    let places = Vec::from_iter(functions.iter().map(place_tokens));
    let is_copy = |index: usize| functions[index].copy.is_some();
    let kind = |index: usize| functions[index].copy.as_ref().map(|copy| copy.kind.label());
    for group in groups((0..).zip(&labels).map(|(index, label)| (label.short.clone(), kind(index))))
    {
        let tokens = |&index: &usize| {
            let mut tokens = tokenize(without_return_type(&names[index]));
            tokens.extend(places[index].iter().map(String::as_str));
            tokens
        };
        for (&index, difference) in
            group.iter().zip(differences(&Vec::from_iter(group.iter().map(tokens))))
        {
            let parts = kind(index).into_iter().chain([&*difference]).filter(|it| !it.is_empty());
            labels[index].difference = Vec::from_iter(parts).join(", ");
        }
    }
    for group in groups(labels.iter().map(|label| (label.short.clone(), label.difference.clone())))
    {
        // Number what is still ambiguous, such as Rust instances without debug information.
        if group.len() > 1 {
            for (number, &index) in (1..).zip(&group) {
                let difference = &mut labels[index].difference;
                *difference = format!("{difference} #{number}").trim_start().to_owned();
            }
        }
    }
    for group in
        groups((0..).zip(&labels).map(|(index, label)| (label.path.clone(), is_copy(index))))
    {
        for &index in &group {
            let id = if group.len() == 1 && !is_copy(index) {
                &labels[index].path
            } else {
                &functions[index].symbol
            };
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

/// A copy is listed under the name of the function that it was made from.
fn name_of_original(function: &FunctionReport) -> String {
    match copies::original(plain_symbol(function.symbol.as_bytes())) {
        Some((symbol, _)) => demangle(symbol),
        None => function.name.clone(),
    }
}

/// What follows the tokens of a name: the file tells local functions apart, and the line closures.
/// The destructor that `delete` calls differs from the ordinary one only in its symbol.
fn place_tokens(function: &FunctionReport) -> Vec<String> {
    let local_file = function.symbol.rsplit_once(';').map(|(file, _)| file);
    let file = function.place.as_ref().map(|place| &*place.file).or(local_file);
    let file = file.and_then(|file| file.rsplit('/').next()).map(str::to_owned);
    file.into_iter()
        .chain(function.place.as_ref().map(|place| format!("line {}", place.line)))
        .chain(function.symbol.ends_with("D0Ev").then(|| "deleting".to_owned()))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::copies::CopyKind;
    use crate::function_report::CopyOf;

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
            function("_ZN1aD2Ev", "a::~a()"),
            function("_ZN1aD0Ev", "a::~a()"),
            function("_Z1fi", "f(int)"),
            FunctionReport {
                copy: Some(CopyOf { kind: CopyKind::SlowPath, original: None }),
                ..function("_Z1fi.whole", "f(int) [clone .whole]")
            },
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
                "a::~a [] _ZN1aD2Ev",
                "a::~a [deleting] _ZN1aD0Ev",
                "f [] f",
                "f [slow path] _Z1fi.whole",
            ]
        );
    }
}
