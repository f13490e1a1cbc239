//! The page in a real browser, at 1280 by 720 pixels.

use crate::programs::{CPP, LUA, Program, RUST};
use pgokit_testkit::{Browser, pgokit};
use rstest::rstest;
use serde_json::json;
use std::path::Path;

/// With the functions of `checks.js`.
pub fn open(page: &Path, fragment: &str) -> Browser {
    let mut browser = Browser::start();
    browser.open(page, fragment);
    browser.eval(include_str!("checks.js"));
    browser
}

#[track_caller]
pub fn text(browser: &mut Browser, selector: &str) -> String {
    let found = browser.eval(&format!("document.querySelector('{selector}').textContent"));
    found.as_str().unwrap().to_owned()
}

#[track_caller]
pub fn holds(browser: &mut Browser, condition: &str) {
    assert_eq!(browser.eval(condition), true, "{condition}");
}

/// Opens the first function that the search finds.
pub fn search(browser: &mut Browser, query: &str) {
    browser.eval("byId('search').select()");
    browser.type_text(query);
    browser.press("Enter");
    holds(browser, "byId('no-match').hidden");
}

#[track_caller]
fn holds_in_every_function(browser: &mut Browser, check: &str) {
    let found = browser.eval(&format!("inEveryFunction(() => {check})"));
    assert_eq!(found["faults"], json!([]), "{check}");
    assert!(found["functions"].as_u64() > Some(200));
}

#[rstest]
fn in_every_function_nothing_overlaps_and_each_side_has_its_name_and_figure(
    #[values(&LUA, &CPP, &RUST)] program: &Program,
) {
    let check = "[...crushedPanes(), ...inEveryPart(() => [...overlaps(), ...sides()])]";
    holds_in_every_function(&mut open(&program.page(), ""), check);
}

#[rstest]
#[case(&LUA, "#luaV_execute")]
#[case(&CPP, "#lexer::scan")]
#[case(&RUST, "#PikeVM::search")]
fn the_strip_agrees_with_the_source_and_each_block_leads_there(
    #[case] program: &Program,
    #[case] function: &str,
) {
    let mut page = open(&program.page(), function);
    holds(&mut page, "all('#order > div').length > 100");
    holds(&mut page, "all('#order > div').some((block) => block.title.includes('inlined'))");
    assert_eq!(page.eval("deadBlocks()"), json!([]));
    holds_in_every_function(&mut page, "blocksAboveTheirLines()");
}

#[rstest]
fn the_page_has_the_calls_and_lines_of_the_json(#[values(&LUA, &CPP, &RUST)] program: &Program) {
    let report =
        pgokit!(program.built()).args(["explain", program.workload.program, "--json"]).run().json();
    let exact = |figure: &serde_json::Value| {
        if figure["is_estimate"] == false { figure["count"].clone() } else { json!(null) }
    };
    let functions =
        report["functions"].as_array().unwrap().iter().filter(|it| it["copy"].is_null()).map(
            |function| {
                let lines = function["source"]["lines"].as_array().unwrap().iter();
                let mut lines = Vec::from_iter(
                    lines.filter_map(|line| Some((line["line"].as_u64()?, exact(line).as_u64()?))),
                );
                lines.sort_unstable();
                json!([exact(&function["calls"]), lines])
            },
        );
    let shown = open(&program.page(), "").eval("exactFigures()");
    assert!(shown.as_array().unwrap().iter().cloned().eq(functions));
}

#[test]
fn the_dispatch_of_an_interpreter_belongs_to_no_line() {
    let mut page = open(&LUA.page(), "#luaV_execute");
    assert!(text(&mut page, "#jumps > div > :last-child").starts_with("shared dispatch"));
    page.click("all('#order > div').find((block) => block.title.includes('shared dispatch'))");
    assert!(text(&mut page, "#selection").contains("it belongs to none of them"));
    holds(&mut page, "all('#source .chosen').length === 0");
    pgokit!(LUA.built()).words("explain lua").run().stdout_has("  shared dispatch\n");
}

#[test]
fn the_words_below_a_name_narrow_the_search() {
    let mut page = open(&CPP.page(), "");
    search(&mut page, "handle_value");
    holds(&mut page, "all('#functions > div').length > 3");
    search(&mut page, "handle_value double");
    assert_eq!(page.eval("texts('#functions .difference')"), json!(["double&"]));
}

#[test]
fn templates_are_told_apart_and_found_without_their_arguments() {
    let mut page = open(&CPP.page(), "");
    page.eval(
        "list.growTo(Infinity); var rows = texts('#functions > div :is(.name, .difference)')",
    );
    holds(&mut page, "summary.functions.every(({ name }) => !name.startsWith('_Z'))");
    holds(&mut page, "rows.every((row) => !row.startsWith('nlohmann') && row.length < 100)");
    page.eval(
        "var shown = all('#functions > div').map((row) => row.firstChild.textContent + row.querySelector('.difference')?.textContent)",
    );
    holds(&mut page, "new Set(shown).size === summary.functions.length");
    holds(
        &mut page,
        "all('#functions span').every((cell) => cell.scrollWidth <= cell.clientWidth + 6)",
    );

    for query in ["lexer::scan", " Lexer::scan ", "lexer<my::json, char>::scan()", "scan lexer"] {
        page.eval("byId('search').select()");
        page.type_text(query);
        holds(&mut page, "texts('#functions .name').includes('lexer::scan')");
        holds(
            &mut page,
            "texts('#functions .name').every((name) => name.startsWith('lexer::scan'))",
        );
    }
    page.click("all('#functions .name').find((name) => name.textContent === 'lexer::scan')");
    page.click("byId('full-summary')");
    assert!(text(&mut page, "#full-name").contains("::detail::lexer<nlohmann::"));
    holds(&mut page, "byId('full-name').clientHeight > 40 && crushedPanes().length === 0");

    page.eval("byId('search').select()");
    page.type_text("nothing like it");
    assert!(page.eval("document.body.innerText").to_string().contains("No function matches"));
}

#[rstest]
#[case(&LUA, "#luaV_execute")]
#[case(&CPP, "#serializer::dump_escaped")]
fn source_graph_and_jumps_lead_to_each_other(#[case] program: &Program, #[case] function: &str) {
    let mut page = open(&program.page(), function);
    page.click("byId('hottest')");
    holds(&mut page, "isInSight('#source .chosen') && isInSight('#graph .related')");
    page.eval("var times = (element) => Number(element.title.replace(/\\D/g, ''))");
    holds(
        &mut page,
        "Math.max(...all('#source .chosen [title]').map(times)) === Math.max(...all('#source .line [title]').map(times))",
    );

    page.click("all('#source .line').findLast((line) => times(line.children[1]) > 100)");
    holds(&mut page, "isInSight('#graph .related')");
    page.click("all('#graph .node.block').at(-1)");
    holds(&mut page, "all('#graph .node.block').at(-1).matches('.chosen')");
    holds(&mut page, "isInSight('#source .chosen')");

    page.eval(
            "var taken = all('#jumps > div').map((jump) => Number(jump.title.split('taken')[1].replace(/\\D/g, '')))",
        );
    holds(
        &mut page,
        "taken.length > 5 && taken.every((count, rank) => !(count > taken[rank - 1]))",
    );
    page.click("all('#jumps > div')[2]");
    let ends = page
        .eval("['.chosen', '.target'].map((end) => all(`#order ${end}`)[0].title.split(' ')[0])");
    let listed = text(&mut page, "#jumps .chosen :nth-child(2)");
    let words = Vec::from_iter(listed.split(' '));
    assert_eq!(ends, json!([words[0], words[3]]));
    holds(&mut page, "isInSight('#order .chosen') && isInSight('#source .chosen')");
    holds(&mut page, "lowestContrast() >= 4.5");
}

#[rstest]
fn the_address_names_the_function(#[values(&LUA, &CPP)] program: &Program) {
    let mut page = open(&program.page(), "");
    let first = text(&mut page, "#name");
    // In the C++ program, it is one of several instances of a template.
    page.click("all('#functions > div').findLast((row, at) => at === 9 || row.querySelector('.difference'))");
    let (second, address) = (text(&mut page, "#name"), page.eval("location.hash"));
    assert_ne!(first, second);
    for (step, name) in [("history.back()", &first), ("history.forward()", &second)] {
        page.eval(step);
        page.wait_until(&format!("byId('name').textContent === {}", json!(name)));
    }
    page.open(&program.page(), address.as_str().unwrap());
    assert_eq!(text(&mut page, "#name"), second);

    page.eval("location.hash = 'no_such%'");
    page.wait_until("document.body.innerText.includes('No function here is called “no_such%”')");
    page.eval("location.hash = 'main'");
    page.wait_until("byId('name').textContent === 'main' && byId('message').hidden");
}

#[test]
fn arrows_move_in_the_list_and_tab_leaves_it() {
    let mut page = open(&LUA.page(), "");
    let names = page.eval("texts('#functions .name')");
    page.click("all('#functions > div')[1]");
    for (key, row) in [("ArrowDown", 2), ("ArrowDown", 3), ("ArrowUp", 2), ("Home", 0)] {
        page.press(key);
        assert_eq!(text(&mut page, "#name"), names[row]);
    }
    page.press("End");
    holds(
        &mut page,
        "isInSight('#functions .chosen') && all('#functions > div').at(-1).matches('.chosen')",
    );
    let last = text(&mut page, "#name");
    page.press("Tab");
    holds(&mut page, "document.activeElement.closest('main') !== null");
    assert_eq!(text(&mut page, "#name"), last);
    // All the steps with arrows are one entry of the history.
    page.eval("history.back()");
    page.wait_until(&format!("byId('name').textContent === {}", names[1]));

    page.click("all('#columns button')[0]");
    holds(
        &mut page,
        "texts('#functions .name').every((name, at, names) => at === 0 || names[at - 1].localeCompare(name, 'en') <= 0)",
    );
}

#[test]
fn the_strip_follows_the_window() {
    let mut page = open(&LUA.page(), "#luaH_getshortstr");
    for width in [1900, 1000] {
        page.resize(width, 720);
        page.wait_until(
            "Math.abs(all('#order > div').reduce((sum, block) => sum + block.getBoundingClientRect().width, 0) - byId('order').clientWidth) < 5",
        );
        assert!(page.eval("byId('order').clientWidth").as_u64() > Some(u64::from(width) / 2));
    }
}
