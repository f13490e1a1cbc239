//! Says what a branch tests, and names its sides.

use super::files::SourceFiles;
use super::spelling::{Spelling, as_written, enclosing_macro, operator};
use super::view::{Instance, View};
use crate::demangle::demangle;
use crate::module::Module;
use crate::names::Name;
use pgokit_cfg::BlockId;
use pgokit_protocol::explain_data::{Block, Choice, Operand, SiteId, Test};

/// The checks that rustc adds, by a part of the name of the function that reports their failure.
const CHECKS: [(&str, &str); 9] = [
    ("panic_bounds_check", "bounds check"),
    ("panic_const_div_by_zero", "division by zero check"),
    ("panic_const_rem_by_zero", "division by zero check"),
    ("panic_const_div_overflow", "division overflow check"),
    ("panic_const_rem_overflow", "division overflow check"),
    ("_overflow", "overflow check"),
    ("panic_misaligned_pointer", "alignment check"),
    ("panic_null_pointer", "null pointer check"),
    ("panic_invalid_enum", "enum tag check"),
];

#[derive(Default)]
pub struct Condition {
    /// Empty if the names of the sides are enough, as for an `invoke`.
    pub text: String,
    /// A name for each successor, unless they have none.
    pub sides: Vec<String>,
    /// Where the condition is written, if that is not where its branch is.
    pub site: Option<SiteId>,
}

fn condition<const N: usize>(text: &str, sides: [&str; N]) -> Condition {
    Condition { text: text.to_owned(), sides: sides.map(str::to_owned).into(), site: None }
}

impl Condition {
    pub fn of(view: &View, id: BlockId, files: &SourceFiles) -> Self {
        let (module, block) = (view.instance.module, view.block(id));
        if let Some(check) = rust_check(view, block) {
            return check;
        }
        let context =
            view.place(block.site).filter(|it| it.is_rust()).and_then(|it| files.context(&it));
        let ends_scope = context.is_some_and(|(text, at)| text[at..].starts_with(['}', ';']));
        match &block.choice {
            _ if ends_scope && block.choice != Choice::Call => condition("drop check", []),
            Choice::Tests { tests, needs_all } => of_tests(view, block, tests, *needs_all, files),
            Choice::Cases { values, .. } => {
                let case = |value: &Option<i64>| {
                    value.map_or("1 case".to_owned(), |it| format!("case {it}"))
                };
                let sides = ["default".to_owned()].into_iter().chain(values.iter().map(case));
                Self { sides: sides.collect(), ..condition("switch", []) }
            }
            Choice::Variants { names, .. } => Self {
                sides: names.iter().map(|names| module.variants(names)).collect(),
                ..condition("match", [])
            },
            Choice::Call => condition("", ["returns", "throws"]),
            Choice::Goto => Self {
                sides: vec!["goto".to_owned(); block.successors.len()],
                ..condition("computed goto", [])
            },
            Choice::Cleanup => condition("end of scope", []),
            Choice::None | Choice::Return | Choice::Resume => Self::default(),
        }
    }
}

fn rust_check(view: &View, block: &Block) -> Option<Condition> {
    let &[first, second] = &block.successors[..] else { return None };
    let check = |successor: u32| {
        let callee = view.block(BlockId(successor)).steps[0].call.as_ref()?.callee?;
        let symbol = std::str::from_utf8(view.instance.module.text(callee)).ok()?;
        let (_, function) = symbol.split_once("4core9panicking")?;
        CHECKS.iter().find(|(part, _)| function.contains(part)).map(|&(_, name)| name)
    };
    match (&block.choice, check(first), check(second)) {
        (Choice::Call, ..) => None,
        (_, Some(name), None) => Some(condition(name, ["fails", "passes"])),
        (_, None, Some(name)) => Some(condition(name, ["passes", "fails"])),
        _ => None,
    }
}

fn of_tests(
    view: &View,
    block: &Block,
    tests: &[Test],
    needs_all: bool,
    files: &SourceFiles,
) -> Condition {
    let Instance { module, is_optimized, .. } = view.instance;
    let branch = view.place(block.site);
    // clang puts the branch at the `if` or the `&&`, which may be on another line than the test.
    let site = match (&branch, tests) {
        (Some(place), _) if place.is_rust() => block.site,
        (_, [test]) if view.place(test.site).is_some() => test.site,
        _ => block.site,
    };
    let place = view.place(site);
    let context = place.as_ref().and_then(|place| files.context(place));
    let context = context.as_ref().map(|(text, at)| (&**text, *at));
    let written = match (tests, context) {
        ([test], Some(context)) if !is_optimized => {
            let callee = if let Operand::Call(symbol) = test.left {
                Some(short_name(module.text(symbol)))
            } else {
                None
            };
            let of_branch = branch.as_ref().and_then(|place| files.context(place));
            as_written(&Spelling {
                test,
                callee: callee.as_deref(),
                is_rust: place.is_some_and(|place| place.is_rust()),
                is_at_branch: test.site == block.site,
                context,
                branch_context: of_branch.as_ref().map(|(text, at)| (&**text, *at)),
            })
        }
        _ => None,
    };
    let (text, is_inverted) = written.unwrap_or_else(|| {
        let text = Vec::from_iter(tests.iter().map(|test| as_compiled(module, test)));
        let text = text.join(if needs_all { " && " } else { " || " });
        match context.and_then(enclosing_macro).filter(|name| !text.contains(name)) {
            Some(name) => (format!("in {name}: {text}"), false),
            None => (text, false),
        }
    });
    Condition {
        site,
        ..condition(&text, if is_inverted { ["false", "true"] } else { ["true", "false"] })
    }
}

fn short_name(symbol: &[u8]) -> String {
    Name::parse(&demangle(symbol)).short()
}

/// The IR's own test, such as `… == 0`.
fn as_compiled(module: &Module, test: &Test) -> String {
    let operand = |operand: Operand| match operand {
        Operand::Number(number) => number.to_string(),
        Operand::OtherConstant => "constant".to_owned(),
        Operand::Call(symbol) => format!("{}()", short_name(module.text(symbol))),
        Operand::Expected | Operand::Logical | Operand::Other => "…".to_owned(),
    };
    match (test.left, test.comparison) {
        (left, Some((relation, right))) => {
            format!("{} {} {}", operand(left), operator(relation), operand(right))
        }
        (Operand::Call(_), None) => operand(test.left),
        (_, None) => "… != 0".to_owned(),
    }
}
