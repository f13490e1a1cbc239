//! Builds a later release with an earlier one's profile.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use pgokit_bench::{
    Bench, Build, Table, Target, Variant, cached, in_parallel, median, ratio, usage,
};
use pgokit_testkit::{Input, Scratch, Workload};
use serde_json::Value;

/// The earlier and the later release. Nothing was tuned on the last two pairs.
const PAIRS: [(&str, Workload, Workload); 5] = [
    (
        "SQLite 3.46 → 3.50",
        Workload::SQLITE.using("libsqlite3-sys", "0.30.1", "sqlite3"),
        Workload::SQLITE,
    ),
    ("Lua 5.4.6 → 5.4.9", Workload::LUA.using("lua-src", "546.0.2", "lua-5.4.6"), Workload::LUA),
    ("Rust, older dependencies", Workload::RUST.locked_by("Cargo.older.lock"), Workload::RUST),
    (
        "zstd 1.5.5 → 1.6.0 (held out)",
        Workload::ZSTD.using("zstd-sys", "2.0.9+zstd.1.5.5", "zstd/lib"),
        Workload::ZSTD,
    ),
    ("jaq 2.1 → 2.3 (held out)", Workload::JAQ.using("jaq", "2.1.0", ""), Workload::JAQ),
];

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// The profile with shapes, and without.
fn profiles(bench: &Bench, workload: Workload) -> [PathBuf; 2] {
    let build = bench.build(workload, Variant::instrumented());
    let plain = bench.train(&build);
    let folder = cached("shaped", &plain, |folder| {
        bench
            .profdata()
            .arg("merge")
            .arg(&plain)
            .arg("--program")
            .arg(build.program())
            .arg("-o")
            .arg(folder.join("shaped"))
            .run();
    });
    [folder.join("shaped"), plain]
}

fn applied(build: &Build) -> f64 {
    let log = build.log();
    log.split_once("applied ")
        .and_then(|(_, rest)| rest.split('%').next()?.parse::<f64>().ok())
        .expect("the build has a summary")
        / 100.0
}

/// Each branch of each function that ran, with its count and its hot successor.
fn hot_sides(bench: &Bench, build: &Build) -> HashMap<(String, usize), (f64, usize)> {
    let report = bench.pgokit().args(["explain", "--json"]).arg(build.program()).run().json();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let mut sides = HashMap::new();
    for function in items(&report["functions"]) {
        for (index, branch) in items(&function["branches"]).iter().enumerate() {
            let edges = items(&branch["edges"]);
            let hot = (0..edges.len())
                .rev()
                .max_by_key(|&slot| edges[slot]["probability"].as_u64())
                .unwrap_or(0);
            sides.insert(
                (function["symbol"].to_string(), index),
                (branch["count"].as_f64().unwrap_or(0.0), hot),
            );
        }
    }
    sides
}

/// The share of branches, by their fresh counts, that got the fresh hot successor from the profile.
fn agreement(bench: &Bench, fresh: &Build, stale: &Build) -> f64 {
    let (fresh, stale) = (hot_sides(bench, fresh), hot_sides(bench, stale));
    let agreeing = fresh
        .iter()
        .filter(|&(branch, (_, hot))| stale.get(branch).is_some_and(|(_, other)| other == hot));
    agreeing.map(|(_, (count, _))| count).sum::<f64>()
        / fresh.values().map(|(count, _)| count).sum::<f64>()
}

fn main() {
    let bench = Bench::from_args();
    let selected = bench.options.selected_with_large();
    let pairs: Vec<_> = PAIRS.into_iter().filter(|(.., new)| selected.contains(new)).collect();
    let rows = in_parallel(&pairs, |&(name, old, new)| {
        let ([shaped, unshaped], fresh) = (profiles(&bench, old), bench.optimized(new));
        // With --exact, our pass attaches just what stock's does.
        let variants =
            [Variant::optimized(&shaped).options("--exact"), Variant::optimized(&shaped)];
        let seconds = bench.compile_together(new, &variants);
        let [stock, ours] = variants.map(|variant| bench.build(new, variant));
        let [plain, best] =
            [&bench.plain(new), &fresh].map(|build| build.instructions(Input::Eval));
        let kept = |build: &Build| (plain - build.instructions(Input::Eval)) / (plain - best);
        let size = |path: &Path| path.metadata().map_or(0.0, |file| file.len() as f64);
        let figures = [
            ("counts applied", [applied(&stock), applied(&ours)], 0.9),
            ("gain kept", [kept(&stock), kept(&ours)], 0.92),
            (
                "hot successors right",
                [&stock, &ours].map(|build| agreement(&bench, &fresh, build)),
                0.95,
            ),
        ];
        (name, figures, seconds[1] / seconds[0], size(&shaped) / size(&unshaped))
    });
    let mut table = Table::new(
        "An old profile on a new release",
        &["releases", "figure", "exact only, as stock", "pgokit", "target"],
    );
    for (name, figures, compile_time, size) in rows {
        for (figure, [stock, ours], least) in figures {
            table.row(&[
                &name,
                &figure,
                &percent(stock),
                &percent(ours),
                &Target::AtLeast(least).judge(ours),
            ]);
        }
        table.row(&[
            &name,
            &"compile time",
            &1,
            &ratio(compile_time),
            &Target::AtMost(1.05).judge(compile_time),
        ]);
        table.row(&[&name, &"profile size", &1, &ratio(size), &Target::AtMost(2.0).judge(size)]);
    }
    println!("{table}\n{}", large_function(&bench));
}

/// Only the pass runs, on IR of over 10,000 blocks with every tenth branch edited.
fn large_function(bench: &Bench) -> Table {
    let dir = Scratch::new();
    let source = |edit: &str| {
        let branch = |index: u32| {
            format!(
                "if (x % {} == 0) sink += {index};{}\n",
                2 + index % 97,
                if index.is_multiple_of(10) { edit } else { "" }
            )
        };
        format!(
            "volatile int sink;\nvoid f(int x) {{\n{}}}\nint main(void) {{ for (int i = 0; i < 999; i++) f(i); }}",
            (0..5000).map(branch).collect::<String>()
        )
    };
    dir.write("old.c", source(""));
    dir.write("new.c", source("if (sink < 0) return;"));
    bench.pgokit().words("instrument --raw-dir raw -- clang-22 old.c").dir(&dir).run();
    dir.sh("./a.out && clang-22 -S -emit-llvm new.c").run();
    bench.profdata().words("merge raw --program a.out -o p.profdata").dir(&dir).run();
    let run = bench
        .pgokit()
        .words("profile-use --min-applied 90 --profile p.profdata new.ll -o out.bc")
        .dir(&dir);
    let seconds = median(&[(); 3].map(|()| usage(&run).wall_seconds));
    let mut table = Table::new("A function of 11,000 blocks", &["figure", "seconds", "target"]);
    table.row(&[
        &"the whole of `profile-use` on its IR",
        &ratio(seconds),
        &Target::AtMost(1.0).judge(seconds),
    ]);
    table
}
