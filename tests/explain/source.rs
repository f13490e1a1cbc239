//! Small programs whose counts are known, as the text, the JSON and the page show their source.

use crate::common::stage;
use crate::optimized;
use crate::page::{holds, open, search, text};
use pgokit_testkit::{Browser, Scratch, in_each_clang, pgokit};

use serde_json::{Value, json};

fn built(program: &str, compiler: &str, run: &str) -> Scratch {
    let dir = Scratch::new();
    let source = stage(&dir, format!("tests/explain/programs/{program}"));
    optimized(&dir, &format!("{compiler} {source}"), run, "a");
    pgokit!(dir).words("explain a --html page.html").run();
    dir
}

fn function(dir: &Scratch, name: &str) -> Value {
    pgokit!(dir).args(["explain", "a", "--json", "--function", name]).run().json()["functions"][0]
        .take()
}

/// Clicks the box with this condition, and returns the links of its sides.
fn sides(page: &mut Browser, condition: &str) -> Value {
    page.click(&format!(
        "all('#graph .node').find((box) => box.textContent.includes({}))",
        json!(condition)
    ));
    page.eval("texts('#selection button')")
}

in_each_clang!(in_each_clang_true_leads_to_the_code_that_it_guards);
fn in_each_clang_true_leads_to_the_code_that_it_guards(version: u32) {
    let dir = built("sides.c", &format!("clang-{version} -O2 -g"), "./program");
    let mut page = open(&dir.join("page.html"), "");
    for (name, condition, line) in [
        ("masked", "(flags & DIRTY) == DIRTY", 9),
        ("odd", "n % 2 == 1", 16),
        ("negative", "-x > 0", 23),
        ("negated", "!x", 30),
    ] {
        let (then, otherwise) = (line + 1, line + 3);
        search(&mut page, name);
        assert!(text(&mut page, "#facts").contains("called 1,000 times"));
        let expected =
            [format!("false: 90% to line {otherwise}"), format!("true: 10% to line {then}")];
        assert_eq!(sides(&mut page, condition), json!(expected));
        let output = pgokit!(dir).args(["explain", "a", "--function", name]).run();
        let output = output.stdout_has(&format!("{condition}  sides.c:{line}\n"));
        output
            .stdout_has("calls: 1000\n")
            .stdout_has(&format!("true                  100     10%  to line {then}\n"));
    }
    // The macro hides a `!`, so its name would make a wrong condition.
    search(&mut page, "hidden");
    let expected = ["true: 90% to line 40", "false: 10% to line 38"];
    assert_eq!(sides(&mut page, "in is_clean: … != 0"), json!(expected));
}

#[test]
fn a_conditional_tail_call_is_a_jump() {
    let dir = built("sides.c", "clang-22 -O2 -g", "./program");
    let order = &function(&dir, "masked")["order"];
    assert_eq!(order["blocks"][0]["tail_call"], json!({"count": 900, "is_estimate": false}));
    assert_eq!((&order["taken"], &order["blocks"][1]["count"]), (&json!(900), &json!(100)));
    pgokit!(dir).words("explain a").run().stdout_has("900  masked, #0 -> a tail call");
    let mut page = open(&dir.join("page.html"), "#masked");
    page.click("all('#jumps > div')[0]");
    assert!(
        text(&mut page, "#selection")
            .starts_with("This conditional tail call was taken 900 times.")
    );
}

#[test]
fn without_debug_information_calls_are_a_lower_bound_and_tests_are_as_compiled() {
    let dir = built("sides.c", "clang-22 -O2", "./program");
    let masked = function(&dir, "masked");
    assert_eq!(
        masked["calls"],
        json!({"count": null, "is_estimate": true, "at_least": 1000, "at_most": null})
    );
    let mut page = open(&dir.join("page.html"), "#masked");
    assert!(text(&mut page, "#facts").contains("called at least 1,000 times"));
    assert_eq!(sides(&mut page, "… == 0"), json!(["true: 90% to b2", "false: 10% to b1"]));
}

#[test]
fn inlined_rust_has_its_own_lines_conditions_and_names() {
    let dir = built("shapes.rs", "rustc -O -g", "./program 10000");
    let mut page = open(&dir.join("page.html"), "");
    search(&mut page, "is_prime");
    for (number, line) in (1..).zip(dir.read("shapes.rs").lines()) {
        let Some((_, known)) = line.split_once("// runs ") else { continue };
        let title =
            page.eval(&format!("sourceLine({number}).children[1].title.replaceAll(',', '')"));
        assert_eq!(title, format!("{known} times"), "{line}");
    }
    assert_eq!(
        sides(&mut page, "n % divisor == 0"),
        json!(["false: 92.5% to line 14", "true: 7.5% to line 12"])
    );
    assert_eq!(
        sides(&mut page, "division by zero check"),
        json!(["passes: 100% to line 11", "fails: 0% to line 11"])
    );
    holds(
        &mut page,
        "all('#graph .cold').length === 1 && !document.body.innerText.includes('A loop')",
    );
    page.click("all('#hosts a')[0]");
    page.wait_until("byId('jumps').textContent.includes('of shapes::is_prime')");

    search(&mut page, "describe");
    let arms = ["Box: 60% to line 23", "Circle: 30% to line 22", "Dot: 10% to line 21"];
    assert_eq!(sides(&mut page, "match"), json!(arms));
    assert_eq!(sides(&mut page, "bounds check")[0], "passes: 100% to line 22");

    search(&mut page, "main closure line 34");
    assert!(text(&mut page, "#facts").contains("9,998 times"));
    holds(&mut page, "sourceLine(34).children[1].title.endsWith('9,998 times')");
    search(&mut page, "shapes::largest");
    holds(
        &mut page,
        "['u64', 'f32'].every((type) => texts('#functions .difference').includes(type))",
    );

    let output = pgokit!(dir).words("explain a --function describe").run();
    output.stdout_has("bounds check  shapes.rs:22").stdout_has("Circle                300     30%");
    assert_eq!(function(&dir, "largest<f32>")["name"], "shapes::largest<f32>");
}

#[test]
fn a_slow_path_is_named_and_explained() {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/paths.c");
    dir.write(
        "build",
        "clang-22 -O2 -g -DFUNCTIONS -c paths.c && clang-22 -O2 -g paths.c paths.o \"$@\"",
    );
    optimized(&dir, "sh build", "./program", "a");
    pgokit!(dir).words("explain a --html page.html").run();
    let report = pgokit!(dir).words("explain a --json").run().json();
    let copy = report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["symbol"] == "split_has_buffer.whole")
        .unwrap();
    assert_eq!(copy["copy"], json!({"kind": "slow_path", "original": "split_has_buffer"}));
    pgokit!(dir)
        .words("explain a --function split_has_buffer.whole")
        .run()
        .stdout_has("The fast-paths tuning made");

    let mut page = open(&dir.join("page.html"), "");
    search(&mut page, "split_has_buffer slow path");
    assert_eq!(text(&mut page, "#name"), "split_has_bufferslow path");
    assert!(text(&mut page, "#graph").starts_with("The fast-paths tuning made"));
    page.click("all('#graph a')[0]");
    page.wait_until(
        "byId('name').textContent === 'split_has_buffer' && all('#graph .node').length > 1",
    );
}
