//! The page in a real browser, and the graph in Graphviz.

use crate::optimized;
use pgokit_testkit::{Scratch, pgokit};

const LOUD: &str = "</script><img src=x onerror=document.title='taken'>&lt\\\"";

fn explained() -> Scratch {
    let dir = Scratch::new();
    let branches: String =
        (0..500).map(|case| format!("  if (x == {}) sink += sink * {case};\n", 3 * case)).collect();
    dir.write("a.c", format!(
        "volatile int sink;\n__attribute__((noinline)) void loud(int x) __asm__(\"{LOUD}\");\nvoid loud(int x) {{\n  if (x % 3) sink++; // <!-- {LOUD}\n}}\n\
         __attribute__((noinline)) void large(int x) {{\n{branches}}}\nint main(void) {{ for (int i = 0; i < 90; i++) loud(i), large(i); }}"
    ));
    optimized(&dir, "clang-22 -O1 -g a.c", "./program", "a");
    dir
}

#[test]
fn the_page_searches_sorts_folds_and_keeps_text_as_text() {
    let dir = explained();
    pgokit!(dir).words("explain a --profile a.profdata --html page.html").run();
    let steps = r##"<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const names = () => all("#functions td:first-child").map((cell) => cell.textContent.slice(0, 5));
        const seen = { hottest: names(), nodes: all("#graph rect").length, strip: all("#order rect").length > 500, folded: /colder blocks/.test(all("#graph-title")[0].textContent) };
        all("th")[0].click();
        seen.sorted = names();
        all("#search")[0].value = "IMG";
        all("#search")[0].dispatchEvent(new Event("input"));
        all("#functions tr")[0].click();
        Object.assign(seen, { found: names(), source: all("#source div")[1].textContent.includes("<img"), images: all("img").length });
        document.documentElement.textContent = JSON.stringify(seen);
    </script>"##;
    dir.write("driven.html", dir.read("page.html") + steps);
    let browser = dir
        .cmd("chromium")
        .words("--headless --no-sandbox --disable-gpu --disable-background-networking --dump-dom");
    let page = browser
        .arg(format!("--user-data-dir={}", dir.join("browser").display()))
        .arg(dir.join("driven.html"))
        .run()
        .stdout;
    let seen: serde_json::Value = serde_json::from_str(
        &page[page.find('{').unwrap()..=page.rfind('}').unwrap()].replace("&lt;", "<"),
    )
    .unwrap();
    let expected = serde_json::json!({
        "hottest": ["large", "</scr", "main"], "nodes": 36, "strip": true, "folded": true,
        "sorted": ["</scr", "large", "main"], "found": ["</scr"], "source": true, "images": 0,
    });
    assert_eq!(seen, expected);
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
