//! How long `explain` and `resources` take on large programs, and how long their pages take to open.

use pgokit_bench::{Bench, Table, Target, Variant, median, ratio, usage};
use pgokit_testkit::{Browser, Scratch, Workload};
use std::path::Path;
use std::time::Instant;

/// From asking for the page until its hottest function is drawn, in a browser that already runs.
fn seconds_to_open(page: &Path) -> f64 {
    let mut browser = Browser::start();
    let once = |_| {
        let start = Instant::now();
        browser.open(page, "");
        let seconds = start.elapsed().as_secs_f64();
        assert_eq!(browser.eval("document.querySelector('#graph .node') !== null"), true);
        seconds
    };
    median(&Vec::from_iter((0..5).map(once)))
}

fn main() {
    let (bench, dir) = (Bench::from_args(), Scratch::new());
    let profile = bench.train(&bench.build(Workload::SQLITE, Variant::instrumented()));
    let sqlite = bench.build(Workload::SQLITE, Variant::optimized(&profile).flags("-g"));
    let seconds = |command: pgokit_testkit::Cmd| usage(&command.dir(&dir)).wall_seconds;
    let mut table = Table::new("Reports", &["figure", "measured", "target"]);
    let mut row = |name: &str, figure: f64, most: f64| {
        table.row(&[&name, &ratio(figure), &Target::AtMost(most).judge(figure)])
    };

    let page = seconds(
        bench
            .pgokit()
            .arg("explain")
            .arg(sqlite.program())
            .arg("--profile")
            .arg(&profile)
            .words("--html page.html"),
    );
    row("seconds for SQLite's page", page, 5.0);
    row("its size in MB", dir.bytes("page.html").len() as f64 / 1e6, 10.0);
    let its_profile = bench.train(&bench.build(Workload::PYTHON, Variant::instrumented()));
    let python =
        bench.build(Workload::PYTHON, Variant::optimized(&its_profile).flags("-g")).program();
    let page = seconds(bench.pgokit().arg("explain").arg(python).words("--html python.html"));
    row("seconds for CPython's page", page, 10.0);
    row("its size in MB", dir.bytes("python.html").len() as f64 / 1e6, 30.0);
    row("seconds until Chromium has drawn it", seconds_to_open(&dir.join("python.html")), 1.0);
    row(
        "seconds for SQLite's resources",
        seconds(
            bench.pgokit().arg("resources").arg(sqlite.program()).arg("--profile").arg(&profile),
        ),
        2.0,
    );
    let [short, long] = [100_000, 400_000].map(|length| {
        let function = |index| format!(".type f{index},@function\nf{index}: push %rax\ncall f{}\npop %rax\nret\n.size f{index},.-f{index}\n", index + 1);
        dir.write("chain.s", (0..length).map(function).collect::<String>());
        dir.llvm("clang", 22).words("-c chain.s").run();
        seconds(bench.pgokit().words("resources chain.o"))
    });
    row("seconds for a chain of 100,000 functions", short, 2.0);
    row("time for four times the chain, over that", long / short, 6.0);
    println!("{table}");
}
