//! Shortens demangled function names by removing template arguments, parameters and return types.

/// The operators whose spelling contains a bracket, longest first.
const BRACKET_OPERATORS: [&str; 13] =
    ["<<=", ">>=", "<=>", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">"];
/// What may follow a type or a function's parameters.
const QUALIFIERS: [&str; 6] = ["const", "volatile", "&&", "&", "*", "["];
/// The recursion limit for Rust types in a qualified path such as `<T as Trait>`. Types that are
/// nested more deeply are left unshortened.
const MAX_TYPE_DEPTH: usize = 8;

/// Removes the `file;` prefix of a local function's profile name, and ThinLTO's `.llvm.` suffix.
pub fn plain_symbol(symbol: &[u8]) -> &[u8] {
    let symbol = symbol.rsplit(|&byte| byte == b';').next().unwrap_or(symbol);
    pgokit_objfile::names::unpromoted(symbol)
}

/// The scopes of a demangled C++ or Rust name, followed by the function's own name.
pub struct Name(Vec<String>);

impl Name {
    pub fn parse(full: &str) -> Self {
        let is_plain = !full.contains("::") && !full.contains('(');
        let parts = if is_plain { Vec::new() } else { parts(full, 0).0 };
        Self(if parts.is_empty() { vec![full.to_owned()] } else { parts })
    }

    /// Such as `nlohmann::detail::lexer::scan`.
    pub fn path(&self) -> String {
        self.0.join("::")
    }

    /// Such as `lexer::scan`. A lambda keeps the function that it is in.
    pub fn short(&self) -> String {
        let unnamed = self.0.iter().position(|part| part.starts_with('{'));
        let start = unnamed.unwrap_or(self.0.len() - 1).saturating_sub(1);
        self.0[start..].join("::")
    }
}

pub fn without_return_type(full: &str) -> &str {
    &full[parts(full, 0).1..]
}

/// Splits a name at `::`. Also returns the offset where the name starts, after any return type.
fn parts(mut rest: &str, depth: usize) -> (Vec<String>, usize) {
    let (mut parts, mut part, mut start) = (Vec::new(), String::new(), 0);
    let whole_length = rest.len();
    while let Some(next) = rest.chars().next() {
        let length = match next {
            'o' if part.is_empty() && operator_length(rest) > 0 => {
                part.push_str(&rest[..operator_length(rest)]);
                operator_length(rest)
            }
            ':' if rest.starts_with("::") => {
                parts.push(std::mem::take(&mut part));
                2
            }
            '<' | '(' | '[' | '{' => {
                let group = &rest[..group_length(rest)];
                let opens_path = rest.len() == whole_length || group.starts_with("<impl ");
                match next {
                    '<' if opens_path => parts.extend(implementing_type(group, depth)),
                    '{' => part.push_str(&without_parameters(group)),
                    _ => {}
                }
                group.len()
            }
            ' ' => {
                let word = &rest[1..];
                match QUALIFIERS.iter().find(|qualifier| is_word_at(word, qualifier)) {
                    Some(&"[") => 1,
                    Some(qualifier) => 1 + qualifier.len(),
                    // This is the type of a conversion operator, or an operator's template
                    // arguments.
                    None if part.starts_with("operator") => {
                        part.extend((!word.starts_with('<')).then_some(' '));
                        1
                    }
                    // All before it was the return type.
                    None => {
                        (parts, part) = Default::default();
                        start = whole_length - word.len();
                        1
                    }
                }
            }
            _ => {
                part.push(next);
                next.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    parts.push(part);
    parts.retain(|part| !part.is_empty());
    (parts, start)
}

fn is_word_at(text: &str, word: &str) -> bool {
    let is_name = |character: char| character.is_alphanumeric() || character == '_';
    text.strip_prefix(word)
        .is_some_and(|rest| !word.ends_with(is_name) || !rest.starts_with(is_name))
}

/// The length of the operator name that `text` starts with, if its symbol could be mistaken for a
/// bracket. Otherwise zero.
fn operator_length(text: &str) -> usize {
    let Some(rest) = text.strip_prefix("operator") else { return 0 };
    let mut symbols = BRACKET_OPERATORS.iter().chain(&[" new[]", " delete[]"]);
    symbols.find(|&it| rest.starts_with(it)).map_or(0, |it| "operator".len() + it.len())
}

/// The length of the bracketed group that `text` starts with, including the closing bracket.
fn group_length(text: &str) -> usize {
    let (bytes, mut open, mut at) = (text.as_bytes(), Vec::new(), 0);
    while at < bytes.len() {
        match bytes[at] {
            b'o' => at += operator_length(&text[at..]).saturating_sub(1),
            b'-' if bytes.get(at + 1) == Some(&b'>') => at += 1,
            bracket @ (b'<' | b'(' | b'[' | b'{') => open.push(bracket),
            b'>' if open.last() == Some(&b'<') => _ = open.pop(),
            // A `<` that is still open by now was a comparison.
            b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
            _ => {}
        }
        at += 1;
        if open.is_empty() {
            break;
        }
    }
    at
}

/// The path of the type in Rust's `<Type as Trait>` or `<impl Trait for Type>`.
fn implementing_type(group: &str, depth: usize) -> Vec<String> {
    let inner = group[1..].strip_suffix('>').unwrap_or(&group[1..]);
    let inner = match inner.strip_prefix("impl ") {
        Some(rest) => rest.rsplit(" for ").next(),
        None => inner.split(" as ").next(),
    };
    let inner = inner.unwrap_or_default();
    let found = if depth < MAX_TYPE_DEPTH { parts(inner, depth + 1).0 } else { Vec::new() };
    if found.is_empty() { vec![inner.to_owned()] } else { found }
}

/// `{lambda(int)#1}` becomes `{lambda#1}`.
fn without_parameters(group: &str) -> String {
    match group.find('(') {
        Some(start) => [&group[..start], &group[start + group_length(&group[start..])..]].concat(),
        None => group.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_scopes_and_the_name_are_left() {
        for (full, path) in [
            ("main", "main"),
            ("a b<c", "a b<c"),
            ("n::lexer<n::json<int, char>, a<b> >::scan()", "n::lexer::scan"),
            ("std::pair<int, a::b> const& n::f<int>(int (*)(char)) const", "n::f"),
            ("unsigned long const* constant<3>()", "constant"),
            ("(anonymous namespace)::step[abi:cxx11](int) [clone .cold]", "step"),
            ("bool n::operator< <int>(a<int> const&)", "n::operator<"),
            ("a::operator->() const &&", "a::operator->"),
            ("a::operator==(a const&)", "a::operator=="),
            ("a::operator bool() const", "a::operator bool"),
            ("operator new[](unsigned long)", "operator new[]"),
            ("f(int)::{lambda(a<b>)#1}::operator()(int) const", "f::{lambda#1}::operator()"),
            ("decltype (g((a)<(b))) h<&a::operator> >(int)", "h"),
            ("<alloc::vec::Vec<T> as core::ops::Drop>::drop", "alloc::vec::Vec::drop"),
            ("core::fmt::<impl core::fmt::Debug for [T]>::fmt", "core::fmt::[T]::fmt"),
            ("core::ptr::drop_in_place::<fn() -> u8>", "core::ptr::drop_in_place"),
            ("tool::run::{{closure}}", "tool::run::{{closure}}"),
        ] {
            assert_eq!(Name::parse(full).path(), path);
        }
    }

    #[test]
    fn a_short_name_has_one_scope_and_a_lambda_its_function() {
        assert_eq!(Name::parse("a::b::c<d>::e()").short(), "c::e");
        assert_eq!(
            Name::parse("a::f()::{lambda()#2}::operator()()").short(),
            "f::{lambda#2}::operator()"
        );
    }

    #[test]
    fn any_part_of_a_name_parses() {
        let full = "<é<(a>]::operator<<{b(::<impl é for <c as d>>) const";
        let cuts = || full.char_indices().map(|(at, _)| at);
        for (start, end) in cuts().flat_map(|start| cuts().map(move |end| (start, end))) {
            let cut = full.get(start..end).unwrap_or_default();
            assert_eq!(Name::parse(cut).short().is_empty(), cut.is_empty());
        }
    }
}
