//! Probabilities, frequencies and orders of real programs and generated ones.

use crate::common::profile_use;
use crate::programs::{CPP, LUA, Program, build};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;
use serde_json::Value;
use std::collections::BTreeMap;
use std::fmt::Write;

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// The lines that a printer pass gives for each function.
fn printed(dir: &Scratch, file: &str, pass: &str) -> BTreeMap<String, Vec<String>> {
    let output = dir
        .llvm("opt", 22)
        .args([&format!("-passes=print<{pass}>"), "-disable-output", file])
        .run()
        .stderr;
    let functions = output.split("Printing analysis").skip(1).map(|part| {
        let (title, rest) = part.split_once('\n').unwrap();
        (
            title.rsplit('\'').nth(1).unwrap().to_owned(),
            rest.lines().skip(1).map(str::to_owned).collect(),
        )
    });
    functions.collect()
}

fn is_reducible(blocks: &[Value]) -> bool {
    let mut next: BTreeMap<u64, std::collections::BTreeSet<u64>> = (0..)
        .zip(blocks)
        .map(|(id, block)| {
            (id, items(&block["successors"]).iter().map(|to| to.as_u64().unwrap()).collect())
        })
        .collect();
    loop {
        let mut from: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        next.iter().for_each(|(&id, targets)| {
            targets
                .iter()
                .filter(|&&to| to != id)
                .for_each(|&to| from.entry(to).or_default().push(id))
        });
        let Some((&block, parent)) = from.iter().find(|(_, parents)| parents.len() == 1) else {
            return from.is_empty();
        };
        let targets = next.remove(&block).unwrap();
        next.entry(parent[0]).and_modify(|own| {
            *own = own.union(&targets).copied().filter(|&to| to != block).collect()
        });
    }
}

/// Returns how many weighted branches and how many frequencies were compared.
fn check_ir(dir: &Scratch, file: &str) -> [usize; 2] {
    let report = pgokit!(dir).args(["explain", file, "--json"]).run().json();
    let (probabilities, frequencies, mut compared) =
        (printed(dir, file, "branch-prob"), printed(dir, file, "block-freq"), [0; 2]);
    for function in items(&report["functions"]) {
        let (symbol, blocks) = (
            function["symbol"].as_str().unwrap().rsplit(';').next().unwrap(),
            items(&function["blocks"]),
        );
        let mut lines = probabilities[symbol].iter();
        let branches: BTreeMap<u64, &[Value]> = items(&function["branches"])
            .iter()
            .map(|branch| (branch["block"].as_u64().unwrap(), items(&branch["edges"])))
            .collect();
        for (id, block) in (0..).zip(blocks) {
            for (to, line) in items(&block["successors"]).iter().zip(&mut lines) {
                let Some(edges) = branches.get(&id).filter(|edges| !edges[0]["weight"].is_null())
                else {
                    continue;
                };
                // LLVM prints the sum of all edges to one block.
                let sum: u64 = edges
                    .iter()
                    .filter(|edge| edge["to"] == *to)
                    .map(|edge| edge["probability"].as_u64().unwrap())
                    .sum();
                assert!(
                    line.contains(&format!("probability is {:#010x} /", sum.min(1 << 31))),
                    "{symbol}: {sum:#x} in {line}"
                );
                compared[0] += 1;
            }
        }
        let theirs = frequencies[symbol].iter().filter_map(|line| {
            line.split_once("float = ")?.1.split(',').next()?.parse::<f64>().ok()
        });
        for (block, expected) in blocks.iter().zip(theirs).filter({
            let is_moderate = blocks.iter().all(|block| block["frequency"].as_f64().unwrap() < 1e6);
            let is_reducible = is_moderate && blocks.len() < 400 && is_reducible(blocks);
            move |_| is_reducible
        }) {
            // LLVM's fixed point runs out far from one run for each entry.
            let ours = block["frequency"].as_f64().unwrap();
            assert!(
                (ours - expected).abs() <= 0.01 * expected + 1e-3,
                "{symbol} {}: {ours} against {expected}",
                block["name"]
            );
            compared[1] += 1;
        }
    }
    compared
}

/// Returns the report.
fn check_order(dir: &Scratch, program: &str) -> Value {
    let maps = dir
        .llvm("llvm-readobj", 22)
        .words("--bb-addr-map --elf-output-style=JSON")
        .arg(program)
        .run()
        .json();
    let mut expected = BTreeMap::new();
    for map in items(&maps[0]["BBAddrMap"]) {
        let range = &map["Function"]["BB Ranges"][0];
        let block = |block: &Value| {
            [&block["ID"], &block["Offset"], &block["Size"]].map(|field| field.as_u64().unwrap())
        };
        expected.insert(
            range["Base Address"].as_u64().unwrap(),
            Vec::from_iter(items(&range["BB Entries"]).iter().map(block)),
        );
    }
    let report = pgokit!(dir).args(["explain", program, "--json"]).run().json();
    let orders: Vec<_> = items(&report["functions"])
        .iter()
        .filter_map(|function| function["order"]["blocks"].as_array())
        .collect();
    for blocks in &orders {
        let start = blocks[0]["address"].as_u64().unwrap();
        let block = |block: &Value| {
            [
                block["id"].as_u64().unwrap(),
                block["address"].as_u64().unwrap() - start,
                block["bytes"].as_u64().unwrap(),
            ]
        };
        assert_eq!(Vec::from_iter(blocks.iter().map(block)), expected[&start]);
    }
    assert!(orders.len() > 30);
    report
}

fn check_workload(program: &Program) -> Value {
    let (dir, workload) = (program.staged(), program.workload);
    // Under full LTO, the linker keeps all of the program's optimized IR in one file.
    profile_use(&dir, "")
        .wrap(build(workload, &dir, "-flto").env("LDFLAGS", "-fuse-ld=lld-22 -Wl,--save-temps"))
        .run();
    let [branches, frequencies] =
        check_ir(&dir, &format!("{}.0.2.internalize.bc", workload.program));
    assert!(branches > 1000 && frequencies > 1000, "{branches} {frequencies}");
    check_order(&dir, workload.program)
}

#[test]
fn lua() {
    check_workload(&LUA);
}

#[test]
fn cpp() {
    assert!(!items(&check_workload(&CPP)["promoted_calls"]).is_empty());
}

#[test]
fn generated_weights_with_overflow_zeros_repeats_and_unreachable_successors() {
    let mut seed = 1_u64;
    let mut below = |limit: u64| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 32) % limit
    };
    let mut ir = String::from("declare void @stop() noreturn\ndeclare void @rare() cold\n");
    for function in 0..600 {
        let blocks = 3 + below(8);
        writeln!(ir, "define void @f{function}(i32 %x) {{").unwrap();
        for block in 0..blocks {
            writeln!(ir, "b{block}:{}", if below(9) == 0 { " call void @rare()" } else { "" })
                .unwrap();
            if block + 1 == blocks || block > 0 && below(4) == 0 {
                writeln!(
                    ir,
                    "{}",
                    ["ret void", "unreachable", "unreachable", "call void @stop()\nunreachable"]
                        [below(4) as usize]
                )
                .unwrap();
                continue;
            }
            // Half of the functions have no loop, where huge weights would outrun LLVM's
            // frequencies.
            let has_loops = function % 2 == 0;
            let cases: String = (0..1 + below(4))
                .map(|case| {
                    format!(
                        "i32 {case}, label %b{} ",
                        if has_loops {
                            1 + below(blocks - 1)
                        } else {
                            block + 1 + below(blocks - block - 1)
                        }
                    )
                })
                .collect();
            let weight = |_| {
                format!(
                    ", i32 {}",
                    if has_loops {
                        1 + below(1000)
                    } else {
                        [0, below(9), below(1 << 32), u32::MAX.into()][below(4) as usize]
                    }
                )
            };
            let weights: String = (0..=cases.matches("label").count()).map(weight).collect();
            writeln!(
                ir,
                "switch i32 %x, label %b{} [{cases}], !prof !{{!\"branch_weights\"{weights}}}",
                block + 1
            )
            .unwrap();
        }
        ir.push_str("}\n");
    }
    let dir = Scratch::new();
    dir.write("messy.ll", ir);
    dir.llvm("opt", 22).words("-passes=unreachableblockelim messy.ll -o a.bc").run();
    assert!(check_ir(&dir, "a.bc")[0] > 5000);
}

#[rstest]
#[case("clang-22 -O2", "tests/passes/cases/branches.c")]
#[case("clang-22 -O2 -g", "tests/passes/cases/branches.c")]
#[case("rustc -O -g -Ccodegen-units=1", "tests/explain/programs/shapes.rs")]
fn what_a_build_keeps_does_not_change_its_code(#[case] compiler: &str, #[case] source: &str) {
    let dir = Scratch::new();
    let compile = format!("{compiler} {}", crate::common::stage(&dir, source));
    crate::optimized(&dir, &compile, "./program 1000", "kept");
    profile_use(&dir, "--no-explain").words(&compile).words("-o bare").run();
    let [kept, bare] = ["kept", "bare"].map(|name| {
        dir.llvm("llvm-objcopy", 22)
            .args(["-Obinary", "-R.note.gnu.build-id", name, "-"])
            .run()
            .stdout_bytes
    });
    assert!(kept[64..] == bare[64..]);
}
