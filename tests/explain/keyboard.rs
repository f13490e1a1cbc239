//! The page's focus, keys and small windows.

use crate::page::{holds, open, text};
use crate::programs::{CPP, LUA, Program, RUST};
use rstest::rstest;
use serde_json::json;

#[rstest]
#[case(&CPP, "#lexer::scan")]
#[case(&RUST, "#PikeVM::search")]
fn the_full_name_covers_nothing_and_escape_closes_it(
    #[case] program: &Program,
    #[case] function: &str,
) {
    let mut page = open(&program.page(), function);
    page.click("byId('full-summary')");
    holds(
        &mut page,
        "byId('full').open && byId('full-name').getBoundingClientRect().bottom <= byId('graph-pane').getBoundingClientRect().top",
    );
    page.press("Escape");
    holds(&mut page, "!byId('full').open && document.activeElement === byId('full-summary')");
}

#[rstest]
#[case(&LUA, "#luaH_newkey")]
#[case(&RUST, "#PikeVM::search")]
fn keys_go_on_from_what_was_chosen(#[case] program: &Program, #[case] function: &str) {
    let mut page = open(&program.page(), function);
    page.eval("var at = (pane, kind) => all(pane).findIndex((item) => item.matches(kind))");
    for (pane, items) in [("graph", "#graph .node.block"), ("order", "#order > div")] {
        // A line with a single block, which is neither among the first nor the last.
        page.eval(&format!(
            "all('#source .line').find((line) => press(line) && all('#{pane} .related').length === 1 && at('{items}', '.related') > 2 && at('{items}', '.related') < all('{items}').length - 1)"
        ));
        let related = page.eval(&format!("at('{items}', '.related')")).as_u64().unwrap();
        assert!(related > 2);
        page.eval(&format!("byId('{pane}').focus()"));
        page.press("ArrowDown");
        assert_eq!(page.eval(&format!("at('{items}', '.chosen')")), related + 1);
    }

    page.click("byId('hottest')");
    page.eval("all('#selection button')[0].focus()");
    page.press("Enter");
    assert!(text(&mut page, "#selection").starts_with("The block"));
    holds(&mut page, "byId('selection').contains(document.activeElement)");
}

#[rstest]
#[case(&LUA, "#luaV_execute")]
#[case(&CPP, "#serializer::dump_escaped")]
#[case(&RUST, "#PikeVM::search")]
fn a_small_window_cuts_off_no_title_and_no_jump(#[case] program: &Program, #[case] function: &str) {
    let mut page = open(&program.page(), function);
    page.resize(900, 600);
    page.settle();
    let cut = "all('#subject, #name, #facts, #graph-title, #jumps span').filter((it) => it.scrollWidth > it.clientWidth + 1).map((it) => it.textContent)";
    assert_eq!(page.eval(cut), json!([]));
    holds(
        &mut page,
        "all('#jumps > div').length > 2 && all('#jumps > div > :last-child').every((it) => it.clientWidth > 150)",
    );
    holds(
        &mut page,
        "document.documentElement.scrollHeight <= innerHeight && byId('graph').clientHeight > 200",
    );
}
