//! Whether a profile makes anything slower than the plain build, on its training input or on another.

use clap::Parser;
use pgokit_bench::{
    Bench, Ratio, Table, Target, WithFigures, in_parallel, ratio, time_rounds, usage,
};
use pgokit_testkit::{Cmd, Input, Scratch, Workload, repository};

const KERNEL_TARGET: Target = Target::AtMost(1.05);
const WORKLOAD_TARGET: Target = Target::AtMost(1.02);
const PROGRAMS: [&str; 3] = ["plain", "stock", "ours"];
const INPUTS: [&str; 2] = ["trained", "other"];
/// The same code differs in time by 20% with its address modulo 64. So each build is linked at each
/// of these addresses, and a run is one of all four.
const TEXT_ADDRESSES: [&str; 4] = ["0x200000", "0x200010", "0x200020", "0x200030"];
/// How long the plain build of a kernel is to run.
const KERNEL_SECONDS: f64 = 0.08;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Kernels,
    Workloads,
}

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let bench = Bench::new(arguments.options.clone());
    if arguments.wants(Figure::Kernels) {
        println!("{}", kernels(&bench, Compiler::CLANG));
        println!("{}", kernels(&bench, Compiler::RUSTC));
    }
    if arguments.wants(Figure::Workloads) {
        println!("{}", workloads(&bench, &bench.options.selected_with_large()));
    }
}

struct Compiler {
    file: &'static str,
    command: &'static str,
    /// What comes before `profile-use=`, and before a flag for the link.
    prefixes: [&'static str; 2],
}

impl Compiler {
    const CLANG: Self = Self { file: "kernels.c", command: "clang-22 -O2", prefixes: ["-f", ""] };
    const RUSTC: Self = Self {
        file: "kernels.rs",
        command: "rustc -Copt-level=3 --edition=2024",
        prefixes: ["-C", "-Clink-arg="],
    };

    /// The shell line that builds `PROGRAM-ADDRESS` for each address.
    fn build(&self, program: &str, flags: &str) -> String {
        let Self { file, command, prefixes: [_, link] } = self;
        let at = |address| {
            format!(
                "{command} {file} {flags} {link}-Wl,--section-start=.text={address} -o {program}-{address}"
            )
        };
        TEXT_ADDRESSES.map(at).join(" && ")
    }
}

fn run_line(program: &str, arguments: &str) -> String {
    TEXT_ADDRESSES.map(|address| format!("./{program}-{address} {arguments}")).join(" && ")
}

/// Builds [`PROGRAMS`] in `dir`, and returns the names of the kernels.
fn build_kernels(bench: &Bench, dir: &Scratch, compiler: &Compiler) -> Vec<String> {
    let source = repository().join("benches/workloads/slowdowns").join(compiler.file);
    dir.cmd("cp").arg(source).arg(".").run();
    dir.sh(&compiler.build("plain", "")).run();
    let names = dir.cmd(format!("./plain-{}", TEXT_ADDRESSES[0])).run().stdout;
    let train = |program| {
        format!(
            "for k in {}; do {}; done",
            names.replace('\n', " "),
            run_line(program, "$k trained 5")
        )
    };
    let pgo = compiler.prefixes[0];
    let stock = [
        compiler.build("stock", &format!("{pgo}profile-generate=raw")),
        train("stock"),
        "llvm-profdata-22 merge raw -o stock.profdata".to_owned(),
        compiler.build("stock", &format!("{pgo}profile-use=$PWD/stock.profdata")),
    ];
    dir.sh(&stock.join(" && ")).run();
    let build = compiler.build("ours", "");
    bench.pgokit().args(["optimize", "--build", &build, "--train", &train("ours")]).dir(dir).run();
    names.lines().map(String::from).collect()
}

fn kernels(bench: &Bench, compiler: Compiler) -> Table {
    let (dir, file) = (Scratch::new(), compiler.file);
    let names = build_kernels(bench, &dir, &compiler);
    let ratios = in_parallel(&names, |name| {
        INPUTS.map(|input| {
            let run = |program, times: f64| {
                dir.sh(&run_line(program, &format!("{name} {input} {}", times.ceil())))
            };
            let times = 50.0 * KERNEL_SECONDS / usage(&run("plain", 50.0)).cpu_seconds;
            over_the_first(bench, &PROGRAMS.map(|program| run(program, times)))
        })
    });
    let columns = ["kernel", "trained: stock", "pgokit", "other input: stock", "pgokit", "target"];
    let mut table = Table::new(&format!("{file}: CPU time over the plain build's"), &columns);
    for (name, [trained, other]) in names.iter().zip(ratios) {
        let verdict = KERNEL_TARGET.judge(trained[1].value.max(other[1].value));
        table.row(&[name, &trained[0], &trained[1], &other[0], &other[1], &verdict]);
    }
    table
}

fn over_the_first(bench: &Bench, commands: &[Cmd; 3]) -> [Ratio; 2] {
    let times = time_rounds(|_| commands.to_vec(), bench.options.rounds);
    [times.ratio(1, 0), times.ratio(2, 0)]
}

fn workloads(bench: &Bench, workloads: &[Workload]) -> Table {
    let builds = in_parallel(workloads, |&workload| {
        [bench.plain(workload), bench.stock_optimized(workload), bench.whole_loop(workload, "")]
    });
    let ratios = in_parallel(&builds, |builds| {
        over_the_first(bench, &builds.each_ref().map(|build| build.command(Input::Unlike)))
    });
    let columns = ["workload", "time: stock", "`optimize`", "target", "code: stock", "`optimize`"];
    let mut table = Table::new("On work unlike the training, over the plain build", &columns);
    for (builds, [stock, ours]) in builds.iter().zip(ratios) {
        let size = |build: usize| ratio(builds[build].code_size() / builds[0].code_size());
        let verdict = WORKLOAD_TARGET.judge(ours.value);
        table.row(&[&builds[0].workload.name, &stock, &ours, &verdict, &size(1), &size(2)]);
    }
    table
}
