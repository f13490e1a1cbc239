//! Reads a command line of GNU ld, gold, lld or mold.

use pgokit_system::process::joined;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A linker option that takes a value.
#[derive(Clone, Copy)]
enum ValueOption {
    Output,
    Library,
    LibraryFolder,
    Sysroot,
    Script,
    Wrap,
    Defsym,
    Map,
    DependencyFile,
    /// Its value may name an object that is not linked.
    Ignored,
}

/// Long options take one dash or two, and their value after `=` or as the next word. The value of
/// an option that is missing here is taken for an input, which does no harm: see [`Input`].
const LONG: &[(&str, ValueOption)] = &[
    ("Map", ValueOption::Map),
    ("Tbss", ValueOption::Ignored),
    ("Tdata", ValueOption::Ignored),
    ("Tldata-segment", ValueOption::Ignored),
    ("Trodata-segment", ValueOption::Ignored),
    ("Ttext", ValueOption::Ignored),
    ("Ttext-segment", ValueOption::Ignored),
    ("dT", ValueOption::Script),
    ("default-script", ValueOption::Script),
    ("defsym", ValueOption::Defsym),
    ("dependency-file", ValueOption::DependencyFile),
    ("exclude-libs", ValueOption::Ignored),
    ("just-symbols", ValueOption::Ignored),
    ("library", ValueOption::Library),
    ("library-path", ValueOption::LibraryFolder),
    ("output", ValueOption::Output),
    ("script", ValueOption::Script),
    ("sysroot", ValueOption::Sysroot),
    ("wrap", ValueOption::Wrap),
];

/// Short options take their value in the same argument, or in the next.
const SHORT: &[(u8, ValueOption)] = &[
    (b'L', ValueOption::LibraryFolder),
    (b'R', ValueOption::Ignored),
    (b'T', ValueOption::Script),
    (b'l', ValueOption::Library),
    (b'o', ValueOption::Output),
];

/// Which exported symbols of a shared library are bound to its own definitions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Symbolic {
    #[default]
    None,
    Functions,
    All,
}

/// A file that the link may read. Only the first link's output tells whether it did.
#[derive(Debug, PartialEq, Eq)]
pub struct Input {
    /// The arguments that name it.
    pub words: Range<usize>,
    pub path: PathBuf,
}

#[derive(Debug, Default)]
pub struct LinkerCall {
    /// With response files expanded.
    pub arguments: Vec<OsString>,
    /// Whether `arguments` differ from those that the build gave.
    pub is_edited: bool,
    /// The functions with fast paths that our allocator defines, if it was added.
    pub allocator_symbols: Vec<Vec<u8>>,
    pub output: PathBuf,
    pub inputs: Vec<Input>,
    pub scripts: Vec<PathBuf>,
    pub wrapped: Vec<Vec<u8>>,
    /// The values of `--defsym`, each of which is a statement of a linker script.
    pub assignments: Vec<Vec<u8>>,
    pub is_shared: bool,
    pub symbolic: Symbolic,
    pub map: Option<PathBuf>,
    pub dependency_file: Option<PathBuf>,
}

/// An `-l` option. It is resolved last, since a later `-L` applies to it too.
struct Library<'a> {
    words: Range<usize>,
    name: &'a OsStr,
    only_static: bool,
}

impl LinkerCall {
    pub fn parse(arguments: &[OsString]) -> Self {
        let arguments = pgokit_system::response::expand_for_gnu(arguments);
        let mut call = Self { output: "a.out".into(), ..Self::default() };
        let (mut libraries, mut folders, mut sysroot) = (Vec::new(), Vec::new(), OsStr::new(""));
        let (mut only_static, mut pushed) = (false, Vec::new());
        let mut next = 0;
        while let Some(word) = arguments.get(next) {
            let first = next;
            next += 1;
            if let Some((option, joined_value)) = valued_option(word.as_bytes()) {
                let value = joined_value.map(OsStr::from_bytes).unwrap_or_else(|| {
                    next += 1;
                    arguments.get(first + 1).map_or(OsStr::new(""), OsString::as_os_str)
                });
                match option {
                    ValueOption::Output => call.output = value.into(),
                    ValueOption::Library => {
                        libraries.push(Library { words: first..next, name: value, only_static })
                    }
                    ValueOption::LibraryFolder => folders.push(value),
                    ValueOption::Sysroot => sysroot = value,
                    ValueOption::Script => call.scripts.push(value.into()),
                    ValueOption::Wrap => call.wrapped.push(value.as_bytes().to_vec()),
                    ValueOption::Defsym => call.assignments.push(value.as_bytes().to_vec()),
                    ValueOption::Map => call.map = Some(value.into()),
                    ValueOption::DependencyFile => call.dependency_file = Some(value.into()),
                    ValueOption::Ignored => {}
                }
                continue;
            }
            match without_dashes(word.as_bytes()) {
                None => call.inputs.push(Input { words: first..next, path: word.into() }),
                Some(b"shared" | b"Bshareable") => call.is_shared = true,
                Some(b"Bsymbolic") => call.symbolic = Symbolic::All,
                Some(b"Bsymbolic-functions") => call.symbolic = Symbolic::Functions,
                Some(b"Bno-symbolic") => call.symbolic = Symbolic::None,
                Some(b"Bstatic" | b"static" | b"dn" | b"non_shared") => only_static = true,
                Some(b"Bdynamic" | b"dy" | b"call_shared") => only_static = false,
                Some(b"push-state") => pushed.push(only_static),
                Some(b"pop-state") => only_static = pushed.pop().unwrap_or(only_static),
                Some(_) => {}
            }
        }
        let folders = Vec::from_iter(folders.into_iter().map(|it| under_sysroot(it, sysroot)));
        call.inputs.extend(libraries.into_iter().filter_map(|library| library.find(&folders)));
        call.inputs.sort_by_key(|input| input.words.start);
        for script in call.scripts.iter_mut().filter(|script| !script.exists()) {
            let found = folders.iter().map(|folder| folder.join(&script)).find(|it| it.exists());
            *script = found.unwrap_or_else(|| script.clone());
        }
        Self { arguments, ..call }
    }
}

fn without_dashes(word: &[u8]) -> Option<&[u8]> {
    word.strip_prefix(b"--").or(word.strip_prefix(b"-"))
}

/// Recognizes an option that takes a value. The value is `None` if it is in the next argument.
fn valued_option(word: &[u8]) -> Option<(ValueOption, Option<&[u8]>)> {
    let mut parts = without_dashes(word)?.splitn(2, |&byte| byte == b'=');
    let name = parts.next()?;
    if let Some(&(_, option)) = LONG.iter().find(|(long, _)| long.as_bytes() == name) {
        return Some((option, parts.next()));
    }
    let [b'-', letter, value @ ..] = word else { return None };
    let &(_, option) = SHORT.iter().find(|(short, _)| short == letter)?;
    Some((option, (!value.is_empty()).then_some(value)))
}

fn under_sysroot(folder: &OsStr, sysroot: &OsStr) -> PathBuf {
    let bytes = folder.as_bytes();
    match bytes.strip_prefix(b"=").or(bytes.strip_prefix(b"$SYSROOT")) {
        Some(rest) => OsStr::from_bytes(&[sysroot.as_bytes(), rest].concat()).into(),
        None => folder.into(),
    }
}

impl Library<'_> {
    fn find(self, folders: &[PathBuf]) -> Option<Input> {
        let file = |extension: &str| {
            let mut name = joined("lib", self.name);
            name.push(extension);
            name
        };
        let names = match self.name.as_bytes().strip_prefix(b":") {
            Some(exact) => vec![OsStr::from_bytes(exact).to_owned()],
            None if self.only_static => vec![file(".a")],
            None => vec![file(".so"), file(".a")],
        };
        let mut paths = folders.iter().flat_map(|folder| names.iter().map(|it| folder.join(it)));
        Some(Input { path: paths.find(|path| Path::is_file(path))?, words: self.words })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> LinkerCall {
        LinkerCall::parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn each_spelling_of_a_value_is_read() {
        let call = parse("--wrap a -wrap=b --defsym=c=d -Tone.ld -Ttext 0x10 -T two.ld -o out x.o");
        assert_eq!(call.wrapped, [b"a", b"b"]);
        assert_eq!(call.assignments, [b"c=d"]);
        assert_eq!(call.scripts, ["one.ld", "two.ld"].map(PathBuf::from));
        assert_eq!(call.output, Path::new("out"));
        assert_eq!(call.inputs, [Input { words: 11..12, path: "x.o".into() }]);
    }

    #[test]
    fn libraries_are_searched_as_a_linker_does() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["libx.a", "libx.so", "y.lib"] {
            std::fs::write(dir.path().join(name), "").unwrap();
        }
        let call = parse(&format!(
            "-lx --push-state -Bstatic -l x --pop-state --library=x -l:y.lib -lz --sysroot={} -L=/",
            dir.path().display()
        ));
        let found = call.inputs.iter().map(|it| (it.words.clone(), it.path.file_name().unwrap()));
        let expected = [(0..1, "libx.so"), (3..5, "libx.a"), (6..7, "libx.so"), (7..8, "y.lib")];
        assert_eq!(Vec::from_iter(found), expected.map(|(words, name)| (words, OsStr::new(name))));
    }
}
