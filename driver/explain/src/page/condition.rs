//! Words for what a branch tests, and for its sides.
//!
//! The optimizer has often turned a test round by the time it is counted, so the IR's first side is
//! not the source's `true`. The test is given as it was written where the source clearly has the same
//! one or its opposite, and otherwise as the IR has it. The sides are named after what is given.

use super::expression::{Expression, is_in_word};
use super::sources::Sources;
use crate::demangle::demangle;
use crate::explained::{Branch, Decider, Test};
use crate::names::Name;
use pgokit_protocol::explain_data::{Operand, Relation};

/// More cases than this are counted, and not listed.
const MAX_CASES_LISTED: usize = 3;

pub struct Condition<'a> {
    /// Empty where the sides say it all.
    pub text: String,
    /// Whether the text holds on the second edge.
    is_turned: bool,
    decider: &'a Decider,
}

/// A test in words, and whether they hold when the IR's test does not.
struct Worded {
    text: String,
    is_turned: bool,
}

impl<'a> Condition<'a> {
    pub fn of(branch: &'a Branch, sources: &mut Sources) -> Self {
        let Worded { text, is_turned } = match &branch.decider {
            Decider::Tests { tests, needs_all } => {
                let word = |test: &Test| {
                    let line =
                        test.place.as_ref().and_then(|place| sources.text(&place.whole_line()));
                    worded(test, line)
                };
                joined(tests.iter().map(word).collect(), *needs_all)
            }
            Decider::Cases(_) => Worded { text: "switch".to_owned(), is_turned: false },
            Decider::Goto => Worded { text: "computed goto".to_owned(), is_turned: false },
            Decider::Call | Decider::Unknown => Worded { text: String::new(), is_turned: false },
        };
        Self { text, is_turned, decider: &branch.decider }
    }

    /// One name for the edges in these slots, which are in order.
    pub fn side(&self, slots: &[usize]) -> String {
        match (self.decider, slots) {
            (Decider::Tests { .. }, &[slot]) => ((slot == 0) != self.is_turned).to_string(),
            (Decider::Tests { .. }, _) => "either".to_owned(),
            (Decider::Call, [0]) => "returns".to_owned(),
            (Decider::Call, _) => "throws".to_owned(),
            (Decider::Cases(_), [0]) => "default".to_owned(),
            (Decider::Cases(values), [0, cases @ ..]) => {
                format!("default, {}", list(values, cases))
            }
            (Decider::Cases(values), cases) => list(values, cases),
            (Decider::Goto, [_]) => "goto".to_owned(),
            (Decider::Goto, _) => format!("{} labels", slots.len()),
            (Decider::Unknown, [slot]) => format!("way {}", slot + 1),
            (Decider::Unknown, _) => format!("{} ways", slots.len()),
        }
    }
}

fn list(values: &[Option<i64>], slots: &[usize]) -> String {
    let value = |slot: &usize| Some(values.get(slot - 1).copied()??.to_string());
    match slots.iter().map(value).collect::<Option<Vec<_>>>() {
        Some(values) if values.len() <= MAX_CASES_LISTED => format!("case {}", values.join(", ")),
        _ if slots.len() == 1 => "1 case".to_owned(),
        _ => format!("{} cases", slots.len()),
    }
}

fn joined(tests: Vec<Worded>, needs_all: bool) -> Worded {
    // The opposite of "all hold" is "any fails", so turning all the tests turns the join too.
    let is_turned = tests.first().is_some_and(|first| first.is_turned);
    let text = |test: Worded| match test.is_turned == is_turned {
        true => test.text,
        false => format!("!({})", test.text),
    };
    let join = if needs_all == is_turned { " || " } else { " && " };
    Worded { text: Vec::from_iter(tests.into_iter().map(text)).join(join), is_turned }
}

fn worded(test: &Test, line: Option<&str>) -> Worded {
    let expression =
        test.place.as_ref().zip(line).and_then(|(place, line)| {
            Expression::around(line, place.column.checked_sub(1)? as usize)
        });
    let Some(expression) = expression else { return as_compiled(test, None) };
    let expression = expression.inside_hint().unwrap_or(expression);
    // clang gives a comparison the column of its sign, and rustc that of its start.
    let is_rust = test.place.as_ref().is_some_and(|place| place.file.ends_with(".rs"));
    let is_here = if is_rust { expression.is_at_start() } else { expression.is_at_sign() };
    let is_turned = match expression.comparison() {
        Some(written) if is_here => is_comparison_turned(test, written),
        Some(_) => None,
        None => is_truth_turned(test, &expression),
    };
    match is_turned {
        Some(is_turned) if expression.is_negated => {
            Worded { text: format!("!({})", expression.text), is_turned: !is_turned }
        }
        Some(is_turned) => Worded { text: expression.text.to_owned(), is_turned },
        None => as_compiled(test, Some(&expression)),
    }
}

fn sign(Relation { less, equal, greater }: Relation) -> &'static str {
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

fn opposite(Relation { less, equal, greater }: Relation) -> Relation {
    Relation { less: !less, equal: !equal, greater: !greater }
}

fn callee(symbol: &[u8]) -> String {
    Name::parse(&demangle(symbol)).short()
}

/// Such as `in ttisnil: … == 0` for a test inside that macro.
fn as_compiled(test: &Test, expression: Option<&Expression>) -> Worded {
    let operand = |operand: &Operand| match operand {
        Operand::Number(number) => number.to_string(),
        Operand::OtherConstant => "constant".to_owned(),
        Operand::Call(symbol) => format!("{}()", callee(symbol)),
        Operand::Other => "…".to_owned(),
    };
    let text = match (&test.left, &test.comparison) {
        (left, Some((relation, right))) => {
            format!("{} {} {}", operand(left), sign(*relation), operand(right))
        }
        (Operand::Call(_), None) => operand(&test.left),
        (_, None) => "… != 0".to_owned(),
    };
    let is_macro = |&(word, after): &(&str, &str)| {
        !word.is_empty()
            && (after.starts_with('(') || after.starts_with("!("))
            && !text.contains(word)
    };
    let text = match expression.map(Expression::word).filter(is_macro) {
        Some((name, _)) => format!("in {name}: {text}"),
        None => text,
    };
    Worded { text, is_turned: false }
}

/// `None` unless the IR's comparison is clearly the written one or its opposite.
fn is_comparison_turned(test: &Test, [left, written, right]: [&str; 3]) -> Option<bool> {
    let (relation, other) = test.comparison.as_ref()?;
    let is_ordering = relation.less != relation.greater && written.starts_with(['<', '>']);
    let (&Operand::Number(number), true) = (other, is_ordering) else {
        let turned = [(*relation, false), (opposite(*relation), true)].into_iter();
        return turned.filter(|&(relation, _)| sign(relation) == written).map(|(_, is)| is).next();
    };
    // The IR has the number on the right, and `x < 6` for `x <= 5`. So only the direction tells.
    let is_other_way = relation.less != written.starts_with('<');
    let is_near = |literal: i64| literal.abs_diff(number) <= 1;
    match (literal(left), literal(right)) {
        (None, Some(literal)) => is_near(literal).then_some(is_other_way),
        (Some(literal), None) => is_near(literal).then_some(!is_other_way),
        _ => (!is_other_way).then_some(false),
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

/// The same for a value that is tested for being other than zero, as in `if (!p)`.
fn is_truth_turned(test: &Test, expression: &Expression) -> Option<bool> {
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
    // Anything else that looks like a call may be a macro or inlined, and may compare inside.
    let (head, arguments) = value.split_at(value.find('(').unwrap_or(value.len()));
    let head = head.trim_end().replace("->", ".").replace("::", ".");
    let is_path = head.chars().all(|letter| is_in_word(letter) || ".*[]".contains(letter));
    let is_plain = match &test.left {
        Operand::Call(symbol) => {
            let name = callee(symbol);
            is_path
                && arguments.ends_with(')')
                && head.rsplit('.').next() == name.rsplit("::").next()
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

    /// `^` stands before the column. The IR compares something with `right`.
    fn word(marked: &str, compiled: &str, right: Operand) -> (String, bool) {
        let mut relations = (0..8).map(|bits| Relation {
            less: bits & 1 > 0,
            equal: bits & 2 > 0,
            greater: bits & 4 > 0,
        });
        let relation = relations.find(|&relation| sign(relation) == compiled).unwrap();
        let place =
            Place { file: "a.c".into(), line: 1, column: marked.find('^').unwrap() as u32 + 1 };
        let test =
            Test { left: Operand::Other, comparison: Some((relation, right)), place: Some(place) };
        let Worded { text, is_turned } = worded(&test, Some(&marked.replace('^', "")));
        (text, is_turned)
    }

    #[test]
    fn a_test_that_was_turned_round_is_given_as_written() {
        use Operand::{Number, Other, OtherConstant};
        for (line, compiled, right, text, is_turned) in [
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
            assert_eq!(word(line, compiled, right), (text.to_owned(), is_turned), "{line}");
        }
    }

    #[test]
    fn a_doubtful_test_is_given_as_compiled() {
        use Operand::{Number, Other};
        for (line, compiled, right, text) in [
            ("if (^isnil(x))", "==", Number(0), "in isnil: … == 0"),
            ("if (^unlikely(a && b))", "==", Number(0), "in unlikely: … == 0"),
            ("if (low ^< x)", ">", Number(3), "… > 3"),
            ("if (i + 1 ^<= n)", "<", Other, "… < …"),
            ("if (c ^<= '9')", "<", Number(10), "… < 10"),
            ("if (^DONE)", "==", Number(0), "… == 0"),
        ] {
            assert_eq!(word(line, compiled, right), (text.to_owned(), false), "{line}");
        }
    }

    #[test]
    fn joined_tests_are_turned_together() {
        let tests = [("a", true), ("b", true), ("c", false)];
        let tests = tests.map(|(text, is_turned)| Worded { text: text.to_owned(), is_turned });
        let Worded { text, is_turned } = joined(tests.into(), false);
        assert_eq!((&*text, is_turned), ("a && b && !(c)", true));
    }
}
