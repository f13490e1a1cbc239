//! Imports point one way between the files of each crate.

use petgraph::graph::DiGraph;
use pgokit_testkit::{Scratch, files_ending_in, repository};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use std::collections::BTreeMap;
use std::path::Path;

/// Names from the root of a crate, as in `wrap::call::Call`.
type Names = Vec<String>;

/// Each file of a crate by the path of its module, with all the paths that its code spells.
struct Crate(BTreeMap<Names, Vec<Names>>);

impl Crate {
    fn read(sources: &Path) -> Self {
        let mut files = BTreeMap::new();
        for file in files_ending_in(sources, ".rs") {
            let relative = file.strip_prefix(sources).unwrap().with_extension("");
            let mut module: Names =
                relative.iter().map(|name| name.display().to_string()).collect();
            module.pop_if(|name| ["lib", "main", "mod"].contains(&name.as_str()));
            let text = std::fs::read_to_string(&file).unwrap();
            files.insert(module, paths_in(text.parse().unwrap(), &[]));
        }
        Self(files)
    }

    /// The file that defines what `path` names in `module`, through any re-exports.
    fn home<'a>(&'a self, module: &[String], path: &[String]) -> Option<&'a Names> {
        let ups = path.iter().take_while(|name| *name == "super").count();
        let whole = match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [module, &path[1..]].concat(),
            "super" => [&module[..module.len().checked_sub(ups)?], &path[ups..]].concat(),
            _ if self.0.contains_key(&[module, &path[..1]].concat()) => [module, path].concat(),
            _ => return None,
        };
        let prefixes = (0..=whole.len()).rev();
        let (file, paths) =
            prefixes.filter_map(|end| self.0.get_key_value(&whole[..end])).next()?;
        let is_source = |other: &&Names| file != module && other.last() == whole.get(file.len());
        paths.iter().filter(is_source).find_map(|other| self.home(file, other)).or(Some(file))
    }

    fn cycles(&self) -> Vec<Vec<String>> {
        let mut imports = DiGraph::new();
        let nodes: BTreeMap<_, _> =
            self.0.keys().map(|module| (module, imports.add_node(module.join("::")))).collect();
        for (module, paths) in &self.0 {
            for home in paths.iter().filter_map(|path| self.home(module, path)) {
                imports.update_edge(nodes[module], nodes[home], ());
            }
        }
        let groups = petgraph::algo::tarjan_scc(&imports);
        let cycles = groups.into_iter().filter(|group| group.len() > 1);
        cycles.map(|group| group.iter().map(|&file| imports[file].clone()).collect()).collect()
    }
}

/// All paths of two names or more, outside `mod tests`. Within the braces of a `use`, each
/// continues `prefix`.
fn paths_in(code: TokenStream, prefix: &[String]) -> Vec<Names> {
    let (mut paths, mut path) = (Vec::new(), Names::new());
    let mut punctuation = String::from(",");
    for token in code {
        if let TokenTree::Punct(mark) = token {
            punctuation.push(mark.as_char());
            continue;
        }
        let before = std::mem::take(&mut punctuation);
        let (continues, prefix) = (before == "::", if before == "," { prefix } else { &[] });
        match token {
            TokenTree::Ident(name) if continues => path.push(name.to_string()),
            TokenTree::Ident(name) => {
                paths.push(std::mem::replace(&mut path, [prefix, &[name.to_string()]].concat()));
            }
            TokenTree::Group(group) if continues && group.delimiter() == Delimiter::Brace => {
                paths.extend(paths_in(group.stream(), &std::mem::take(&mut path)));
            }
            TokenTree::Group(group) if path != ["tests"] => {
                paths.extend(paths_in(group.stream(), &[]));
            }
            _ => {}
        }
    }
    paths.push(path);
    paths.retain(|path| path.len() > 1);
    paths
}

#[test]
fn no_crate_has_a_cycle_of_imports() {
    let manifests = pgokit_testkit::Cmd::new("cargo").dir(repository());
    let metadata = manifests.words("metadata --no-deps --format-version 1").run().json();
    let mut found = BTreeMap::new();
    for package in metadata["packages"].as_array().unwrap() {
        let sources = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src");
        found.insert(package["name"].to_string(), Crate::read(&sources).cycles());
    }
    found.retain(|_, cycles| !cycles.is_empty());
    assert!(found.is_empty(), "these files import each other: {found:#?}");
}

#[test]
fn a_cycle_is_found_through_braces_and_re_exports() {
    let dir = Scratch::new();
    dir.write("lib.rs", "mod a; mod b; pub use a::inner::Thing;");
    dir.write("a/mod.rs", "pub mod inner;");
    dir.write("a/inner.rs", "pub struct Thing; fn f() { super::super::b::g() }");
    dir.write("b.rs", "pub fn g() {} mod tests { use crate::Thing; }");
    assert!(Crate::read(dir.path()).cycles().is_empty());
    dir.write("b.rs", "use {std::fmt, crate::{Thing as Other}}; pub fn g() {}");
    assert_eq!(Crate::read(dir.path()).cycles().concat().len(), 2);
}
