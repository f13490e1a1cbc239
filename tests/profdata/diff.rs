//! `profdata diff`.

use pgokit_testkit::{Scratch, profdata};
use serde_json::{Value, json};

use crate::random::Random;

fn column(report: &Value, list: &str, key: &str) -> Value {
    report[list].as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

#[test]
fn hot_functions_that_came_went_or_changed_are_listed() {
    let dir = Scratch::new();
    // Each function's hash and counters, before and now.
    let functions = [
        ("steady", "1 2 9000 1000", "1 2 27300 2900"),
        ("even", "1 2 5100 4900", "1 2 14700 15300"),
        ("gone", "1 1 8000", ""),
        ("cooled", "1 1 7000", "1 1 2"),
        ("born", "", "1 1 90000"),
        ("warmed", "1 1 1", "1 1 20000"),
        ("edited", "1 1 6000", "2 2 9000 9000"),
        ("turned", "1 2 4500 500", "1 2 1500 13500"),
        ("caller", "1 1 4000 1 0 1 2 gone:3900 steady:100", "1 1 12000 1 0 1 1 steady:12000"),
        ("cold", "1 2 9 0", "2 1 3"),
        ("_ZN1a1b17h0000000000000000E", "1 1 3000", ""),
        ("_ZN1a1b17h1111111111111111E", "", "1 1 9000"),
    ];
    for (side, file) in ["old", "new"].into_iter().enumerate() {
        let records = functions.iter().map(|&(name, old, new)| (name, [old, new][side]));
        let text: String = records
            .filter(|(_, rest)| !rest.is_empty())
            .map(|(name, rest)| format!("{name} {rest} "))
            .collect();
        dir.write(file, format!(":ir {text}").replace(' ', "\n"));
    }
    let report = profdata!(dir).words("diff old new --json --demangle").run().json();
    assert_eq!(column(&report, "came", "name"), json!(["born", "warmed"]));
    assert_eq!(column(&report, "went", "name"), json!(["gone", "cooled"]));
    assert_eq!(report["came"][0]["old_share"], Value::Null);
    assert_eq!(column(&report, "changed", "name"), json!(["edited", "turned", "caller", "a::b"]));
    assert_eq!(
        column(&report, "changed", "changes"),
        json!([["code"], ["counts", "branches"], ["branches"], ["symbol"]])
    );
    assert_eq!(column(&report, "flipped", "kind"), json!(["counters", "call"]));
    assert_eq!(report["flipped"][1]["new_target"], "steady");
    assert!((report["stale_share"].as_f64().unwrap() - 164_000.0 / 224_205.0).abs() < 1e-9);

    profdata!(dir)
        .words("diff old new --topn 1")
        .run()
        .stdout_has("Stale: 73.1% of the new counts")
        .stdout_has("Came (2):\n  absent ->  40.1%  born\n  and 1 more\n")
        .stdout_has("90.0% ->  10.0%  turned: counter 1 overtook counter 0");
    profdata!(dir).words("merge --weighted-input=50,old -o longer").run();
    profdata!(dir)
        .words("diff old longer")
        .run()
        .stdout_has("No hot function came, went or changed.");
}

#[test]
fn sample_profiles_are_compared_too() {
    let dir = Scratch::new();
    dir.write("old", "same:1:1\n 1: 900\nmoved:1:1\n 1: 900\n 2: 10\ngone:1:1\n 1: 800\n");
    dir.write("new", "same:1:1\n 1: 900\nmoved:1:1\n 1: 10\n 2: 900\nborn:1:1\n 1: 800\n");
    let report = profdata!(dir).words("diff --sample old new --json").run().json();
    let lists = ["came", "went", "changed"].map(|list| column(&report, list, "name"));
    assert_eq!(lists, [json!(["born"]), json!(["gone"]), json!(["moved"])]);
}

/// 4,000 samples of 40 functions with 30 lines each, of which later functions get fewer. The first
/// function runs only its first `lines`.
fn recording(seed: u64, lines: u64) -> String {
    let (mut random, mut counts) = (Random(seed), [[0; 30]; 40]);
    for _ in 0..4000 {
        let function = (0..4).map(|_| random.below(40)).min().unwrap();
        let line = random.below(if function == 0 { lines } else { 30 });
        counts[function as usize][line as usize] += 1;
    }
    let mut text = String::new();
    for (function, lines) in counts.iter().enumerate().filter(|(_, lines)| **lines != [0; 30]) {
        text += &format!("f{function}:{}:0\n", lines.iter().sum::<u64>());
        text.extend((1..).zip(lines).map(|(line, count)| format!(" {line}: {count}\n")));
    }
    text
}

#[test]
fn the_noise_of_sampling_is_no_change() {
    let dir = Scratch::new();
    dir.write("old", recording(0, 30));
    for seed in 1..6 {
        dir.write("again", recording(seed, 30));
        profdata!(dir)
            .words("diff --sample old again")
            .run()
            .stdout_has("No hot function came, went or changed.");
        dir.write("new", recording(seed, 5));
        let report = profdata!(dir).words("diff --sample old new --json").run().json();
        assert_eq!(column(&report, "changed", "name"), json!(["f0"]));
    }
}
