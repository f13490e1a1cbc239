//! What instrumentation costs at run time, beside stock.

use clap::Parser;
use pgokit_bench::{
    Bench, Build, Ratio, Table, Target, Variant, WithFigures, in_parallel, ratio, time_together,
    usage,
};
use pgokit_profdata::{Merge, Summary};
use pgokit_testkit::{Cmd, Input, Language, Scratch, Workload, repository};

const OVERHEAD: Target = Target::AtMost(0.45);
const SCALING: Target = Target::AtMost(1.05);

const KERNELS: [&str; 5] = ["bodies", "products", "stencil", "escapes", "clamps"];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Overhead,
    LibraryCode,
    Kernels,
    Threads,
    ManyThreads,
}

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let workloads = arguments.options.selected();
    let bench = Bench::new(arguments.options.clone());
    if arguments.wants(Figure::Overhead) {
        println!("{}", overheads(&bench, &workloads, ""));
    }
    let for_clang =
        Vec::from_iter(workloads.iter().copied().filter(|it| it.language != Language::Rust));
    if arguments.wants(Figure::LibraryCode) && !for_clang.is_empty() {
        println!("{}", overheads(&bench, &for_clang, "-fPIC"));
    }
    if arguments.wants(Figure::Kernels) {
        println!("{}", kernels(&bench));
    }
    if arguments.wants(Figure::Threads) && workloads.contains(&Workload::ZSTD) {
        println!("{}", two_threads(&bench));
    }
    if arguments.wants(Figure::ManyThreads) && workloads.contains(&Workload::ZSTD) {
        println!("{}", many_threads(&bench));
    }
}

/// The plain build, stock's instrumented one, ours, and that of `--against` if there is one.
fn builds_of(bench: &Bench, workload: Workload, flags: &str) -> Vec<Build> {
    let variants = [Variant::plain(), Variant::stock_instrumented(), Variant::instrumented()]
        .map(|variant| variant.flags(flags));
    let other = bench.against().map(|other| other.build(workload, variants[2].clone()));
    variants.map(|variant| bench.build(workload, variant)).into_iter().chain(other).collect()
}

fn overheads(bench: &Bench, workloads: &[Workload], flags: &str) -> Table {
    let builds = in_parallel(workloads, |&workload| builds_of(bench, workload, flags));
    let mut table = Table::new(
        &format!("CPU time of instrumented programs, {} rounds {flags}", bench.options.rounds),
        &[
            "workload",
            "stock / plain",
            "pgokit / plain",
            "overhead, pgokit / stock",
            "target",
            "pgokit / --against",
        ],
    );
    let mut product = 1.0;
    // One at a time: a busy second core changes what a counter costs.
    for builds in &builds {
        let times = time_together(
            &Vec::from_iter(builds.iter().map(|build| build.command(Input::Eval))),
            bench.options.rounds,
        );
        let (stock, ours) = (times.ratio(1, 0), times.ratio(2, 0));
        // Noise can make a small overhead negative, which a geometric mean cannot take.
        let share = (ours.value - 1.0).max(ours.margin) / (stock.value - 1.0);
        product *= share;
        table.row(&[
            &builds[0].workload.name,
            &stock,
            &ours,
            &ratio(share),
            &Target::AtMost(1.0).judge(share),
            &builds.get(3).map_or(String::new(), |_| times.ratio(2, 3).to_string()),
        ]);
    }
    let mean = product.powf(1.0 / builds.len() as f64);
    table.row(&[&"geometric mean", &"", &"", &ratio(mean), &OVERHEAD.judge(mean), &""]);
    table
}

/// Their overheads are too near zero to be divided.
fn kernels(bench: &Bench) -> Table {
    let (dir, source) = (Scratch::new(), repository().join("benches/workloads/kernels.c"));
    let compile = |name| dir.cmd("clang-22").arg(&source).words("-O2 -lm -o").arg(name);
    compile("plain").run();
    compile("stock").arg("-fprofile-generate").run();
    bench.pgokit().words("instrument --").wrap(compile("ours")).run();
    let mut table = Table::new(
        "Floating-point code with small loops: instrumented over plain CPU time",
        &["kernel", "stock", "pgokit"],
    );
    for kernel in KERNELS {
        let runs = ["./plain", "./stock", "./ours"].map(|program| dir.cmd(program).arg(kernel));
        let times = time_together(&runs, bench.options.rounds);
        table.row(&[&kernel, &times.ratio(1, 0), &times.ratio(2, 0)]);
    }
    table
}

fn two_threads(bench: &Bench) -> Table {
    let variants = [
        ("plain", Variant::plain()),
        ("stock, atomic", Variant::stock_instrumented().flags("-fprofile-update=atomic")),
        ("stock", Variant::stock_instrumented()),
        ("pgokit", Variant::instrumented()),
    ];
    let builds =
        in_parallel(&variants, |(_, variant)| bench.build(Workload::ZSTD, variant.clone()));
    let run =
        |build: usize, threads: usize| builds[build].command(Input::Eval).arg(threads.to_string());
    let mut seconds = vec![[Vec::new(), Vec::new()]; builds.len()];
    for _ in 0..bench.options.rounds {
        for threads in 1..=2 {
            (0..builds.len()).for_each(|build| {
                seconds[build][threads - 1].push(usage(&run(build, threads)).cpu_seconds)
            });
        }
    }
    let total = |build| {
        let dir = Scratch::new();
        run(build, 2).env("LLVM_PROFILE_FILE", dir.join("%m.profraw")).run();
        Summary::of(
            &Merge::new().input(&dir, 1).run().expect("the profile can be read").profile.records,
        )
        .total_count as f64
    };
    let exact = total(1);
    let mut table = Table::new(
        "zstd: instrumented over plain CPU time",
        &[
            "counters",
            "one thread",
            "two threads",
            "two / one",
            "counts kept of atomic's",
            "target",
        ],
    );
    for (build, (name, _)) in variants.iter().enumerate().skip(1) {
        let [one, two] =
            [0, 1].map(|threads| Ratio::of(&seconds[build][threads], &seconds[0][threads]));
        let growth = two.value / one.value;
        let target = if *name == "pgokit" { SCALING.judge(growth) } else { String::new() };
        table.row(&[
            name,
            &one,
            &two,
            &ratio(growth),
            &format!("{:.2}%", 100.0 * total(build) / exact),
            &target,
        ]);
    }
    table
}

/// Each thread gets one file. Every run makes a new raw file, and so pays for its threads' segments.
fn many_threads(bench: &Bench) -> Table {
    let builds = builds_of(bench, Workload::ZSTD, "");
    let mut seconds = vec![Vec::new(); builds.len()];
    for _ in 0..bench.options.rounds {
        for (build, seconds) in builds.iter().zip(&mut seconds) {
            let dir = Scratch::new();
            let run = Cmd::new(build.dir.join("zstd")).words("eval 256 256");
            seconds.push(usage(&run.env("LLVM_PROFILE_FILE", dir.join("%m.profraw"))).cpu_seconds);
        }
    }
    let mut table =
        Table::new("zstd on 256 threads: instrumented over plain CPU time", &["counters", "time"]);
    for (name, own) in ["stock", "pgokit", "--against"].iter().zip(&seconds[1..]) {
        table.row(&[name, &Ratio::of(own, &seconds[0])]);
    }
    table
}
