//! The speed that `profile-use`, `optimize` and `--tune` reach, beside stock PGO and an expert's recipe.

use clap::Parser;
use pgokit_bench::{
    Bench, Build, Ratio, Table, Target, Variant, WithFigures, expert, in_parallel, ratio,
    time_rounds, usage,
};
use pgokit_testkit::{Cmd, Input, Workload};
use std::path::PathBuf;

const NO_WORKLOAD_ABOVE: Target = Target::AtMost(1.01);

/// What the expert preloads.
const MIMALLOC: &str = "libmimalloc.so.2";

const DEFAULT: &str = "--tuning lto,specialize,fast-paths,inline-std";
/// What each part adds to the default recipe, as further names of tunings and as flags.
const PARTS: [&str; 7] = [
    " --allocator mimalloc",
    ",huge-heap --allocator mimalloc",
    ",second-round",
    ",bolt",
    ",inline-more",
    ",ext-tsp",
    " --cpu-clones",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Default,
    ProfileUse,
    Tune,
    Parts,
    Cost,
    Against,
}

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let (all, small) = (arguments.options.selected_with_large(), arguments.options.selected());
    let bench = Bench::new(arguments.options.clone());
    let figures = [
        (Figure::Default, defaults as fn(&Bench, &[Workload]) -> Table, &all),
        (Figure::ProfileUse, with_stocks_flags, &small),
        (Figure::Tune, tuned, &all),
        (Figure::Parts, parts, &small),
        (Figure::Cost, cost, &all),
    ];
    for (figure, table, workloads) in figures {
        if arguments.wants(figure) {
            println!("{}", table(&bench, workloads));
        }
    }
    if let Some(other) = bench.against()
        && arguments.wants(Figure::Against)
    {
        println!("{}", against(&bench, &other, &all));
    }
}

/// A program, and the build in whose folder it runs.
#[derive(Clone)]
struct Side {
    build: Build,
    program: PathBuf,
    preload: &'static str,
}

impl Side {
    fn of(build: Build) -> Self {
        Self { program: build.program(), build, preload: "" }
    }

    fn command(&self, ending: &str) -> Cmd {
        let command = self.build.command_on_copy_of(&self.program, ending, Input::Eval);
        command.env("LD_PRELOAD", self.preload)
    }
}

/// Equal files can differ in time by 2% for as long as they exist, and a new file tends to get the
/// memory of the one it replaces. So each side goes through several names.
fn on_new_copies(sides: &[Side], round: usize) -> Vec<Cmd> {
    let ending = |number: usize| format!("{:02}", (number + round) % sides.len());
    sides.iter().enumerate().map(|(number, side)| side.command(&ending(number))).collect()
}

/// For each workload, the times of the others over that of the first, and last that of a copy of the
/// first. `more` names further pairs to divide.
fn measure(
    bench: &Bench,
    workloads: &[Workload],
    contest_of: impl Fn(Workload) -> Vec<Side> + Sync,
    more: &[[usize; 2]],
) -> Vec<Vec<Ratio>> {
    let contests = in_parallel(workloads, |&workload| contest_of(workload));
    in_parallel(&contests, |contest| {
        let sides = [contest, &contest[..1]].concat();
        // A first run may write caches, as CPython does of a grammar.
        on_new_copies(contest, 0).iter().for_each(|command| drop(command.run()));
        let times = time_rounds(|round| on_new_copies(&sides, round), bench.options.rounds);
        let pairs = (1..contest.len()).map(|other| [other, 0]).chain(more.iter().copied());
        pairs.chain([[contest.len(), 0]]).map(|[one, base]| times.ratio(one, base)).collect()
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
    if columns.iter().all(|(_, target)| target.is_none()) {
        return table;
    }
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
    let contest = |workload| {
        let builds = [
            bench.stock_optimized(workload),
            Bench::stock_with_lto(workload),
            bench.whole_loop(workload, ""),
        ];
        builds.map(Side::of).into()
    };
    let columns = [
        ("stock + LTO", None),
        ("`optimize`", Some(0.95)),
        ("`optimize` / stock + LTO", Some(0.97)),
        ("copy of stock", None),
    ];
    let ratios = measure(bench, workloads, contest, &[[2, 1]]);
    table("CPU time over stock PGO's", &columns, workloads, &ratios)
}

fn with_stocks_flags(bench: &Bench, workloads: &[Workload]) -> Table {
    let contest = |it| [bench.stock_optimized(it), bench.optimized(it)].map(Side::of).into();
    let columns = [("`profile-use`", Some(0.985)), ("copy of stock", None)];
    let ratios = measure(bench, workloads, contest, &[]);
    table("CPU time over stock PGO's", &columns, workloads, &ratios)
}

fn against(bench: &Bench, other: &Bench, workloads: &[Workload]) -> Table {
    let contest = |workload| [other, bench].map(|it| Side::of(it.whole_loop(workload, ""))).into();
    let columns = [("`optimize`", Some(1.01)), ("copy", None)];
    let ratios = measure(bench, workloads, contest, &[]);
    table("CPU time over that of the other command's `optimize`", &columns, workloads, &ratios)
}

fn cost(bench: &Bench, workloads: &[Workload]) -> Table {
    let other = bench.against();
    let commands = Vec::from_iter([bench].into_iter().chain(&other));
    let times = in_parallel(workloads, |&workload| Bench::loops_together(workload, &commands));
    let columns = ["workload", "`optimize`", "the other command's"];
    let title = "CPU time of the whole loop over that of stock's with ThinLTO";
    let mut table = Table::new(title, &columns[..=commands.len()]);
    let mut row = |name: &str, of_command: &dyn Fn(usize) -> f64| {
        let ratios = (1..=commands.len()).map(|command| ratio(of_command(command)));
        let cells = Vec::from_iter([name.to_owned()].into_iter().chain(ratios));
        table.row(&Vec::from_iter(cells.iter().map(|cell| cell as _)));
    };
    for (workload, seconds) in workloads.iter().zip(&times) {
        row(workload.name, &|command| seconds[command] / seconds[0]);
    }
    row("geometric mean", &|command| {
        let logarithms = times.iter().map(|seconds| (seconds[command] / seconds[0]).ln());
        (logarithms.sum::<f64>() / times.len() as f64).exp()
    });
    table
}

/// A whole search would take an hour on a large workload.
fn search(bench: &Bench, workload: Workload) -> Build {
    let is_large = Workload::LARGE.contains(&workload);
    bench.whole_loop(workload, if is_large { "--tune --budget 30m" } else { "--tune" })
}

fn tuned(bench: &Bench, workloads: &[Workload]) -> Table {
    const EXPERT: usize = 4;
    const TUNED: usize = 5;
    let contest = |workload: Workload| {
        let profile = bench.train(&bench.build(workload, Variant::stock_instrumented()));
        let tuned = search(bench, workload);
        vec![
            Side::of(bench.plain(workload)),
            Side::of(bench.stock_optimized(workload)),
            Side::of(Bench::stock_with_lto(workload)),
            Side { program: tuned.first_optimized(), ..Side::of(tuned.clone()) },
            Side { preload: MIMALLOC, ..Side::of(expert(workload, &profile)) },
            Side::of(tuned),
        ]
    };
    let columns = [
        ("stock", None),
        ("stock + LTO", None),
        ("`optimize`", None),
        ("expert + mimalloc", None),
        ("`--tune`", None),
        ("`optimize` / stock + LTO", Some(0.97)),
        ("`--tune` / expert + mimalloc", Some(0.96)),
        ("copy of plain", None),
    ];
    let ratios = measure(bench, workloads, contest, &[[3, 2], [TUNED, EXPERT]]);
    let mean = |side: usize| Ratio::mean(&Vec::from_iter(ratios.iter().map(|it| it[side - 1])));
    let times = (1.0 - mean(TUNED).value) / (1.0 - mean(1).value);
    let verdict = Target::AtLeast(2.0).judge(times);
    println!("`--tune` takes off {times:.2} times what stock does: {verdict}\n");

    let mut choices = Table::new(
        "Peak memory in MB",
        &["workload", "plain", "expert + mimalloc", "`--tune`", "it chose"],
    );
    for &workload in workloads {
        let sides = contest(workload);
        let [plain, expert, tuned] = [0, EXPERT, TUNED].map(|side| {
            format!("{:.1}", usage(&sides[side].command("00")).peak_bytes as f64 / 1e6)
        });
        let report = sides[TUNED].build.report();
        let chosen = format!("{} {}", report["tuning"], report["extras"]["allocator"]);
        choices.row(&[&workload.name, &plain, &expert, &tuned, &chosen]);
    }
    println!("{choices}");
    table("CPU time over the plain build's", &columns, workloads, &ratios)
}

fn parts(bench: &Bench, workloads: &[Workload]) -> Table {
    let contest = |workload| {
        let without_copies = DEFAULT.replace(",inline-std", "");
        let others =
            [without_copies].into_iter().chain(PARTS.map(|part| format!("{DEFAULT}{part}")));
        let options = [String::new()].into_iter().chain(others);
        options.map(|options| Side::of(bench.whole_loop(workload, &options))).collect()
    };
    let names =
        ["without inline-std"].into_iter().chain(PARTS.map(|part| &part[1..])).chain(["copy"]);
    let columns = Vec::from_iter(names.map(|name| (name, None)));
    let ratios = measure(bench, workloads, contest, &[]);
    table("CPU time over that of the default recipe", &columns, workloads, &ratios)
}
