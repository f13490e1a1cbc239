//! How long `explain` and `resources` take on large programs.

use pgokit_bench::{Bench, Table, Target, Variant, ratio, usage};
use pgokit_testkit::{Scratch, Workload};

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
