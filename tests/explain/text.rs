//! A program's text stays text, in the page and in Graphviz.

use crate::optimized;
use crate::page::{open, text};
use pgokit_testkit::{Scratch, pgokit};

const LOUD: &str = "</script><img src=x onerror=document.title='taken'>&lt\\\"";

fn explained() -> Scratch {
    let dir = Scratch::new();
    dir.write("a.c", format!(
        "volatile int sink;\n__attribute__((noinline)) void loud(int x) __asm__(\"{LOUD}\");\nvoid loud(int x) {{\n  if (x % 3) sink++; // é <!-- {LOUD}\n}}\n\
         int main(void) {{ for (int i = 0; i < 90; i++) loud(i); }}"
    ));
    optimized(&dir, "clang-22 -O1 -g a.c", "./program", "a");
    dir
}

#[test]
fn the_page_shows_names_and_source_as_they_are_however_the_file_was_saved() {
    let dir = explained();
    let source = dir.read("a.c");
    let wide = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n")).into_bytes();
    let pages = [source.into_bytes(), windows, wide].map(|saved: Vec<u8>| {
        dir.write("a.c", saved);
        pgokit!(dir).words("explain a --html page.html").run();
        dir.read("page.html")
    });
    assert!(pages[0] == pages[1] && pages[0] == pages[2]);

    let mut page = open(&dir.join("page.html"), "");
    page.click("byId('search')");
    page.type_text("IMG");
    page.press("Enter");
    assert!(text(&mut page, "#full-name").starts_with(&LOUD.replace('\\', "")));
    assert!(text(&mut page, "#source").contains(&format!("é <!-- {LOUD}")));
    assert_eq!(page.eval("all('img').length"), 0);
}

#[test]
fn graphviz_draws_names_as_they_are() {
    let dir = explained();
    let name = LOUD.replace('\\', "");
    let graph = pgokit!(dir).args(["explain", "a", "--function", &name, "--dot"]).run().stdout;
    dir.cmd("dot")
        .arg("-Tsvg")
        .stdin(graph)
        .run()
        .stdout_has("&lt;/script&gt;&lt;img")
        .stdout_has("&amp;lt&quot;")
        .stdout_has("66.67%");
}
