//! Programs optimized by pgokit, and the time it takes to compile them, beside stock PGO.

use clap::Parser;
use pgokit_bench::{
    Bench, Build, Options, Ratio, Table, Target, Timings, Variant, cached, in_parallel, ratio,
    time_together,
};
use pgokit_testkit::{Cmd, Input, Language, Workload};

const INSTRUCTIONS: Target = Target::AtMost(1.01);
const COMPILE_TIME: Target = Target::AtMost(1.1);
/// Each place that a function, aligned to 16 bytes, can have in a cache line.
const SHIFTS: [usize; 4] = [0, 16, 32, 48];

/// Compares programs optimized by pgokit, and their compile time, with stock PGO.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Measure only these figures
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Figure>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Instructions,
    Time,
    Alignment,
    CompileTime,
}

fn main() {
    let Arguments { options, only } = Arguments::parse();
    let wanted = |figure| only.is_empty() || only.contains(&figure);
    let workloads = options.selected();
    let bench = Bench::new(options);
    // First, since it leaves the builds that the other figures need.
    if wanted(Figure::CompileTime) {
        println!("{}", compile_times(&bench, &workloads));
    }
    if wanted(Figure::Instructions) {
        println!("{}", instruction_counts(&bench, &workloads));
    }
    if wanted(Figure::Time) {
        println!("{}", run_times(&bench, &workloads));
    }
    if wanted(Figure::Alignment) {
        println!("{}", alignments(&bench, &workloads));
    }
}

fn compile_times(bench: &Bench, workloads: &[Workload]) -> Table {
    let measured = in_parallel(workloads, |&workload| {
        let instrumented = [Variant::stock_instrumented(), Variant::instrumented()];
        let instrumenting = bench.compile_together(workload, &instrumented);
        let [stock, ours] = instrumented.map(|each| bench.train(&bench.build(workload, each)));
        let optimized = [Variant::stock_optimized(&stock), Variant::optimized(&ours)];
        [
            ("instrument", instrumenting),
            ("profile-use", bench.compile_together(workload, &optimized)),
        ]
    });
    let mut table = Table::new(
        "Compile time, in CPU seconds",
        &["workload", "mode", "stock", "pgokit", "pgokit / stock", "target"],
    );
    for (workload, modes) in workloads.iter().zip(measured) {
        for (mode, seconds) in modes {
            let (stock, ours) = (seconds[0], seconds[1]);
            table.row(&[
                &workload.name,
                &mode,
                &format!("{stock:.1}"),
                &format!("{ours:.1}"),
                &ratio(ours / stock),
                &COMPILE_TIME.judge(ours / stock),
            ]);
        }
    }
    table
}

fn instruction_counts(bench: &Bench, workloads: &[Workload]) -> Table {
    let measured = in_parallel(workloads, |&workload| {
        let builds =
            [bench.plain(workload), bench.stock_optimized(workload), bench.optimized(workload)];
        let outputs = builds.each_ref().map(|build| build.command(Input::Eval).run().stdout);
        assert!(outputs.iter().all(|each| *each == outputs[0]), "builds disagree: {outputs:?}");
        builds.map(|build| build.instructions(Input::Eval))
    });
    let mut table = Table::new(
        "Instructions of optimized programs",
        &["workload", "plain", "stock / plain", "pgokit / plain", "pgokit / stock", "target"],
    );
    for (workload, [plain, stock, ours]) in workloads.iter().zip(measured) {
        table.row(&[
            &workload.name,
            &format!("{:.0} million", plain / 1e6),
            &ratio(stock / plain),
            &ratio(ours / plain),
            &format!("{:.4}", ours / stock),
            &INSTRUCTIONS.judge(ours / stock),
        ]);
    }
    table
}

fn run_times(bench: &Bench, workloads: &[Workload]) -> Table {
    let [plain, stock, ours, control] = [0, 1, 2, 3];
    let measured: Vec<Timings> = in_parallel(workloads, |&workload| {
        let builds =
            [bench.plain(workload), bench.stock_optimized(workload), bench.optimized(workload)];
        let mut commands = builds.each_ref().map(|build| build.command(Input::Eval)).to_vec();
        commands.push(builds[stock].control(Input::Eval));
        time_together(&commands, bench.options.rounds)
    });
    let mut table = Table::new(
        &format!("CPU time of optimized programs, {} rounds", bench.options.rounds),
        &[
            "workload",
            "plain",
            "stock / plain",
            "pgokit / plain",
            "pgokit / stock",
            "copy of stock / stock",
            "no slower",
        ],
    );
    for (workload, times) in workloads.iter().zip(measured) {
        let (against_stock, noise) = (times.ratio(ours, stock), times.ratio(control, stock));
        table.row(&[
            &workload.name,
            &format!("{:.2} s", times.seconds(plain)),
            &ratio(times.ratio(stock, plain).value),
            &ratio(times.ratio(ours, plain).value),
            &against_stock,
            &noise,
            &Target::verdict(against_stock.no_slower(noise)),
        ]);
    }
    table
}

/// The same objects, linked again with all their code `bytes` further on.
fn shifted(build: &Build, bytes: usize) -> Cmd {
    let dir = cached(&format!("{}-shifted", build.workload.name), (&build.dir, bytes), |dir| {
        Cmd::new("cp").arg("-a").arg(build.dir.join(".")).arg(dir).run();
        // The linker puts this section first.
        let padding = format!(
            ".section .text.unlikely.padding,\"ax\"\n.skip {bytes}\n.section .note.GNU-stack\n"
        );
        std::fs::write(dir.join("padding.s"), padding).expect("the cache is writable");
        Cmd::new("rm").arg(build.workload.program).dir(dir).run();
        Cmd::new("make").arg("LDFLAGS=padding.s").dir(dir).run();
    });
    build.workload.command(&dir, Input::Eval)
}

/// One function of another size moves all that follow it, which by itself changes the time.
fn alignments(bench: &Bench, workloads: &[Workload]) -> Table {
    let mut workloads = workloads.to_vec();
    workloads.retain(|workload| workload.language != Language::Rust);
    let measured = in_parallel(&workloads, |&workload| {
        let builds = [bench.stock_optimized(workload), bench.optimized(workload)];
        let commands = builds.map(|build| SHIFTS.map(|bytes| shifted(&build, bytes)));
        time_together(commands.as_flattened(), bench.options.rounds)
    });
    let mut table = Table::new(
        &format!("CPU time with the code moved by {SHIFTS:?} bytes"),
        &["workload", "stock, slowest / fastest", "pgokit / stock, over all", "no slower"],
    );
    for (workload, times) in workloads.iter().zip(measured) {
        let of_stock = (0..SHIFTS.len()).map(|shift| times.ratio(shift, 0).value);
        let spread = of_stock.clone().fold(0.0, f64::max) / of_stock.fold(f64::MAX, f64::min);
        let (stock, ours) = times.0.split_at(SHIFTS.len());
        let [stock, ours] = [stock, ours].map(|side| {
            Vec::from_iter(
                (0..side[0].len()).map(|round| side.iter().map(|each| each[round]).sum()),
            )
        });
        let overall = Ratio::of(&ours, &stock);
        let verdict = Target::verdict(overall.value <= 1.0 + overall.margin);
        table.row(&[&workload.name, &ratio(spread), &overall, &verdict]);
    }
    table
}
