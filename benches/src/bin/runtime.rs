//! The runtime's cost in time, code and disk, and its files under stress.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use pgokit_bench::{Bench, Table, Target, Variant, median, ratio, usage};
use pgokit_testkit::{Cmd, Input, Scratch, Workload, llvm};

const FORKS: usize = 50;
const KILLS: u64 = 1000;

fn main() {
    let bench = Bench::from_args();
    let mut table = Table::new("The runtime", &["figure", "stock", "pgokit", "target"]);
    let large = [false, true].map(|ours| bench.large_program(100_000, ours));
    let [first, later, forking] = [(true, 0), (false, 0), (false, FORKS)]
        .map(|(is_first, forks)| milliseconds(&large, is_first, forks));
    for (name, [stock, ours]) in [("first run", first), ("later runs", later)] {
        let name = format!("start plus exit, 100,000 functions, {name}");
        table.row(&[
            &name,
            &format!("{stock:.1} ms"),
            &format!("{ours:.1} ms"),
            &Target::verdict(ours <= stock),
        ]);
    }
    let small = [false, true].map(|ours| bench.large_program(1000, ours));
    let [idle, small_forking] = [0, FORKS].map(|forks| milliseconds(&small, false, forks));
    for (functions, with, without) in [("1,000", small_forking, idle), ("100,000", forking, later)]
    {
        let [stock, ours] = [0, 1].map(|side| (with[side] - without[side]) / FORKS as f64);
        table.row(&[
            &format!("fork plus exec, {functions} functions"),
            &format!("{stock:.2} ms"),
            &format!("{ours:.2} ms"),
            &Target::AtMost(1.5).judge(ours / stock),
        ]);
    }
    let [stock, ours] = added_code(&bench);
    table.row(&[
        &"code added",
        &format!("{stock:.1} KB"),
        &format!("{ours:.1} KB"),
        &Target::AtMost(64.0).judge(ours),
    ]);
    let unreadable = unreadable_after_kills(&bench, &small[1]);
    table.row(&[
        &format!("unreadable files after {KILLS} kills"),
        &"",
        &unreadable,
        &Target::verdict(unreadable == 0),
    ]);
    println!("{table}\n{}", thread_costs(&bench));
}

/// The median wall time of each program, taken in turn, with `%m`.
fn milliseconds(programs: &[std::path::PathBuf; 2], is_first: bool, forks: usize) -> [f64; 2] {
    let dir = Scratch::new();
    let mut times = [Vec::new(), Vec::new()];
    for round in 0..if forks == 0 { 61 } else { 11 } {
        for (side, program) in programs.iter().enumerate() {
            let folder = dir.join(format!("{side}-{}", if is_first { round } else { 0 }));
            let (run, started) = (
                Cmd::new(program)
                    .arg(forks.to_string())
                    .env("LLVM_PROFILE_FILE", folder.join("%m.profraw")),
                Instant::now(),
            );
            run.run();
            times[side].push(1e3 * started.elapsed().as_secs_f64());
        }
    }
    times.map(|times| median(&times))
}

/// Kilobytes of instructions that instrumentation adds to an empty program.
fn added_code(bench: &Bench) -> [f64; 2] {
    let dir = Scratch::new();
    dir.write("empty.c", "int main(void) {}");
    let compile = || dir.llvm("clang", 22).words("-O2 empty.c");
    let size = |build: Cmd| {
        build.run();
        let sections = dir.llvm("llvm-size", 22).words("-A a.out").run().stdout;
        let text = sections.lines().find_map(|line| {
            line.strip_prefix(".text")?.split_whitespace().next()?.parse::<f64>().ok()
        });
        text.expect("a program has code") / 1024.0
    };
    let plain = size(compile());
    [
        size(compile().arg("-fprofile-generate")) - plain,
        size(bench.pgokit().words("instrument --").wrap(compile())) - plain,
    ]
}

/// Four processes at a time share each file, and fork while they are killed.
fn unreadable_after_kills(bench: &Bench, program: &Path) -> usize {
    let (dir, mut seed) = (Scratch::new(), 1_u64);
    for batch in 0..KILLS / 4 {
        let run = Cmd::new(program)
            .arg("1000000")
            .env("LLVM_PROFILE_FILE", dir.join(format!("{}.profraw", batch / 2)));
        let mut running = Vec::new();
        for _ in 0..4 {
            running.push(run.spawn());
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            std::thread::sleep(Duration::from_micros((seed >> 33) % 1500));
            if seed >> 63 == 0 {
                running.iter_mut().for_each(|child| drop(child.kill()));
            }
        }
        running.iter_mut().for_each(|child| drop(child.kill()));
        running.into_iter().for_each(|child| drop(child.wait_with_output()));
    }
    let reads = |tool: Cmd, file: &Path| tool.words("merge --text -o /dev/null").arg(file).output();
    let is_bad = |file: &&std::path::PathBuf| {
        [reads(bench.profdata(), file), reads(llvm("llvm-profdata", 22), file)]
            .iter()
            .any(|read| !read.status.success() || !read.stderr.is_empty())
    };
    dir.files(".profraw").iter().filter(is_bad).count()
}

fn thread_costs(bench: &Bench) -> Table {
    let build = bench.build(Workload::ZSTD, Variant::instrumented());
    let shared = bench.build(Workload::ZSTD, Variant::instrumented().options("--counters shared"));
    let cost = |build: &pgokit_bench::Build| {
        let dir = Scratch::new();
        let used = usage(
            &build.command(Input::Train).arg("9").env("LLVM_PROFILE_FILE", dir.join("%m.profraw")),
        );
        let file = dir.files(".profraw").remove(0);
        (512 * file.metadata().expect("the run left a file").blocks(), used.peak_bytes, file, dir)
    };
    let ((disk, _, file, _dir), (one_disk, ..)) = (cost(&build), cost(&shared));
    let merged = pgokit_profdata::Merge::new()
        .input(file, 1)
        .run()
        .expect("the profile can be read")
        .profile;
    let counters: usize = merged.records.iter().map(|record| 8 * record.counters.len()).sum();
    let each = one_disk as f64;
    let mut table = Table::new(
        "Disk for one more thread of zstd",
        &["counters", "a thread", "thread / counters", "file of 9 threads"],
    );
    table.row(&[
        &format!("{} KB", counters / 1024),
        &format!("{:.0} KB", each / 1024.0),
        &ratio(each / counters as f64),
        &format!("{} KB", disk / 1024),
    ]);
    table
}
