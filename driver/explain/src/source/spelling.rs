//! Finds the source text of a test that the front end has emitted.
//!
//! No optimization has touched such a test, so its branch takes the first successor when the tested
//! value is true. What remains is to be sure that the text is that value: front ends turn `!` into
//! swapped successors, and a macro or an inlined function may hide one. In doubt there is no text.

use super::expression::{Expression, is_identifier_char, loop_condition};
use pgokit_protocol::explain_data::{Operand, Relation, Test};

/// Some lines of source, and the offset of a debug location within them.
type Context<'a> = (&'a str, usize);

pub struct Spelling<'a> {
    pub test: &'a Test,
    /// The function whose result is tested.
    pub callee: Option<&'a str>,
    pub is_rust: bool,
    /// Whether the test has the same site as its branch.
    pub is_at_branch: bool,
    pub context: Context<'a>,
    pub branch_context: Option<Context<'a>>,
}

pub fn operator(Relation { less, equal, greater }: Relation) -> &'static str {
    match (less, equal, greater) {
        (true, false, false) => "<",
        (true, true, false) => "<=",
        (false, true, false) => "==",
        (true, false, true) => "!=",
        (false, true, true) => ">=",
        (false, false, true) => ">",
        (true, true, true) => "is ordered with",
        (false, false, false) => "is unordered with",
    }
}

/// The name of the macro or function whose use starts at the location.
pub fn enclosing_macro((text, at): Context<'_>) -> Option<&str> {
    let rest = text.get(at..)?;
    let (name, after) = rest.split_at(rest.find(|it| !is_identifier_char(it))?);
    (!name.is_empty() && (after.starts_with('(') || after.starts_with("!("))).then_some(name)
}

/// The text, and whether it is true on the second successor instead of the first.
pub fn as_written(spelling: &Spelling) -> Option<(String, bool)> {
    let on_one_line = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    // clang computes the whole condition of a loop as a value, and then branches on that.
    if !spelling.is_rust
        && let Some(text) = spelling.branch_context.and_then(|(text, at)| loop_condition(text, at))
    {
        return Some((on_one_line(&text), false));
    }
    let expression = Expression::around(spelling.context.0, spelling.context.1)?;
    let is_inverted =
        if spelling.is_rust { spelling.rust(&expression) } else { spelling.clang(&expression) }?;
    let text = on_one_line(&expression.text);
    Some(if expression.is_negated {
        (format!("!({text})"), !is_inverted)
    } else {
        (text, is_inverted)
    })
}

fn is_path(text: &str) -> bool {
    let text = text.replace("->", ".");
    text.chars().all(|it| is_identifier_char(it) || ".:*[]".contains(it))
}

impl Spelling<'_> {
    fn compiled_operator(&self) -> Option<&'static str> {
        self.test.comparison.map(|(relation, _)| operator(relation))
    }

    fn clang(&self, expression: &Expression) -> Option<bool> {
        let callee = self.callee.and_then(|callee| callee.rsplit("::").next());
        if let Some(written) = expression.comparison() {
            let compiled =
                self.compiled_operator().or(callee.and_then(|it| it.strip_prefix("operator")));
            return (expression.is_at_operator() && compiled == Some(written)).then_some(false);
        }
        match self.test.comparison {
            None
            | Some((
                Relation { less: true, equal: false, greater: true },
                Operand::Number(0) | Operand::OtherConstant,
            )) => {}
            Some(_) => return None,
        }
        let (negations, value) = expression.without_negations();
        let (word, after) = expression.word();
        let is_call = after.trim_start().starts_with('(') && !word.is_empty();
        let is_whole = is_path(value.split('(').next().unwrap_or_default().trim_end());
        let is_tested = match self.test.left {
            // Anything else that looks like a call may be a macro, with a test of its own inside.
            Operand::Call(_) => {
                is_call && callee == Some(word) && is_whole && expression.ends_with_call()
            }
            Operand::Expected => {
                word.to_ascii_lowercase().ends_with("likely")
                    && is_whole
                    && expression.ends_with_call()
            }
            Operand::Logical => {
                return (expression.at == 0 && negations > 0 && is_whole).then_some(false);
            }
            _ => {
                let may_be_macro =
                    word.contains(char::is_uppercase) && !word.contains(char::is_lowercase);
                let is_at_operator =
                    after.starts_with(['&', '|', '^', '%', '+', '-']) && word.is_empty();
                !may_be_macro && is_path(value)
                    || negations == 0 && is_at_operator && !value.contains(['<', '=', '!'])
            }
        };
        is_tested.then_some(negations % 2 == 1)
    }

    /// rustc turns a test for equality into a switch, whose own comparison may have either sense.
    fn rust(&self, expression: &Expression) -> Option<bool> {
        let (negations, value) = expression.without_negations();
        if expression.at != negations || !expression.is_condition {
            return None;
        }
        let is_the_value =
            !self.is_at_branch || self.callee.is_some() && self.test.comparison.is_none();
        match (expression.comparison(), self.compiled_operator()) {
            (Some(_), _) if negations > 0 => None,
            (Some("!="), Some("==")) if self.is_at_branch => Some(true),
            (Some(written), compiled) => {
                (is_the_value || compiled == Some(written)).then_some(false)
            }
            (None, compiled) => {
                let is_plain = compiled.map_or(is_path(value), |operator| operator != "==");
                (is_the_value || is_plain).then_some(negations % 2 == 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    /// `^` marks the location. The IR compares some value with zero, or without `compiled` tests
    /// it.
    fn spelled(marked: &str, compiled: &str, is_rust: bool) -> Option<(String, bool)> {
        let relation =
            |bits: u8| Relation { less: bits & 1 > 0, equal: bits & 2 > 0, greater: bits & 4 > 0 };
        let relation = (0..8).map(relation).find(|&relation| operator(relation) == compiled);
        let test = Test {
            left: Operand::Other,
            comparison: relation.map(|it| (it, Operand::Number(0))),
            site: None,
        };
        let context = (&*marked.replacen('^', "", 1), marked.find('^').unwrap());
        as_written(&Spelling {
            test: &test,
            callee: None,
            is_rust,
            is_at_branch: true,
            context,
            branch_context: Some(context),
        })
    }

    #[rstest]
    #[case("if ((f & D) ^== D)", "==", Some(("(f & D) == D", false)))]
    #[case("if (a +\n  b ^< c) // d", "<", Some(("a + b < c", false)))]
    #[case("if (!(a ^< b))", "<", Some(("!(a < b)", true)))]
    #[case("if (p->^next)", "!=", Some(("p->next", false)))]
    #[case("if (!^p)", "!=", Some(("!p", true)))]
    #[case("if (x ^% 3)", "!=", Some(("x % 3", false)))]
    #[case("^while (a && !f(b))", "", Some(("a && !f(b)", false)))]
    #[case("^for (i = 0; !done(i); i++)", "", Some(("!done(i)", false)))]
    #[case("if (^isnil(x))", "!=", None)]
    #[case("if (^DONE)", "!=", None)]
    #[case("if (^M(a) < b)", "<", None)]
    #[case("delete ^p;", "==", None)]
    fn clang(#[case] line: &str, #[case] compiled: &str, #[case] expected: Option<(&str, bool)>) {
        assert_eq!(
            spelled(line, compiled, false),
            expected.map(|(text, is)| (text.to_owned(), is))
        );
    }

    #[rstest]
    #[case("if ^n % d == 0 {", "==", Some(("n % d == 0", false)))]
    #[case("while a && ^n != 0 {", "==", Some(("n != 0", true)))]
    #[case("A(n) if ^n > 5 => 1,", ">", Some(("n > 5", false)))]
    #[case("if !^done {", "", Some(("!done", true)))]
    #[case("if ^s.is_empty() {", "==", None)]
    #[case("if let ^Some(x) = y {", "", None)]
    #[case("if ^f()? {", "", None)]
    #[case("let x = ^a < b;", "<", None)]
    fn rust(#[case] line: &str, #[case] compiled: &str, #[case] expected: Option<(&str, bool)>) {
        assert_eq!(spelled(line, compiled, true), expected.map(|(text, is)| (text.to_owned(), is)));
    }
}
