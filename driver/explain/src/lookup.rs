//! Finds the functions that the user names.

use crate::names::{Name, plain_symbol};
use crate::subject::{Function, Subject};
use anyhow::{Result, bail};

const SUGGESTIONS: usize = 3;

/// Returns the indices of the functions that match `wanted`. The name may be mangled or demangled,
/// and may omit scopes, template arguments and parameters.
pub fn named(subject: &Subject, wanted: &str) -> Result<Vec<usize>> {
    let paths: Vec<String> =
        subject.functions.iter().map(|function| Name::parse(&function.name).path()).collect();
    let is_whole_name = |function: &Function, path: &str| {
        let symbols = [&function.symbol[..], plain_symbol(&function.symbol)];
        symbols.contains(&wanted.as_bytes())
            || [&function.name, without_parameters(function), path].contains(&wanted)
    };
    let is_end_of_name = |function: &Function, path: &str| {
        let mut scopes = [without_parameters(function), path].into_iter();
        scopes.any(|name| name.strip_suffix(wanted).is_some_and(|scopes| scopes.ends_with("::")))
    };
    for test in [&is_whole_name as &dyn Fn(&Function, &str) -> bool, &is_end_of_name] {
        let matches = |&index: &usize| test(&subject.functions[index], &paths[index]);
        let found: Vec<usize> = (0..paths.len()).filter(matches).collect();
        if !found.is_empty() {
            return Ok(found);
        }
    }
    let (path, nearest) = (subject.path.display(), nearest(wanted, &paths).join(", "));
    bail!("{path} has no function `{wanted}`; the nearest are: {nearest}")
}

fn without_parameters(function: &Function) -> &str {
    function.name.split('(').next().unwrap_or_default()
}

fn nearest<'a>(wanted: &str, paths: &'a [String]) -> Vec<&'a str> {
    let similarity = |path: &str| {
        let ends = path.match_indices("::").map(|(at, _)| &path[at + 2..]).chain([path]);
        ends.map(|end| strsim::jaro_winkler(wanted, end)).fold(0.0, f64::max)
    };
    let mut names: Vec<(f64, &str)> =
        paths.iter().map(|path| (similarity(path), &**path)).collect();
    names.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    names.dedup();
    names.into_iter().take(SUGGESTIONS).map(|(_, name)| name).collect()
}
