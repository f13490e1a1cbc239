//! `profdata merge` beside `llvm-profdata-22` and `cat`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use pgokit_bench::{
    Bench, Table, Target, Usage, cached, median, ratio, stage_ripgrep, text_folder, usage,
};
use pgokit_profdata::Profile;
use pgokit_testkit::{Cmd, Scratch, files_ending_in, llvm};

const FILES: usize = 500;
const SAMPLE_FILES: u64 = 4;
const SAMPLED_FUNCTIONS: u64 = 10_000;
const ROUNDS: usize = 5;

/// Raw files from as many searches by a ripgrep that stock has instrumented.
fn ripgrep_runs() -> PathBuf {
    let built = cached("ripgrep", Cmd::new("rustc").arg("-V").run().stdout, |folder| {
        stage_ripgrep(folder);
        let build =
            Cmd::new("cargo").words("build --release --locked --target x86_64-unknown-linux-gnu");
        build
            .env("RUSTFLAGS", "-Cprofile-generate")
            .env("CARGO_PROFILE_RELEASE_DEBUG", "0")
            .dir(folder)
            .run();
    });
    cached("ripgrep-runs", &built, |folder| {
        let (flags, text) = (
            ["-n", "-i", "-c", "-w", "--json", "-o", "-C2"],
            text_folder().join("sqlite3/sqlite3.h"),
        );
        let patterns = [
            "sqlite3_[a-z]+",
            "^#define\\s+\\w+",
            "(int|void) \\*?\\w+\\(",
            "mutex|thread|lock",
            "\\d{3,}",
        ];
        for run in 0..FILES {
            let search = Cmd::new(built.join("target/x86_64-unknown-linux-gnu/release/rg"));
            let search =
                search.args([flags[run % flags.len()], patterns[run % patterns.len()]]).arg(&text);
            search.env("LLVM_PROFILE_FILE", folder.join(format!("raw/{run}.profraw"))).output();
        }
    })
    .join("raw")
}

/// The medians of runs taken in turn.
fn measure<const N: usize>(commands: [Cmd; N]) -> [Usage; N] {
    let rounds: Vec<[Usage; N]> =
        (0..=ROUNDS).map(|_| commands.each_ref().map(usage)).skip(1).collect();
    std::array::from_fn(|index| {
        let of = |figure: fn(&Usage) -> f64| {
            median(&Vec::from_iter(rounds.iter().map(|round| figure(&round[index]))))
        };
        let peak_bytes = of(|run| run.peak_bytes as f64) as u64;
        Usage {
            cpu_seconds: of(|run| run.cpu_seconds),
            wall_seconds: of(|run| run.wall_seconds),
            peak_bytes,
            ..rounds[0][index].clone()
        }
    })
}

fn megabytes(bytes: u64) -> String {
    format!("{:.0} MB", bytes as f64 / 1e6)
}

fn main() {
    let (bench, dir) = (Bench::from_args(), Scratch::new());
    let many = files_ending_in(&ripgrep_runs(), ".profraw");
    for (name, arguments) in [("large", ""), ("again", "0")] {
        Cmd::new(bench.large_program(100_000, false))
            .words(arguments)
            .env("LLVM_PROFILE_FILE", dir.join(format!("{name}.profraw")))
            .run();
        llvm("llvm-profdata", 22)
            .words(&format!("merge {name}.profraw -o {name}.profdata"))
            .dir(&dir)
            .run();
    }
    let ours = |inputs: &[PathBuf]| bench.profdata().words("merge -o ours").args(inputs).dir(&dir);
    let mut table = Table::new(
        "CPU seconds and peak memory of a merge",
        &[
            "input",
            "functions",
            "cat",
            "llvm-profdata",
            "profdata",
            "times less",
            "target",
            "memory, LLVM",
            "memory, ours",
            "no more",
        ],
    );
    for (name, inputs, target) in [
        (format!("{FILES} raw files of ripgrep"), many.clone(), 20.0),
        ("one raw file".to_owned(), vec![dir.join("large.profraw")], 6.0),
        ("one indexed file".to_owned(), vec![dir.join("large.profdata")], 6.0),
        (
            "indexed plus indexed".to_owned(),
            vec![dir.join("large.profdata"), dir.join("again.profdata")],
            3.0,
        ),
    ] {
        let cat = Cmd::sh("cat \"$@\" >/dev/null").arg("cat").args(&inputs);
        let [cat, stock, ours] = measure([
            cat,
            llvm("llvm-profdata", 22).words("merge -o stock").args(&inputs).dir(&dir),
            ours(&inputs),
        ]);
        let (bytes, factor) = (
            inputs.iter().map(|input| input.metadata().map_or(0, |file| file.len())).sum(),
            stock.cpu_seconds / ours.cpu_seconds,
        );
        table.row(&[
            &format!("{name}, {}", megabytes(bytes)),
            &same_functions(&dir.join("ours"), &dir.join("stock")),
            &ratio(cat.cpu_seconds),
            &ratio(stock.cpu_seconds),
            &ratio(ours.cpu_seconds),
            &format!("{factor:.1}"),
            &Target::AtLeast(target).judge(factor),
            &megabytes(stock.peak_bytes),
            &megabytes(ours.peak_bytes),
            &Target::verdict(ours.peak_bytes <= stock.peak_bytes),
        ]);
    }
    println!("{table}");
    println!("{}", sample_merges(&bench, &dir));

    let tenfold: Vec<PathBuf> = many.iter().cycle().take(10 * FILES).cloned().collect();
    let runs = [(&many, 1), (&many, 2), (&tenfold, 1), (&tenfold, 2)];
    let measured = measure(runs.map(|(inputs, threads)| ours(inputs).arg(format!("-j{threads}"))));
    let mut table = Table::new(
        "Scaling",
        &["files", "threads", "wall seconds", "memory", "speed over one thread", "target"],
    );
    for (index, ((inputs, threads), run)) in runs.iter().zip(&measured).enumerate() {
        let speed = measured[index / 2 * 2].wall_seconds / run.wall_seconds;
        let target = if *threads == 2 { Target::AtLeast(1.6).judge(speed) } else { String::new() };
        table.row(&[
            &inputs.len(),
            threads,
            &ratio(run.wall_seconds),
            &megabytes(run.peak_bytes),
            &format!("{speed:.2}"),
            &target,
        ]);
    }
    println!("{table}");
}

/// Samples in text. Runs differ in their counts, and in a tenth of their lines. Without contexts,
/// every other function has calls inlined into it, two deep.
fn samples(run: u64, has_contexts: bool) -> String {
    let name = |index: u64| {
        let index = index % SAMPLED_FUNCTIONS;
        format!("_ZN9generated8module{:02}13function{index:05}Ev", index % 100)
    };
    let mut state = run;
    let mut below = move |limit: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % limit
    };
    let mut lines = Vec::new();
    for function in 0..SAMPLED_FUNCTIONS {
        let most = 10_u64.pow(2 + function as u32 % 5);
        for depth in 1..=if has_contexts || function % 2 == 0 { 3 } else { 1 } {
            let (indent, total) =
                (" ".repeat(if has_contexts { 1 } else { depth }), below(20 * most));
            lines.push(match depth {
                _ if has_contexts => {
                    let mut context = String::new();
                    for caller in 1..depth as u64 {
                        write!(context, "{}:{caller} @ ", name(function + caller))
                            .expect("a string grows");
                    }
                    format!("[{context}{}]:{total}:{}", name(function), below(most))
                }
                1 => format!("{}:{total}:{}", name(function), below(most)),
                _ => format!("{}30: {}:{total}", &indent[1..], name(7 * function + depth as u64)),
            });
            for line in 1..4 + function % 20 {
                let count = below(most);
                let call = if line % 6 == 0 {
                    format!(" {}:{count}", name(function * line))
                } else {
                    String::new()
                };
                if below(10) > 0 {
                    lines.push(format!("{indent}{line}: {count}{call}"));
                }
            }
        }
    }
    lines.join("\n") + "\n"
}

fn sample_merges(bench: &Bench, dir: &Scratch) -> Table {
    let stock = || llvm("llvm-profdata", 22).words("merge --sample").dir(dir);
    let mut table = Table::new(
        &format!("CPU seconds and peak memory of a merge of {SAMPLE_FILES} sample profiles"),
        &[
            "format",
            "llvm-profdata",
            "profdata",
            "times less",
            "target",
            "memory, LLVM",
            "memory, ours",
        ],
    );
    for (name, format, has_contexts) in [
        ("text", "--text", false),
        ("extensible", "--extbinary", false),
        ("compressed, MD5 names", "--compress-all-sections --use-md5", false),
        ("extensible, with contexts", "--extbinary", true),
    ] {
        let inputs = Vec::from_iter((0..SAMPLE_FILES).map(|run| format!("samples{run}")));
        for (run, input) in (0..).zip(&inputs) {
            dir.write("text", samples(run, has_contexts));
            stock().words(format).args(["text", "-o", input]).run();
        }
        let [theirs, ours] = measure([
            stock().words(format).words("-o stock").args(&inputs),
            bench.profdata().words("merge --sample -o ours").words(format).args(&inputs).dir(dir),
        ]);
        let [our_text, their_text] =
            ["ours", "stock"].map(|file| stock().args(["--text", file]).run().stdout);
        assert!(our_text == their_text, "the merges disagree");
        let bytes = inputs.iter().map(|input| dir.bytes(input).len() as u64).sum();
        let factor = theirs.cpu_seconds / ours.cpu_seconds;
        table.row(&[
            &format!("{name}, {}", megabytes(bytes)),
            &ratio(theirs.cpu_seconds),
            &ratio(ours.cpu_seconds),
            &format!("{factor:.1}"),
            &Target::AtLeast(3.0).judge(factor),
            &megabytes(theirs.peak_bytes),
            &megabytes(ours.peak_bytes),
        ]);
    }
    table
}

/// The number of functions, after a check that both profiles have the same counters.
fn same_functions(ours: &Path, stock: &Path) -> usize {
    let [ours, stock] = [ours, stock].map(|path| {
        let records = Profile::read(path).expect("the merge wrote a profile").records;
        records
            .into_iter()
            .map(|record| ((record.name_hash(), record.hash), record.counters))
            .collect::<std::collections::BTreeMap<_, _>>()
    });
    assert!(ours == stock, "the merges disagree");
    ours.len()
}
