//! How long `explain` and `resources` take on large programs, and how long their pages take to open.

use pgokit_bench::{Bench, Table, Target, Variant, cached, median, ratio, usage};
use pgokit_testkit::{Browser, Cmd, Scratch, Workload, repository};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

/// What CPython's tests import, linked into the program.
const CPYTHON_MODULES: &str = "*static*
_bisect _bisectmodule.c
_contextvars _contextvarsmodule.c
_heapq _heapqmodule.c
_json _json.c
_opcode _opcode.c
_posixsubprocess _posixsubprocess.c
_random _randommodule.c
_sha512 sha512module.c
_socket socketmodule.c
_struct _struct.c
array arraymodule.c
binascii binascii.c
math mathmodule.c
select selectmodule.c
unicodedata unicodedata.c
";
const CPYTHON_TRAINING: &str = "./python -m test test_re test_dict test_list test_set test_unicode \
    test_long test_float test_grammar test_generators test_class test_descr test_bytes test_compile \
    test_struct test_math";

/// The folder in which `optimize` has built CPython 3.11, with its own `-O3 -g`.
fn cpython(bench: &Bench) -> PathBuf {
    let pgokit = bench.pgokit().to_command();
    let version = fs::read(pgokit.get_program()).expect("pgokit is built");
    cached("cpython", (version, CPYTHON_MODULES, CPYTHON_TRAINING), |dir| {
        Cmd::new(repository().join("scripts/debian-source")).arg("python3.11").arg(dir).run();
        fs::write(dir.join("Modules/Setup.local"), CPYTHON_MODULES).expect("the cache is writable");
        Cmd::new("./configure").arg("CC=clang-22").dir(dir).run();
        let steps = ["--build", "make -j2 python pybuilddir.txt", "--clean", "make clean"];
        bench
            .pgokit()
            .arg("optimize")
            .args(steps)
            .args(["--train", CPYTHON_TRAINING])
            .dir(dir)
            .run();
    })
}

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
    let python = cpython(&bench).join("python");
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
