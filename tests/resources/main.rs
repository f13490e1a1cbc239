//! `pgokit resources`, and the example of the guide to writing a pass.

mod amdgpu;
#[path = "../common/mod.rs"]
mod common;
mod machine_code;

use pgokit_testkit::{Cmd, Scratch, pgokit, repository};
use serde_json::Value;
use std::collections::BTreeMap;

fn usage(dir: &Scratch, arguments: &str) -> BTreeMap<String, Value> {
    let report = pgokit!(dir).words("resources --json").words(arguments).run().json();
    report["functions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|function| (function["name"].as_str().unwrap().to_owned(), function.clone()))
        .collect()
}

#[test]
fn the_example_pass_runs_in_opt_and_in_clang() {
    let summary = "down: indirect call, recursion\nplain: none\nscratch: dynamic alloca\ntop: dynamic alloca, indirect call, recursion\nup: indirect call, recursion\n";
    let output = Cmd::new(repository().join("examples/call-summary/run"))
        .run()
        .stdout_has(&format!("== opt\n{summary}== clang\n"));
    assert!(
        output
            .stdout
            .split("== clang")
            .nth(1)
            .unwrap()
            .contains("top: dynamic alloca, indirect call, recursion")
    );
}
