//! `show`, `overlap` and `order`.

use crate::stock::{SAMPLE, assert_prints_as_llvm};
use pgokit_testkit::{Scratch, profdata};
use rstest::rstest;
use serde_json::json;

fn folder() -> Scratch {
    let dir = Scratch::new();
    dir.write("text", SAMPLE);
    dir.write("other", ":ir\na\n1\n3\n1\n50\n9\n3\n0\n2\n1\nc:4\n0\n1\n1\n1\n8:1\n2\n1\n0\n\nc\n9\n1\n5\n\nnew\n1\n1\n8\n\nhot\n1\n1\n0\n");
    dir.write("front-end", "f\n1\n2\n3\n4\n\nhot\n1\n1\n18446744073709551615\n");
    dir.write("second", ":csir\nf\n1\n1\n3\n\nf\n1152921504606846977\n2\n8\n9\n");
    dir.write("idle", ":ir\na\n1\n1\n0\n");
    dir.llvm("llvm-profdata", 22).words("merge --keep-vtable-symbols text -o indexed").run();
    dir
}

#[rstest]
#[case("")]
#[case("-all-functions -counts -ic-targets -memop-sizes -show-vtables")]
#[case("--function=c --counts --showcs")]
#[case("--detailed-summary --binary-ids --profile-version --temporal-profile-traces")]
#[case("--detailed-summary --detailed-summary-cutoffs=999999,1,500000")]
#[case("--topn 2 --hot-func-list")]
#[case("--value-cutoff=8 --all-functions --topn=9")]
#[case("--value-cutoff=8 --list-below-cutoff")]
#[case("--covered")]
#[case("--text --all-functions")]
fn show_prints_what_llvm_prints(#[case] flags: &str) {
    let dir = folder();
    for file in ["text", "indexed", "front-end", "second"]
        .into_iter()
        .filter(|&file| file != "second" || !flags.contains("--hot"))
    {
        assert_prints_as_llvm(&dir, &format!("show {flags} {file}"));
    }
}

#[test]
fn overlap_prints_what_llvm_prints() {
    let dir = folder();
    for arguments in [
        "text indexed",
        "indexed other --value-cutoff=20",
        "other text --function=a",
        "second second --cs",
    ] {
        assert_prints_as_llvm(&dir, &format!("overlap {arguments}"));
    }
    profdata!(dir).words("overlap text idle").run().stdout_has("profile idle is 0");
    let report =
        profdata!(dir).words("overlap text indexed --json --demangle --function d").run().json();
    assert_eq!(
        (report["edges"]["base_sum"].clone(), report["functions"][0]["name"].clone()),
        (json!(943), json!("d(int)"))
    );
    assert!((report["edges"]["overlap"].as_f64().unwrap() - 1.0).abs() < 1e-9);
}

#[test]
fn json_has_functions_in_full_and_names_stay_text() {
    let dir = folder();
    let report = profdata!(dir).words("show --json --demangle --topn 2 indexed").run().json();
    assert_eq!(
        (&report["summary"]["total_count"], &report["functions"][0]["name"]),
        (&json!(943), &json!("d(int)"))
    );
    assert_eq!(
        report["functions"][1]["call_targets"],
        json!([[{"name": "dir/x.c;b", "count": 5}, {"name": "c", "count": 1}], []])
    );
    dir.write("loud", "a\x1b[2Jb\n1\n1\n1\n");
    assert!(
        !profdata!(dir)
            .words("show --all-functions loud")
            .run()
            .stdout_has("[2Jb")
            .stdout
            .contains('\x1b')
    );
}

#[test]
fn order_keeps_functions_that_run_together_on_the_same_pages() {
    let dir = folder();
    profdata!(dir)
        .words("order indexed")
        .run()
        .stdout_has("# Ordered 3 functions\n")
        .stdout_has("# dir/x.c\nb\n");
    profdata!(dir).words("order other").fails().stderr_has("no temporal traces");

    // Four ways to start, each with 64 functions of its own after 32 common ones.
    let name = |way: usize, step: usize| format!("f{}_{step}", if step < 32 { 9 } else { way });
    let trace =
        |way| format!("1\n{}\n", Vec::from_iter((0..96).map(|step| name(way, step))).join(","));
    let names: std::collections::BTreeSet<String> =
        (0..4).flat_map(|way| (0..96).map(move |step| name(way, step))).collect();
    let traces: String = (0..8).map(|way| trace(way % 4)).collect();
    dir.write(
        "traced",
        format!(
            ":ir\n:temporal_prof_traces\n8\n8\n{traces}{}",
            names.iter().map(|name| format!("{name}\n1\n1\n1\n")).collect::<String>()
        ),
    );
    let area = |output: pgokit_testkit::Output| {
        output.stdout.lines().nth(1).unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let line = "order --num-test-traces=4 traced";
    let ours = area(profdata!(dir).words(line).run());
    assert_eq!(ours, 4.0 * 32.0 * (1.0 + 2.0 + 3.0));
    assert!(ours <= area(dir.llvm("llvm-profdata", 22).words(line).run()));
}

#[rstest]
#[case(1, 30, 8, 10)]
#[case(2, 10, 5, 50)]
#[case(3, 3, 3, 0)]
fn order_faults_no_more_than_llvms_on_traces_that_it_has_not_seen(
    #[case] seed: u64,
    #[case] modules: u64,
    #[case] used: usize,
    #[case] skipped_in_100: u64,
) {
    let dir = Scratch::new();
    // Each run goes through some modules of 45 functions, and skips a few functions of each.
    let mut random = crate::random::Random(seed);
    let mut text = String::from(":ir\n:temporal_prof_traces\n24\n24\n");
    for _ in 0..24 {
        let mut visited = Vec::from_iter(0..modules);
        visited[1..].sort_by_cached_key(|_| random.below(1000));
        let functions = visited[..used].iter().flat_map(|module| 45 * module..45 * (module + 1));
        let ran = functions.filter(|_| random.below(100) >= skipped_in_100);
        text +=
            &format!("1\n{}\n", ran.map(|function| format!("f{function},")).collect::<String>());
    }
    text.extend((0..45 * modules).map(|function| format!("f{function}\n1\n1\n1\n")));
    dir.write("traced", text);
    let line = "order --num-test-traces=6 traced";
    let [ours, stock] = [profdata!(dir).words(line).run().stdout, crate::stock::stock(&dir, line)]
        .map(|order| {
            let area: f64 =
                order.lines().nth(1).unwrap().rsplit(' ').next().unwrap().parse().unwrap();
            let mut names = Vec::from_iter(
                order.lines().filter(|line| !line.starts_with('#')).map(str::to_owned),
            );
            names.sort();
            (area, names)
        });
    assert_eq!(ours.1, stock.1);
    assert!(ours.0 <= stock.0, "{seed}: {} and {}", ours.0, stock.0);
}
