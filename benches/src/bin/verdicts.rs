//! How often `pgokit compare` finds a small change, and how often one that is not there.

use std::sync::mpsc::{self, TryRecvError};
use std::thread;
use std::time::Instant;

use clap::{Parser, value_parser};
use pgokit_bench::{Bench, Table, Target, WithFigures, median};
use pgokit_testkit::{Scratch, repository};

/// Of the workload's loop, in the first command.
const STEPS: u64 = 40_000_000;
/// Of the large program's loop.
const MODULES: u64 = 100;
/// Each way to copy the linker's file. The kernel caches each copy differently.
const COPIERS: [&str; 3] =
    ["cp linked copy", "dd if=linked of=copy status=none && chmod +x copy", "objcopy linked copy"];
const LONGEST: Target = Target::AtMost(60.0);

/// Repeats `pgokit compare --metric cpu` on programs whose difference is known.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    common: WithFigures<Figure>,
    /// How often each comparison is made
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    trials: u32,
    /// The --budget of each comparison, if not the command's default
    #[arg(long, value_name = "SECONDS")]
    budget: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    BusyChange,
    BusyCopies,
    IdleChange,
    IdleCopies,
    LargeChange,
    LargeCopies,
}

#[derive(Clone, Copy, PartialEq)]
enum Setting {
    /// All cores are kept busy.
    Busy,
    Idle,
    /// The program has 40 MB of code, and is linked and copied anew for each trial.
    Large,
}

/// Each figure, and the percentage of work that is added.
const FIGURES: [(Figure, Setting, u64); 6] = [
    (Figure::BusyChange, Setting::Busy, 3),
    (Figure::BusyCopies, Setting::Busy, 0),
    (Figure::IdleChange, Setting::Idle, 1),
    (Figure::IdleCopies, Setting::Idle, 0),
    (Figure::LargeChange, Setting::Large, 3),
    (Figure::LargeCopies, Setting::Large, 0),
];

struct Trial {
    verdict: String,
    percent: f64,
    resolution_percent: f64,
    seconds: f64,
}

fn main() {
    let Arguments { common, trials, budget } = Arguments::parse();
    let (bench, dir) = (Bench::new(common.options.clone()), Scratch::new());
    dir.cmd("clang-22")
        .words("-O2 -o first")
        .arg(repository().join("benches/workloads/steps.c"))
        .run();
    dir.cmd("cp").words("first other").run();
    let mut table = Table::new(
        &format!("`pgokit compare --metric cpu`, {trials} trials each"),
        &[
            "setting",
            "more work",
            "right verdicts",
            "share",
            "median change",
            "median resolution",
            "longest trial",
            "seconds",
        ],
    );
    for (figure, setting, more) in FIGURES {
        if !common.wants(figure) {
            continue;
        }
        let (name, [first, other], work) = match setting {
            Setting::Busy => ("busy cores", ["first", "other"], STEPS),
            Setting::Idle => ("idle cores", ["first", "other"], STEPS),
            Setting::Large => ("a large program", ["linked", "copy"], MODULES),
        };
        let compare = bench
            .pgokit()
            .words("compare --json --metric cpu")
            .args(budget.iter().flat_map(|seconds| ["--budget", seconds]))
            .args([format!("./{first} {work}"), format!("./{other} {}", work * (100 + more) / 100)])
            .dir(&dir);
        let trial = |number: u32| {
            if setting == Setting::Large {
                link_and_copy(&dir, COPIERS[number as usize % COPIERS.len()]);
            }
            let started = Instant::now();
            let report = compare.run().json();
            let number = |value: &serde_json::Value| value.as_f64().expect("the report has it");
            Trial {
                verdict: report["verdict"].as_str().expect("the report has it").to_owned(),
                percent: number(&report["change"]["percent"]),
                resolution_percent: number(&report["resolution_percent"]),
                seconds: started.elapsed().as_secs_f64(),
            }
        };
        let results =
            under_load(setting == Setting::Busy, || Vec::from_iter((0..trials).map(trial)));
        let expected = if more == 0 { "no-measurable-change" } else { "slower" };
        let right = results.iter().filter(|trial| trial.verdict == expected).count();
        let middle = |of: fn(&Trial) -> f64| median(&Vec::from_iter(results.iter().map(of)));
        let longest = results.iter().map(|trial| trial.seconds).fold(0.0, f64::max);
        table.row(&[
            &name,
            &format!("{more}%"),
            &format!("{right} of {trials}"),
            &Target::AtLeast(0.95).judge(right as f64 / f64::from(trials)),
            &format!("{:+.2}%", middle(|trial| trial.percent)),
            &format!("{:.2}%", middle(|trial| trial.resolution_percent)),
            &format!("{longest:.0} s"),
            &LONGEST.judge(longest),
        ]);
    }
    println!("{table}");
}

/// Links a driver with LLVM's static libraries.
fn link_and_copy(dir: &Scratch, copier: &str) {
    let flags = "--cflags --ldflags --link-static --libs passes irreader x86";
    let flags = dir.llvm("llvm-config", 22).words(flags).run().stdout;
    dir.sh("rm -f linked copy").run();
    dir.llvm("clang", 22)
        .arg(repository().join("benches/workloads/optimizer.c"))
        .words(&format!("-O2 -w -fuse-ld=lld {flags} -lstdc++ -lz -lzstd -lm -o linked"))
        .run();
    dir.sh(copier).run();
}

/// If `is_busy`, one thread for each core churns through memory while `work` goes on.
fn under_load<T>(is_busy: bool, work: impl FnOnce() -> T) -> T {
    let cores = if is_busy { thread::available_parallelism().map_or(1, usize::from) } else { 0 };
    thread::scope(|scope| {
        // Each thread ends when its sender is dropped, also by a panic.
        let start = |_| {
            let (sender, receiver) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut memory = vec![0_u8; 32 << 20];
                while receiver.try_recv() == Err(TryRecvError::Empty) {
                    std::hint::black_box(&mut memory).iter_mut().for_each(|byte| *byte ^= 1);
                }
            });
            sender
        };
        let _senders = Vec::from_iter((0..cores).map(start));
        work()
    })
}
