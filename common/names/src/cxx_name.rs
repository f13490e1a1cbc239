//! A C++ function's name, without what its ABI and its standard library add.
//!
//! The same declaration has other symbols on other targets. Microsoft's mangling is unlike Itanium's,
//! `size_t` and `int64_t` are other types, and each library has its own inline namespace and ABI
//! tags. So a symbol is demangled, and its text is reduced to a list of words in one spelling.

use foldhash::HashMap;
use msvc_demangler::DemangleFlags;

/// Words that only some ABIs or libraries have.
const NOISE: &[&str] = &[
    "__1",
    "__2",
    "__ndk1",
    "__cxx11",
    "_V2",
    "class",
    "struct",
    "union",
    "enum",
    "void",
    "__cdecl",
    "__thiscall",
    "__stdcall",
    "__fastcall",
    "__vectorcall",
    "__ptr64",
    "public",
    "protected",
    "private",
    "static",
    "virtual",
];

/// Spellings that are replaced before the text is split into words.
const SPELLINGS: &[(&str, &str)] = &[
    ("(anonymous namespace)", "anonymous"),
    ("`anonymous namespace'", "anonymous"),
    ("long long", "long"),
    ("__int64", "long"),
    ("int64_t", "long"),
    ("ulong", "unsigned long"),
];

/// The operators that contain brackets, with each before those that it starts with.
const BRACKET_OPERATORS: &[&str] =
    &["()", "[]", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"];

#[derive(Debug)]
pub struct CxxName {
    /// The namespaces, the classes and the function, without template arguments or parameters.
    pub path: Vec<String>,
    /// The number of parameters.
    pub arity: usize,
    words: Vec<String>,
}

/// How alike two names of one path are. It is at its greatest for the same words.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Likeness {
    /// With `int` and `long` taken as one type, which is all that another data model changes.
    loose: f64,
    strict: f64,
}

impl Likeness {
    pub fn is_same_declaration(self) -> bool {
        self.loose == 1.0
    }
}

fn demangled(symbol: &[u8]) -> Option<String> {
    if symbol.starts_with(b"?") {
        let flags = DemangleFlags::NO_FUNCTION_RETURNS | DemangleFlags::NO_ACCESS_SPECIFIERS;
        let symbol = without_deduced_types(str::from_utf8(symbol).ok()?);
        return msvc_demangler::demangle(&symbol, flags).ok();
    }
    let options = cpp_demangle::DemangleOptions::new().no_return_type();
    cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

/// The demangler does not know the placeholder for a deduced return type, which every lambda has. It
/// becomes a class of the same name, so that later back references keep their numbers.
fn without_deduced_types(symbol: &str) -> String {
    let symbol = symbol.replace("?A_P", "X").replace("?A_T", "X");
    let mut parts = symbol.split("?A?");
    let mut whole = String::from(parts.next().unwrap_or_default());
    for part in parts {
        let is_placeholder = part.starts_with(|first: char| first == '<' || first.is_ascii_digit());
        whole.extend([if is_placeholder { "?AV" } else { "?A?" }, part]);
    }
    whole
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || "_$~".contains(character)
}

/// Splits off the text's first word, bracket or other sign. The word is empty if it is to be skipped.
fn first_word(text: &str) -> (&str, &str) {
    let after = |end: char| text.split_once(end).map_or("", |(_, rest)| rest);
    if text.starts_with("[abi:") {
        return ("", after(']'));
    }
    // Compilers number lambdas in different ways, and `operator()` has the parameters again.
    if text.starts_with("{lambda(") {
        let mut depth = 0;
        let end = text.find(|it| {
            depth += i32::from(it == '{') - i32::from(it == '}');
            depth == 0
        });
        return ("lambda", end.map_or("", |end| &text[end + 1..]));
    }
    if text.starts_with("<lambda_") {
        return ("lambda", after('>'));
    }
    // Microsoft's number for a scope within a function.
    if text.strip_prefix('`').is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit())) {
        return ("", after('\''));
    }
    let length = text.find(|it| !is_word_character(it)).unwrap_or(text.len());
    let (word, rest) = text.split_at(length.max(text.chars().next().map_or(0, char::len_utf8)));
    match word {
        "operator" => {
            let sign = BRACKET_OPERATORS.iter().find(|sign| rest.starts_with(**sign));
            text.split_at(word.len() + sign.map_or(0, |sign| sign.len()))
        }
        "true" => ("1", rest),
        "false" => ("0", rest),
        " " | ":" | "`" | "'" => ("", rest),
        _ if word.starts_with("$_") => ("lambda", rest),
        _ if word.starts_with(|it: char| it.is_ascii_digit()) => {
            (word.trim_end_matches(['u', 'l']), rest)
        }
        _ if NOISE.contains(&word) => ("", rest),
        _ => (word, rest),
    }
}

impl CxxName {
    pub fn of(symbol: &[u8]) -> Option<Self> {
        let text =
            SPELLINGS.iter().fold(demangled(symbol)?, |text, (from, to)| text.replace(from, to));
        let mut name = Self { path: Vec::new(), arity: 0, words: Vec::new() };
        let (mut rest, mut brackets) = (&text[..], Vec::new());
        while !rest.is_empty() {
            let word;
            (word, rest) = first_word(rest);
            match (word, &brackets[..]) {
                ("", _) => continue,
                // A function that encloses a lambda has parameters too. The last ones count.
                ("(", []) => name.arity = 0,
                (",", ["("]) => name.arity += 1,
                (")", ["("]) if name.words.last().is_some_and(|last| last != "(") => {
                    name.arity += 1
                }
                ("<" | "const" | "volatile" | "&", []) => {}
                (_, []) => name.path.push(word.to_owned()),
                _ => {}
            }
            match word {
                "(" | "<" | "[" | "{" => brackets.push(word),
                ")" | ">" | "]" | "}" => drop(brackets.pop()),
                _ => {}
            }
            name.words.push(word.to_owned());
        }
        Some(name)
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        let loose = |word| if word == "long" { "int" } else { word };
        Likeness { loose: self.overlap(other, loose), strict: self.overlap(other, |word| word) }
    }

    /// The share of their pairs of neighbouring words that two names have in common.
    fn overlap<'a>(&'a self, other: &'a Self, spell: impl Fn(&'a str) -> &'a str) -> f64 {
        let mut counts: HashMap<[&str; 2], [usize; 2]> = HashMap::default();
        for (side, name) in [self, other].into_iter().enumerate() {
            for pair in name.words.windows(2) {
                counts.entry([spell(&pair[0]), spell(&pair[1])]).or_default()[side] += 1;
            }
        }
        let common: usize = counts.values().map(|&[own, other]| own.min(other)).sum();
        2.0 * common as f64 / counts.values().flatten().sum::<usize>().max(1) as f64
    }
}
