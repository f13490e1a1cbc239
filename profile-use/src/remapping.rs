//! Finds records under the names that C++ functions had before a namespace or a type was renamed,
//! as told by clang's `-fprofile-remapping-file`.

use pgokit_llvm::{Equivalences, Fragment};
use pgokit_names::symbols;
use pgokit_profdata::IndexedProfile;
use std::collections::HashMap;
use std::path::Path;

/// Maps each name in `wanted` to the equivalent name in the profile, if there is one.
pub fn old_names(
    file: &Path,
    profile: &IndexedProfile,
    wanted: impl Iterator<Item = Vec<u8>>,
) -> Result<HashMap<Vec<u8>, Vec<u8>>, String> {
    let mut equivalences = read(file)?;
    let mut key_of = |name: &[u8]| {
        let (path, symbol) = symbols::split(name);
        let symbol = symbol.starts_with(b"_Z").then(|| &*symbol.to_vec().leak())?;
        Some((path.map(<[u8]>::to_vec), equivalences.class_of(symbol)?))
    };
    let mut known = HashMap::new();
    for name in profile.names() {
        let (name, _) = name.map_err(|error| error.to_string())?;
        known.extend(key_of(name).map(|key| (key, name)));
    }
    Ok(wanted
        .filter_map(|name| Some((name.clone(), known.get(&key_of(&name)?)?.to_vec())))
        .collect())
}

/// Each line is a kind of fragment and two mangled fragments, or a comment after `#`.
fn read(file: &Path) -> Result<Equivalences, String> {
    let shown = file.display();
    let text = std::fs::read_to_string(file).map_err(|error| format!("{shown}: {error}"))?;
    let mut equivalences = Equivalences::default();
    for (number, line) in (1..).zip(text.leak().trim_start_matches('\u{feff}').lines()) {
        let (kind, first, second) = match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => continue,
            [comment, ..] if comment.starts_with('#') => continue,
            ["name", first, second] => (Fragment::Name, first, second),
            ["type", first, second] => (Fragment::Type, first, second),
            ["encoding", first, second] => (Fragment::Encoding, first, second),
            _ => {
                return Err(format!(
                    "{shown}:{number}: expected `name`, `type` or `encoding`, then two mangled fragments"
                ));
            }
        };
        if !equivalences.add(kind, first.as_bytes(), second.as_bytes()) {
            return Err(format!(
                "{shown}:{number}: check that both fragments are mangled ones of that kind, and move \
                 the line before any that uses both"
            ));
        }
    }
    Ok(equivalences)
}
