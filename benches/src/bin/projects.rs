//! `pgokit optimize` on real projects, the honesty of `--measure`, the wrapper's cost, and a second run after an edit.

use std::path::Path;

use clap::Parser;
use pgokit_bench::{
    Bench, Table, Target, WithFigures, median, ratio, stage_ripgrep, text_folder, usage,
};
use pgokit_testkit::{Cmd, Input, Scratch, Workload, copy_folder, crate_source};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Projects,
    Honesty,
    Edits,
}

struct Project {
    name: &'static str,
    stage: fn(&Path),
    build: &'static str,
    artifact: &'static str,
    /// Arguments, in which `$TEXT` is a folder of source code.
    train: &'static str,
    measure: &'static str,
}

const PROJECTS: [Project; 4] = [
    Project {
        name: "xz 5.2 (autotools)",
        stage: |dir| {
            copy_folder(&crate_source("lzma-sys", "0.1.20").join("xz-5.2"), dir);
            Cmd::new("autoreconf").arg("-fi").dir(dir).run();
        },
        build: "./configure --disable-shared --disable-nls --disable-doc && make -j2 -C src",
        artifact: "src/xz/xz",
        train: "-c \"$TEXT\"/sqlite3/*.h \"$TEXT\"/sqlite3/*.rs | $program -d",
        measure: "-2c \"$TEXT\"/sqlite3/sqlite3.c | $program -d",
    },
    Project {
        name: "libdeflate 1.25 (CMake)",
        stage: |dir| copy_folder(&crate_source("libdeflate-sys", "1.25.2").join("libdeflate"), dir),
        build: "cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build -j2",
        artifact: "build/programs/libdeflate-gzip",
        train: "-9 <\"$TEXT\"/sqlcipher/sqlite3.h | $program -d",
        measure: "-9 <\"$TEXT\"/sqlite3/sqlite3.c | $program -d",
    },
    Project {
        name: "lz4 1.10 (Meson)",
        stage: |dir| copy_folder(&crate_source("lz4-sys", "1.11.1+lz4-1.10.0").join("liblz4"), dir),
        build: "(test -e out || meson setup out build/meson --buildtype=release -Dprograms=true -Ddefault_library=static) && ninja -C out",
        artifact: "out/meson/programs/lz4",
        train: "-9 <\"$TEXT\"/sqlcipher/sqlite3.h | $program -d",
        measure: "-9 <\"$TEXT\"/sqlite3/sqlite3.c | $program -d",
    },
    Project {
        name: "ripgrep 14.1 (Cargo)",
        stage: stage_ripgrep,
        build: "cargo build --release --locked",
        artifact: "target/release/rg",
        train: "-j1 -n -e '[a-z]+_[a-z]+\\(' -e '\\bif\\b' \"$TEXT\"/sqlcipher",
        measure: "--sort path -n -e '\\w+->\\w+' -e '\\breturn\\b' \"$TEXT\"/sqlite3",
    },
];

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let bench = Bench::new(arguments.options.clone());
    let figures = [
        (Figure::Projects, projects as fn(&Bench) -> Table),
        (Figure::Honesty, honesty),
        (Figure::Edits, edits),
    ];
    for (_, table) in figures.into_iter().filter(|&(figure, _)| arguments.wants(figure)) {
        println!("{}", table(&bench));
    }
}

fn number(report: &Value, pointer: &str) -> f64 {
    report
        .pointer(pointer)
        .and_then(Value::as_f64)
        .unwrap_or_else(|| panic!("the report has no {pointer}"))
}

fn projects(bench: &Bench) -> Table {
    let mut table = Table::new(
        "`pgokit optimize --measure` on real projects",
        &["project", "applied", "time", "99% interval", "verdict", "code size", "output"],
    );
    for project in PROJECTS {
        let dir = Scratch::new();
        (project.stage)(dir.path());
        let line =
            |arguments: &str| format!("program=./{}; $program {arguments}", project.artifact);
        let optimize = bench.pgokit().args([
            "optimize",
            "--json",
            "--build",
            project.build,
            "--artifact",
            project.artifact,
        ]);
        let optimize =
            optimize.args(["--train", &line(project.train), "--measure", &line(project.measure)]);
        let report = optimize.env("TEXT", text_folder()).dir(&dir).run().json();
        let measured = |figure| number(&report, &format!("/measurement/{figure}"));
        table.row(&[
            &project.name,
            &format!("{:.1}%", number(&report, "/summary/applied_percent")),
            &format!("{:+.1}%", measured("change/percent")),
            &format!(
                "{:+.1}% to {:+.1}%",
                measured("change/low_percent"),
                measured("change/high_percent")
            ),
            &report["measurement"]["verdict"].as_str().unwrap_or_default(),
            &format!(
                "{:+.0}%",
                100.0 * (measured("optimized_code_bytes") / measured("baseline_code_bytes") - 1.0)
            ),
            &report["measurement"]["output"].as_str().unwrap_or_default(),
        ]);
    }
    table
}

/// Each run follows the one before it, in the same folder.
fn edits(bench: &Bench) -> Table {
    const EDITS: [(&str, &str); 2] = [
        ("a comment", "// A comment.\n"),
        ("code that training runs", "static const char *added = std::getenv(\"ADDED\");\n"),
    ];
    let mut table = Table::new(
        "CPU time of `optimize` on Cppcheck, after an edit of one file",
        &["added", "seconds", "over the first run's", "target"],
    );
    let (dir, workload) = (Scratch::new(), Workload::CPPCHECK);
    workload.stage(&dir);
    // Cppcheck orders some of its sets by address, which would change the counts from run to run.
    let train = format!("setarch --addr-no-randomize {}", workload.run_line(Input::Train));
    let optimize = bench.pgokit().args(["optimize", "--build", workload.build_line()]);
    let optimize = optimize.args(["--train", &train, "--no-rerun"]).dir(&dir);
    let first = usage(&optimize).cpu_seconds;
    table.row(&[&"nothing: the first run", &format!("{first:.1}"), &"", &""]);
    for (name, text) in EDITS {
        let file = "package/lib/checkclass.cpp";
        dir.write(file, dir.read(file) + text);
        let seconds = usage(&optimize).cpu_seconds;
        let (share, target) = (seconds / first, Target::AtMost(0.2));
        table.row(&[&name, &format!("{seconds:.1}"), &ratio(share), &target.judge(share)]);
    }
    table
}

fn honesty(bench: &Bench) -> Table {
    let mut table = Table::new("`--measure` and the wrapper", &["figure", "measured", "target"]);
    let (dir, lua) = (Scratch::new(), bench.plain(Workload::LUA));
    dir.write("main.c", "int main(void) {}");
    // Each stage's artifact is a copy of one Lua.
    let build = format!("clang-22 main.c && cp '{}' lua", lua.program().display());
    let measure = format!("cd '{}' && \"$PGOKIT_OUT/lua\" tasks.lua eval 3", lua.dir.display());
    let optimize = bench.pgokit().args([
        "optimize",
        "--json",
        "--runs",
        "30",
        "--build",
        &build,
        "--train",
        "./a.out",
        "--artifact",
        "lua",
        "--measure",
        &measure,
    ]);
    let is_called = |_: &u32| {
        optimize.clone().dir(&dir).run().json()["measurement"]["verdict"] != "no-measurable-change"
    };
    let called = (0..20).filter(is_called).count();
    table.row(&[
        &"a build called faster or slower than its copy, of 20",
        &called,
        &Target::AtMost(2.0).judge(called as f64),
    ]);

    // With -###, the compiler only prints what it would do, so little but the wrapper differs.
    let timed = "for compiler in clang-22 \"$REAL\"; do for round in $(seq 101); do a=$(date +%s%N); $compiler -### -c main.c 2>/dev/null; echo $(($(date +%s%N) - a)); done; done";
    let real = Cmd::sh("command -v clang-22").run().stdout;
    let output = bench
        .pgokit()
        .args(["instrument", "--", "sh", "-c", timed])
        .env("REAL", real.trim())
        .dir(&dir)
        .run()
        .stdout;
    let times: Vec<f64> = output
        .lines()
        .map(|line| line.parse::<f64>().expect("a time in nanoseconds") / 1e6)
        .collect();
    let added = median(&times[..101]) - median(&times[101..]);
    table.row(&[
        &"milliseconds that the wrapper adds to a compiler call",
        &ratio(added),
        &Target::AtMost(5.0).judge(added),
    ]);
    table
}
