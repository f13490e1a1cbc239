//! The counts that `explain` gives, beside those that are known.

use crate::common::{profile_use, stage};
use crate::optimized;
use crate::page::{open, search, text};
use crate::programs::LUA;
use pgokit_testkit::{Cmd, Input, Scratch, in_each_clang, pgokit, profdata};
use serde_json::{Value, json};
use std::collections::HashMap;

/// Five instructions in each of 300,000 rounds, and three stops.
const DISPATCHES: u64 = 1_500_003;

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The number in a tooltip such as `b3 ran ~1,500 times`, and whether it is marked as an estimate.
fn times(tooltip: &Value) -> (u64, bool) {
    let figure =
        tooltip.as_str().unwrap().split(" time").next().unwrap().rsplit(' ').next().unwrap();
    (figure.replace([',', '~'], "").parse().unwrap(), figure.starts_with('~'))
}

fn interpreter(compiler: &str) -> Scratch {
    let dir = Scratch::new();
    let source = stage(&dir, "tests/explain/programs/interpreter.c");
    optimized(&dir, &format!("{compiler} -O2 -g -fno-unroll-loops {source}"), "./program", "a");
    dir
}

#[test]
fn source_graph_and_strip_have_the_counts_of_an_interpreter() {
    let dir = interpreter("clang-22");
    pgokit!(dir).words("explain a --html page.html").run();
    let (mut page, source) = (open(&dir.join("page.html"), "#run"), dir.read("interpreter.c"));
    let line_of = |code: &str| 1 + source.lines().position(|line| line.contains(code)).unwrap();
    for line in source.lines() {
        let Some((_, known)) = line.split_once("// runs ") else { continue };
        let known = (known.parse().unwrap(), false);
        page.click(&format!("sourceLine({})", line_of(line)));
        assert_eq!(times(&page.eval("all('#source .chosen .count')[0].title")), known, "{line}");
        for tooltips in
            ["texts('#graph .related title')", "all('#order .related').map((block) => block.title)"]
        {
            let found = Vec::from_iter(items(&page.eval(tooltips)).iter().map(times));
            assert!(found.contains(&known), "{line}: {tooltips} has {found:?}");
        }
    }
    let labels = page.eval("texts('#graph .label')");
    for label in ["true: 99.5%", "false: 0.5%", "goto: 40%"] {
        assert!(items(&labels).contains(&json!(label)), "{label} in {labels}");
    }
    assert!(items(&page.eval("texts('#graph text')")).contains(&json!("left % 200 != 0")));
    let jumps = page.eval("all('#jumps > div').map((jump) => jump.title)");
    assert!(!items(&jumps).is_empty());
    assert!(items(&jumps).iter().all(|jump| times(jump).0 <= DISPATCHES), "{jumps}");

    // The call keeps its own count, and the loop that was inlined there has its own function.
    page.click(&format!("sourceLine({})", line_of("sum(rounds);")));
    assert!(text(&mut page, "#selection").starts_with("interpreter.c:25 ran 300,000 times."));
    search(&mut page, "sum");
    assert!(text(&mut page, "#facts").contains("called 300,000 times"));
    page.click("byId('hottest')");
    assert!(text(&mut page, "#selection").starts_with("interpreter.c:7 ran 1,800,000 times."));
}

/// How often each instruction of a program ran, by its address in the file.
fn executed(program: &Cmd, dir: &Scratch, name: &str) -> HashMap<u64, u64> {
    let options = "--tool=callgrind --dump-instr=yes --dump-line=no --compress-pos=no --compress-strings=no --skip-plt=no --callgrind-out-file=executed";
    dir.cmd("valgrind").words(options).wrap(program.clone()).run();
    let (mut counts, mut is_ours, mut is_call) = (HashMap::new(), false, false);
    for line in dir.read("executed").lines() {
        if let Some(object) = line.strip_prefix("ob=") {
            is_ours = object.ends_with(&format!("/{name}"));
        }
        // The line after `calls=` has the cost of the whole call.
        if let Some((address, count)) =
            line.strip_prefix("0x").and_then(|rest| rest.split_once(' '))
            && is_ours
            && !is_call
        {
            *counts.entry(u64::from_str_radix(address, 16).unwrap()).or_default() +=
                count.parse::<u64>().unwrap();
        }
        is_call = line.starts_with("calls=");
    }
    counts
}

/// For each machine block whose count is not marked as an estimate: that count, and the true one.
fn unmarked(report: &Value, executed: &HashMap<u64, u64>) -> Vec<[u64; 2]> {
    let blocks =
        items(&report["functions"]).iter().flat_map(|function| items(&function["order"]["blocks"]));
    let pair = |block: &Value| {
        let truth = executed.get(&block["address"].as_u64().unwrap());
        [block["count"].as_u64().unwrap(), truth.copied().unwrap_or(0)]
    };
    let unmarked = blocks.filter(|block| block["is_estimate"] == false && block["bytes"] != 0);
    unmarked.map(pair).filter(|&pair| pair != [0, 0]).collect()
}

in_each_clang!(in_each_clang_with_block_maps_unmarked_counts_are_what_the_processor_ran);
fn in_each_clang_with_block_maps_unmarked_counts_are_what_the_processor_ran(version: u32) {
    let dir = interpreter(&format!("clang-{version}"));
    let output = pgokit!(dir).words("explain a --json").run();
    assert_eq!(output.json()["functions"][0]["calls"]["count"], 300_000);
    if version < 19 {
        output.stderr_has("no block map");
        return;
    }
    // valgrind cannot read clang's DWARF 5.
    dir.sh("strip -g a -o stripped").run();
    let pairs = unmarked(&output.json(), &executed(&dir.cmd("./stripped"), &dir, "stripped"));
    assert!(
        pairs.len() >= 8 && pairs.iter().all(|[ours, truth]| ours == truth),
        "{version}: {pairs:?}"
    );
}

#[test]
fn in_lua_nearly_all_unmarked_counts_are_what_the_processor_ran() {
    let (dir, program) = (LUA.staged(), LUA.built().join("lua"));
    dir.cmd("strip").args(["-g", "-o", "lua"]).arg(&program).run();
    let executed = executed(&LUA.workload.command(&dir, Input::Tiny), &dir, "lua");
    let pairs =
        unmarked(&pgokit!().arg("explain").arg(&program).arg("--json").run().json(), &executed);
    // The profile itself is off around `longjmp`, and where hashes of addresses steer the program.
    let wrong = pairs.iter().filter(|&&[ours, truth]| 100 * ours.abs_diff(truth) > truth).count();
    assert!(pairs.len() > 1000 && 20 * wrong < pairs.len(), "{wrong} of {}", pairs.len());
}

#[test]
fn a_thread_that_idles_ranks_by_what_it_ran() {
    let dir = Scratch::new();
    dir.write("a.c", "#include <pthread.h>\n#include <unistd.h>\nvolatile int naps, sink;
        static void *idle(void *none) { for (;;) { if (++naps >= 20) pause(); } }
        __attribute__((noinline)) void work(void) { for (int i = 0; i < 100000; i++) sink += i; }
        int main(void) { pthread_t thread; pthread_create(&thread, 0, idle, 0); work(); while (naps < 20) usleep(1000); }");
    optimized(&dir, "clang-22 -O2 -pthread a.c", "./program", "a");
    let report = pgokit!(dir).words("explain a --json").run().json();
    let functions = items(&report["functions"]);
    assert_eq!(
        (&functions[0]["name"], &functions[0]["is_estimate"]),
        (&json!("work"), &json!(false))
    );
    assert!(report["taken_branches"][0]["function"] == "work");
    let idle = functions.iter().find(|function| function["name"] == "idle").unwrap();
    let blocks = items(&idle["blocks"]).iter().chain(items(&idle["order"]["blocks"]));
    let most = blocks.map(|block| block["count"].as_u64().unwrap()).max().unwrap();
    assert!((19..=40).contains(&most), "{idle}");
}

#[test]
fn counts_that_were_worked_out_are_marked() {
    let dir = interpreter("clang-22");
    let explain = |file| pgokit!(dir).args(["explain", file, "--function", "run"]).run();
    explain("a").stdout_has("entry count: 3\n");
    dir.write(
        "interpreter.c",
        dir.read("interpreter.c").replace("sink += 7;", "if (sink) sink += 7;"),
    );
    profdata!(dir).words("merge raw --program program -o p.profdata").run();
    let build = "clang-22 -O2 -g -fno-unroll-loops interpreter.c -o edited";
    profile_use(&dir, "").words(build).run();
    explain("edited").stdout_has("entry count: ~");
}
