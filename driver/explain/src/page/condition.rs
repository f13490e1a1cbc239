//! Describes a branch's condition, and labels its outgoing edges.
//!
//! The optimizer has often inverted a condition before it is instrumented, so the first successor
//! in the IR need not be the source's `true` branch. If the source clearly has the same condition
//! or its inverse, the source text is shown. Otherwise the IR's comparison is shown. The edges are
//! labelled `true` and `false` according to the text that is shown.

use super::expression::{Expression, is_identifier_char};
use super::sources::Sources;
use crate::demangle::demangle;
use crate::function_report::{Branch, Predicate, Terminator};
use crate::names::Name;
use pgokit_protocol::explain_data::{Operand, Relation};

/// An edge with more switch cases than this shows their number instead of their values.
const MAX_CASES_LISTED: usize = 3;

pub struct Condition<'a> {
    /// Empty if the edge labels are enough, as for an `invoke`.
    pub text: String,
    /// Whether `text` is true on the second edge instead of the first.
    is_inverted: bool,
    terminator: &'a Terminator,
}

/// The text of a predicate, and whether that text is the inverse of the IR's predicate.
struct PredicateText {
    text: String,
    is_inverted: bool,
}

impl<'a> Condition<'a> {
    pub fn of(branch: &'a Branch, sources: &mut Sources) -> Self {
        let PredicateText { text, is_inverted } = match &branch.terminator {
            Terminator::Conditional { predicates, needs_all } => {
                let describe = |test: &Predicate| {
                    describe_predicate(
                        test,
                        test.place.as_ref().and_then(|it| sources.text(&it.whole_line())),
                    )
                };
                joined(predicates.iter().map(describe).collect(), *needs_all)
            }
            Terminator::Switch(_) => {
                PredicateText { text: "switch".to_owned(), is_inverted: false }
            }
            Terminator::Goto => {
                PredicateText { text: "computed goto".to_owned(), is_inverted: false }
            }
            Terminator::Invoke | Terminator::Unknown => {
                PredicateText { text: String::new(), is_inverted: false }
            }
        };
        Self { text, is_inverted, terminator: &branch.terminator }
    }

    /// A single label for the edges with these successor indices, which must be sorted.
    pub fn edge_label(&self, slots: &[usize]) -> String {
        match (self.terminator, slots) {
            (Terminator::Conditional { .. }, &[slot]) => {
                ((slot == 0) != self.is_inverted).to_string()
            }
            (Terminator::Conditional { .. }, _) => "either".to_owned(),
            (Terminator::Invoke, [0]) => "returns".to_owned(),
            (Terminator::Invoke, _) => "throws".to_owned(),
            (Terminator::Switch(_), [0]) => "default".to_owned(),
            (Terminator::Switch(values), [0, cases @ ..]) => {
                format!("default, {}", case_label(values, cases))
            }
            (Terminator::Switch(values), cases) => case_label(values, cases),
            (Terminator::Goto, [_]) => "goto".to_owned(),
            (Terminator::Goto, _) => format!("{} labels", slots.len()),
            (Terminator::Unknown, [slot]) => format!("way {}", slot + 1),
            (Terminator::Unknown, _) => format!("{} ways", slots.len()),
        }
    }
}

fn case_label(values: &[Option<i64>], slots: &[usize]) -> String {
    let value = |slot: &usize| Some(values.get(slot - 1).copied()??.to_string());
    match slots.iter().map(value).collect::<Option<Vec<_>>>() {
        Some(values) if values.len() <= MAX_CASES_LISTED => format!("case {}", values.join(", ")),
        _ if slots.len() == 1 => "1 case".to_owned(),
        _ => format!("{} cases", slots.len()),
    }
}

fn joined(tests: Vec<PredicateText>, needs_all: bool) -> PredicateText {
    // By De Morgan's laws, inverting all the predicates also swaps `&&` and `||`.
    let is_inverted = tests.first().is_some_and(|first| first.is_inverted);
    let text = |test: PredicateText| match test.is_inverted == is_inverted {
        true => test.text,
        false => format!("!({})", test.text),
    };
    let join = if needs_all == is_inverted { " || " } else { " && " };
    PredicateText { text: Vec::from_iter(tests.into_iter().map(text)).join(join), is_inverted }
}

fn describe_predicate(test: &Predicate, line: Option<&str>) -> PredicateText {
    let at = test.place.as_ref().and_then(|place| place.column.checked_sub(1));
    let expression = line.zip(at).and_then(|(line, at)| Expression::around(line, at as usize));
    let Some(expression) = expression else { return as_compiled(test, None) };
    let expression = expression.inside_hint().unwrap_or(expression);
    // clang locates a comparison at its operator, and rustc at its start.
    let is_rust = test.place.as_ref().is_some_and(|place| place.file.ends_with(".rs"));
    let is_here = if is_rust { expression.is_at_start() } else { expression.is_at_operator() };
    let is_inverted = match expression.comparison() {
        Some(written) if is_here => is_comparison_inverted(test, written),
        Some(_) => None,
        None => is_zero_test_inverted(test, &expression),
    };
    match is_inverted {
        Some(is_inverted) if expression.is_negated => {
            PredicateText { text: format!("!({})", expression.text), is_inverted: !is_inverted }
        }
        Some(is_inverted) => PredicateText { text: expression.text.to_owned(), is_inverted },
        None => as_compiled(test, Some(&expression)),
    }
}

fn operator(Relation { less, equal, greater }: Relation) -> &'static str {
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

fn inverse(Relation { less, equal, greater }: Relation) -> Relation {
    Relation { less: !less, equal: !equal, greater: !greater }
}

fn callee(symbol: &[u8]) -> String {
    Name::parse(&demangle(symbol)).short()
}

/// Describes the IR's own comparison, such as `in ttisnil: … == 0` for one inside that macro.
fn as_compiled(test: &Predicate, expression: Option<&Expression>) -> PredicateText {
    let operand = |operand: &Operand| match operand {
        Operand::Number(number) => number.to_string(),
        Operand::OtherConstant => "constant".to_owned(),
        Operand::Call(symbol) => format!("{}()", callee(symbol)),
        Operand::Other => "…".to_owned(),
    };
    let text = match (&test.left, &test.comparison) {
        (left, Some((relation, right))) => {
            format!("{} {} {}", operand(left), operator(*relation), operand(right))
        }
        (Operand::Call(_), None) => operand(&test.left),
        (_, None) => "… != 0".to_owned(),
    };
    let is_macro = |&(word, after): &(&str, &str)| {
        let is_call = after.starts_with('(') || after.starts_with("!(");
        !word.is_empty() && is_call && !text.contains(word)
    };
    let text = match expression.map(Expression::word).filter(is_macro) {
        Some((name, _)) => format!("in {name}: {text}"),
        None => text,
    };
    PredicateText { text, is_inverted: false }
}

/// Whether the IR's comparison is the inverse of the one in the source. Returns `None` unless it is
/// clearly either the same or the inverse.
fn is_comparison_inverted(test: &Predicate, [left, written, right]: [&str; 3]) -> Option<bool> {
    let (relation, other) = test.comparison.as_ref()?;
    let is_ordering = relation.less != relation.greater && written.starts_with(['<', '>']);
    let (&Operand::Number(number), true) = (other, is_ordering) else {
        let candidates = [(*relation, false), (inverse(*relation), true)].into_iter();
        return candidates
            .filter(|&(relation, _)| operator(relation) == written)
            .map(|(_, is)| is)
            .next();
    };
    // LLVM moves the constant to the right and canonicalizes `x <= 5` to `x < 6`, so only the
    // direction of the comparison can be compared.
    let is_reversed = relation.less != written.starts_with('<');
    let is_near = |literal: i64| literal.abs_diff(number) <= 1;
    match (literal(left), literal(right)) {
        (None, Some(literal)) => is_near(literal).then_some(is_reversed),
        (Some(literal), None) => is_near(literal).then_some(!is_reversed),
        _ => (!is_reversed).then_some(false),
    }
}

fn literal(text: &str) -> Option<i64> {
    if let [b'\'', character, b'\''] = text.as_bytes() {
        return Some((*character).into());
    }
    let digits = text.trim_end_matches(['u', 'U', 'l', 'L']).replace(['_', '\''], "");
    match digits.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// The same for a value that the source implicitly compares with zero, as in `if (!p)`.
fn is_zero_test_inverted(test: &Predicate, expression: &Expression) -> Option<bool> {
    let holds_for_zero = match &test.comparison {
        None => false,
        Some((relation, Operand::Number(0) | Operand::OtherConstant))
            if relation.less == relation.greater && relation.less != relation.equal =>
        {
            relation.equal
        }
        Some(_) => return None,
    };
    let value = expression.text.trim_start_matches('!');
    let negations = expression.text.len() - value.len();
    // Unless the IR tests the result of that very call, something that looks like a call may be a
    // macro or an inlined function, with a comparison of its own inside.
    let (head, arguments) = value.split_at(value.find('(').unwrap_or(value.len()));
    let head = head.trim_end().replace("->", ".").replace("::", ".");
    let is_path =
        head.chars().all(|character| is_identifier_char(character) || ".*[]".contains(character));
    let is_plain = match &test.left {
        Operand::Call(symbol) => {
            let is_same_name = head.rsplit('.').next() == callee(symbol).rsplit("::").next();
            is_path && arguments.ends_with(')') && is_same_name
        }
        _ => {
            let (word, _) = expression.word();
            let is_macro = word.contains(char::is_uppercase) && !word.contains(char::is_lowercase);
            arguments.is_empty()
                && !is_macro
                && (is_path || negations == 0 && !head.contains(['<', '>', '=', '!']))
        }
    };
    is_plain.then_some(holds_for_zero != (negations % 2 == 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::place::Place;

    /// `^` marks the column in the source line. The IR compares some value with `right`.
    fn describe_marked(marked: &str, compiled: &str, right: Operand) -> (String, bool) {
        let mut relations = (0..8).map(|bits| Relation {
            less: bits & 1 > 0,
            equal: bits & 2 > 0,
            greater: bits & 4 > 0,
        });
        let relation = relations.find(|&relation| operator(relation) == compiled).unwrap();
        let place =
            Place { file: "a.c".into(), line: 1, column: marked.find('^').unwrap() as u32 + 1 };
        let test = Predicate {
            left: Operand::Other,
            comparison: Some((relation, right)),
            place: Some(place),
        };
        let PredicateText { text, is_inverted } =
            describe_predicate(&test, Some(&marked.replace('^', "")));
        (text, is_inverted)
    }

    #[test]
    fn an_inverted_condition_is_shown_as_written() {
        use Operand::{Number, Other, OtherConstant};
        for (line, compiled, right, text, is_inverted) in [
            ("if (a ^!= b)", "==", Other, "a != b", true),
            ("if (a ^<= b)", ">", Other, "a <= b", true),
            ("if (a ^<= 5)", "<", Number(6), "a <= 5", false),
            ("if (5 ^< a)", ">", Number(5), "5 < a", false),
            ("if (!(a ^< b))", "<", Other, "!(a < b)", true),
            ("if (p->^next)", "==", OtherConstant, "p->next", true),
            ("if (!^p)", "==", OtherConstant, "!p", false),
            ("if (^unlikely(trap))", "==", Number(0), "trap", true),
            ("if (^LIKELY(a != b))", "==", Other, "a != b", true),
            ("if (x ^% 3)", "==", Number(0), "x % 3", true),
        ] {
            assert_eq!(
                describe_marked(line, compiled, right),
                (text.to_owned(), is_inverted),
                "{line}"
            );
        }
    }

    #[test]
    fn an_unclear_condition_is_shown_as_compiled() {
        use Operand::{Number, Other};
        for (line, compiled, right, text) in [
            ("if (^isnil(x))", "==", Number(0), "in isnil: … == 0"),
            ("if (^unlikely(a && b))", "==", Number(0), "in unlikely: … == 0"),
            ("if (low ^< x)", ">", Number(3), "… > 3"),
            ("if (i + 1 ^<= n)", "<", Other, "… < …"),
            ("if (c ^<= '9')", "<", Number(10), "… < 10"),
            ("if (^DONE)", "==", Number(0), "… == 0"),
        ] {
            assert_eq!(describe_marked(line, compiled, right), (text.to_owned(), false), "{line}");
        }
    }

    #[test]
    fn joined_predicates_are_inverted_together() {
        let tests = [("a", true), ("b", true), ("c", false)];
        let tests =
            tests.map(|(text, is_inverted)| PredicateText { text: text.to_owned(), is_inverted });
        let PredicateText { text, is_inverted } = joined(tests.into(), false);
        assert_eq!((&*text, is_inverted), ("a && b && !(c)", true));
    }
}
