//! The instructions of programs that `profile-use` optimizes, and the time it takes to compile them,
//! beside stock PGO.

use clap::Parser;
use pgokit_bench::{Bench, Table, Target, Variant, WithFigures, in_parallel, ratio};
use pgokit_testkit::{Input, Workload};

const INSTRUCTIONS: Target = Target::AtMost(1.01);
const COMPILE_TIME: Target = Target::AtMost(1.1);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Instructions,
    CompileTime,
}

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let workloads = arguments.options.selected();
    let bench = Bench::new(arguments.options.clone());
    // First, since it leaves the builds that the other figures need.
    if arguments.wants(Figure::CompileTime) {
        println!("{}", compile_times(&bench, &workloads));
    }
    if arguments.wants(Figure::Instructions) {
        println!("{}", instruction_counts(&bench, &workloads));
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
