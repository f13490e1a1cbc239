//! The speed that `profile-use`, `optimize` and `--tune` reach, beside stock PGO and an expert's recipe.

use clap::Parser;
use pgokit_bench::{
    Bench, Build, Ratio, Table, Target, Variant, WithFigures, expert, in_parallel, ratio,
    time_together,
};
use pgokit_testkit::{Input, Workload};

const NO_WORKLOAD_ABOVE: Target = Target::AtMost(1.01);

/// Each is measured against the default recipe, to show what one part adds or takes away.
const PARTS: [(&str, &str); 6] = [
    ("without LTO", "--tuning specialize"),
    ("without `specialize`", "--tuning lto"),
    ("+ `second-round`", "--tuning lto,specialize,second-round"),
    ("+ `bolt`", "--tuning lto,specialize,bolt"),
    ("+ mimalloc", "--allocator mimalloc"),
    ("+ CPU clones", "--cpu-clones"),
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Default,
    Tune,
    Parts,
}

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let workloads = arguments.options.selected_with_large();
    let bench = Bench::new(arguments.options.clone());
    let figures = [
        (Figure::Default, defaults as fn(&Bench, &[Workload]) -> Table),
        (Figure::Tune, tuned),
        (Figure::Parts, parts),
    ];
    for (figure, table) in figures {
        if arguments.wants(figure) {
            println!("{}", table(&bench, &workloads));
        }
    }
}

/// For each workload, its builds' times over that of the first, and last that of a copy of the first.
/// `more` names further pairs of builds to divide.
fn measure(
    bench: &Bench,
    workloads: &[Workload],
    builds_of: impl Fn(Workload) -> Vec<Build> + Sync,
    more: &[[usize; 2]],
) -> Vec<Vec<Ratio>> {
    let builds = in_parallel(workloads, |&workload| builds_of(workload));
    in_parallel(&builds, |builds| {
        let mut commands = Vec::from_iter(builds.iter().map(|build| build.command(Input::Eval)));
        // A first run may write caches, as CPython does of a grammar.
        commands.iter().for_each(|command| drop(command.run()));
        commands.push(builds[0].control(Input::Eval));
        let times = time_together(&commands, bench.options.rounds);
        let pairs = (1..builds.len()).map(|build| [build, 0]).chain(more.iter().copied());
        pairs.chain([[builds.len(), 0]]).map(|[build, base]| times.ratio(build, base)).collect()
    })
}

/// `columns` have the target of their mean, if they have one.
fn table(
    title: &str,
    columns: &[(&str, Option<f64>)],
    workloads: &[Workload],
    ratios: &[Vec<Ratio>],
) -> Table {
    let names =
        Vec::from_iter(["workload"].into_iter().chain(columns.iter().map(|(name, _)| *name)));
    let mut table = Table::new(title, &names);
    let mut row = |name: &str, cell: &dyn Fn(usize) -> String| {
        let cells =
            Vec::from_iter([name.to_owned()].into_iter().chain((0..columns.len()).map(cell)));
        table.row(&Vec::from_iter(cells.iter().map(|cell| cell as _)));
    };
    for (workload, own) in workloads.iter().zip(ratios) {
        row(workload.name, &|column| own[column].to_string());
    }
    let all = |column: usize| Vec::from_iter(ratios.iter().map(|own| own[column]));
    let mean = |column| Ratio::mean(&all(column));
    let judged = |column: usize, verdict: &dyn Fn(f64) -> String| {
        columns[column].1.map(verdict).unwrap_or_default()
    };
    row("geometric mean", &|column| mean(column).to_string());
    row("target", &|column| judged(column, &|most| Target::AtMost(most).judge(mean(column).value)));
    let worst = |column| all(column).iter().map(|each| each.value).fold(0.0, f64::max);
    row("worst", &|column| {
        judged(column, &|_| {
            format!("{}, {}", ratio(worst(column)), NO_WORKLOAD_ABOVE.judge(worst(column)))
        })
    });
    table
}

fn defaults(bench: &Bench, workloads: &[Workload]) -> Table {
    let builds = |workload| {
        vec![
            bench.stock_optimized(workload),
            bench.optimized(workload),
            bench.whole_loop(workload, ""),
        ]
    };
    let columns =
        [("`profile-use`", Some(0.985)), ("`optimize`", Some(0.95)), ("copy of stock", None)];
    table("CPU time over stock PGO's", &columns, workloads, &measure(bench, workloads, builds, &[]))
}

fn tuned(bench: &Bench, workloads: &[Workload]) -> Table {
    let builds = |workload: Workload| {
        let profile = bench.train(&bench.build(workload, Variant::stock_instrumented()));
        let references = [bench.stock_optimized(workload), expert(workload, &profile)];
        let tuned = bench.whole_loop(workload, "--tune");
        println!("{}: --tune chose {}", workload.name, tuned.report()["tuning"]);
        references.into_iter().chain([tuned]).collect()
    };
    let columns = [
        ("expert", None),
        ("`--tune`", Some(0.92)),
        ("`--tune` / expert", Some(0.98)),
        ("copy of stock", None),
    ];
    table(
        "CPU time over stock PGO's",
        &columns,
        workloads,
        &measure(bench, workloads, builds, &[[2, 1]]),
    )
}

fn parts(bench: &Bench, workloads: &[Workload]) -> Table {
    let builds = |workload| {
        let options = [""].into_iter().chain(PARTS.map(|(_, options)| options));
        options.map(|options| bench.whole_loop(workload, options)).collect()
    };
    let columns = Vec::from_iter(
        PARTS.map(|(name, _)| name).into_iter().chain(["copy"]).map(|name| (name, None)),
    );
    table(
        "CPU time over that of the default recipe",
        &columns,
        workloads,
        &measure(bench, workloads, builds, &[]),
    )
}
