//! What `profdata` does with the shapes of a program that pgokit instrumented.

use pgokit_testkit::{Scratch, pgokit, profdata};
use serde_json::json;

use crate::stock::{merged, merged_by_stock};

/// With an argument, the branch and the switch mostly go the other way.
const PROGRAM: &str = "volatile int a, b, c;
__attribute__((noinline)) void step(int i, int rare) {
  /* edit */
  if ((i % 10 == 0) != rare) a++;
  else b += 2;
  switch (i % 7 ? rare : 2) { case 0: a--; break; case 1: b--; break; case 2: c--; break; }
}
int main(int n, char **v) { for (int i = 0; i < 10000; i++) step(i, n > 1); }
";

fn train(dir: &Scratch, name: &str, source: &str, arguments: &str) {
    dir.write("a.c", source);
    pgokit!(dir).words("instrument --passes own -- clang-22 -O1 -g a.c -o app").run();
    dir.cmd("./app").words(arguments).env("LLVM_PROFILE_FILE", format!("{name}.raw")).run();
    profdata!(dir).words(&format!("merge {name}.raw --program app -o {name}")).run();
}

#[test]
fn shapes_survive_text_that_llvm_still_reads() {
    let dir = Scratch::new();
    train(&dir, "old", PROGRAM, "");
    let shapes = |file| pgokit_profdata::Profile::read(dir.join(file)).unwrap().trailer;
    assert!(shapes("old").starts_with(b"PGOSHAPE"));
    for line in [
        "merge --text old",
        "merge --text old.raw --program app",
        "show --text --all-functions old",
    ] {
        let text = profdata!(dir).words(line).run().stdout;
        dir.write("text", &text);
        assert_eq!(merged_by_stock(&dir, 22, "text"), merged(&dir, "old"));
        dir.write("text", text.replace('\n', "\r\n"));
        merged(&dir, "text");
        assert_eq!(shapes("ours.profdata"), shapes("old"), "{line}");
    }
    dir.write("text", dir.read("text").replacen("shapes: UEdP", "shapes: UE?P", 1));
    profdata!(dir).words("merge text -o out").run().stderr_has("text: its shapes are damaged");
}

#[test]
fn diff_names_the_branches_that_flipped_also_after_an_edit() {
    let dir = Scratch::new();
    let flips = |arguments: &str| {
        let report = profdata!(dir).words("diff --json").words(arguments).run().json();
        assert_eq!(report["functions_without_shapes"], 0);
        let flips = report["flipped"].as_array().unwrap().iter();
        Vec::from_iter(flips.map(|flip| json!([flip["function"], flip["kind"], flip["line"]])))
    };
    let expected = [json!(["step", "branch", 2]), json!(["step", "branch", 4])];
    train(&dir, "old", PROGRAM, "");
    train(&dir, "new", PROGRAM, "rare");
    for arguments in ["old new", "old new.raw", "old.raw new.raw --program app"] {
        assert_eq!(flips(arguments), expected, "{arguments}");
    }
    profdata!(dir)
        .words("diff old new")
        .run()
        .stdout_has("90.0% ->  10.0%  step: the branch in block 0 (from line +2)");

    let edited = PROGRAM.replace("/* edit */", "if (c == 12345) b = 7;");
    train(&dir, "edited", &edited, "");
    assert!(flips("old edited").is_empty());
    train(&dir, "both", &edited, "rare");
    assert_eq!(flips("old both"), expected);
}
