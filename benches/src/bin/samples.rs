//! Profiles from timer samples: their gain beside instrumented PGO's, and what recording and converting
//! them costs.

use clap::Parser;
use pgokit_bench::{Bench, Build, Ratio, Table, Target, Variant, WithFigures, cached, in_parallel};
use pgokit_bench::{median, ratio, time_rounds, usage};
use pgokit_testkit::{Cmd, Input, Language, Workload, repository};
use std::path::{Path, PathBuf};

const SECONDS_OF_SAMPLES: f64 = 10.0;
const SHARE_OF_GAIN: Target = Target::AtLeast(0.9);
const OVER_PLAIN: Target = Target::AtMost(1.0);
const THIRD_OVER_FIRST: Target = Target::AtMost(1.01);
const RECORDING: Target = Target::AtMost(1.01);
const SECONDS_TO_CONVERT: Target = Target::AtMost(10.0);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Figure {
    Gain,
    Rounds,
    Recording,
    Conversion,
    Redis,
}

fn main() {
    let arguments = WithFigures::<Figure>::parse();
    let bench = Bench::new(arguments.options.clone());
    if arguments.wants(Figure::Gain) {
        println!("{}", gain(&bench, &bench.options.selected_with_large()));
    }
    if arguments.wants(Figure::Rounds) {
        println!("{}", rounds(&bench, &bench.options.selected()));
    }
    if arguments.wants(Figure::Recording) {
        println!("{}", recording(&bench, &bench.options.selected()));
    }
    if arguments.wants(Figure::Conversion) {
        println!("{}", conversion(&bench));
    }
    if arguments.wants(Figure::Redis) {
        println!("{}", redis(&bench));
    }
}

fn with_line_tables(bench: &Bench, workload: Workload, variant: Variant) -> Build {
    let is_rust = workload.language == Language::Rust;
    let flags =
        if is_rust { "-Cdebuginfo=1 -Cstrip=none" } else { "-g -fdebug-info-for-profiling" };
    bench.build(workload, variant.flags(flags))
}

/// The training input, as often as it takes to fill the time.
fn training_for(build: &Build, seconds: f64) -> Cmd {
    let times = (seconds / usage(&build.command(Input::Train)).cpu_seconds).round().max(1.0);
    let line = build.workload.run_line(Input::Train);
    Cmd::sh(&format!("for _ in $(seq {times}); do {line} || exit; done")).dir(&build.dir)
}

/// The build from samples of `build`.
fn next_round(bench: &Bench, build: &Build) -> Build {
    let key = (&build.dir, bench.pgokit().to_string());
    let folder = cached(&format!("{}-samples", build.workload.name), key, |folder| {
        let record = bench.pgokit().words("record -o").arg(folder.join("samples")).arg("--");
        record.wrap(training_for(build, SECONDS_OF_SAMPLES)).run();
    });
    with_line_tables(bench, build.workload, Variant::optimized(&folder.join("samples")))
}

fn first_round(bench: &Bench, workload: Workload) -> Build {
    next_round(bench, &with_line_tables(bench, workload, Variant::plain()))
}

/// The time of each of the others over that of the first.
fn over_first<const N: usize>(bench: &Bench, builds: &[Build; N]) -> [Ratio; N] {
    let on_copy = |it: &Build| it.command_on_copy_of(&it.program(), "copy", Input::Eval);
    let timings = time_rounds(|_| builds.iter().map(on_copy).collect(), bench.options.rounds);
    std::array::from_fn(|index| timings.ratio(index, 0))
}

fn gain(bench: &Bench, workloads: &[Workload]) -> Table {
    let builds = in_parallel(workloads, |&workload| {
        [bench.plain(workload), bench.stock_optimized(workload), first_round(bench, workload)]
    });
    let measured = in_parallel(&builds, |builds| over_first(bench, builds));
    let mut table = Table::new(
        "CPU time over the plain build's, with 10 seconds of samples",
        &["workload", "stock, instrumented", "pgokit, sampled", "share of the gain", "target"],
    );
    let share = |stock: Ratio, ours: Ratio| (1.0 - ours.value) / (1.0 - stock.value);
    for (workload, &[_, stock, ours]) in workloads.iter().zip(&measured) {
        let has_gain = stock.value + stock.margin < 1.0;
        table.row(&[
            &workload.name,
            &stock,
            &ours,
            &if has_gain { ratio(share(stock, ours)) } else { String::new() },
            &OVER_PLAIN.judge(ours.value),
        ]);
    }
    let [stock, ours] =
        [1, 2].map(|at| Ratio::mean(&Vec::from_iter(measured.iter().map(|it| it[at]))));
    let mean = share(stock, ours);
    table.row(&[&"geometric mean", &stock, &ours, &ratio(mean), &SHARE_OF_GAIN.judge(mean)]);
    table
}

fn rounds(bench: &Bench, workloads: &[Workload]) -> Table {
    let builds = in_parallel(workloads, |&workload| {
        let first = first_round(bench, workload);
        let second = next_round(bench, &first);
        let third = next_round(bench, &second);
        [first, second, third]
    });
    let measured = in_parallel(&builds, |builds| over_first(bench, builds));
    let means = [0, 1, 2].map(|at| Ratio::mean(&Vec::from_iter(measured.iter().map(|it| it[at]))));
    let mut table = Table::new(
        "CPU time over the first round's, when each build is from samples of the one before",
        &["workload", "second", "third", "target"],
    );
    let names = workloads.iter().map(|it| it.name).chain(["geometric mean"]);
    for (name, [_, second, third]) in names.zip(measured.into_iter().chain([means])) {
        table.row(&[&name, &second, &third, &THIRD_OVER_FIRST.judge(third.value)]);
    }
    table
}

fn recording(bench: &Bench, workloads: &[Workload]) -> Table {
    let mut table = Table::new(
        "The program's CPU time while it is recorded at the default rate, over its usual time",
        &["workload", "time", "target"],
    );
    for &workload in workloads {
        let build = with_line_tables(bench, workload, Variant::plain());
        // bash reports the time of the program alone, without that of the conversion.
        let timed = |name: &str| {
            let line = workload.run_line(Input::Eval);
            let script = format!("TIMEFORMAT='%U %S'; {{ time {line}; }} 2>>{name}.times");
            Cmd::new("bash").args(["-c", &script]).dir(&build.dir)
        };
        Cmd::sh("rm -f usual.times recorded.times").dir(&build.dir).run();
        let recorded = bench.pgokit().words("record -o discarded --").wrap(timed("recorded"));
        time_rounds(|_| vec![timed("usual"), recorded.clone()], bench.options.rounds);
        let [usual, recorded] = ["usual.times", "recorded.times"].map(|name| {
            let text = std::fs::read_to_string(build.dir.join(name)).expect("bash wrote the times");
            let seconds =
                |line: &str| line.split(' ').map(str::parse::<f64>).sum::<Result<f64, _>>();
            Vec::from_iter(text.lines().flat_map(seconds))
        });
        let time = Ratio::of(&recorded, &usual);
        table.row(&[&workload.name, &time, &RECORDING.judge(time.value)]);
    }
    table
}

fn conversion(bench: &Bench) -> Table {
    const RATE: f64 = 40_000.0;
    let build = with_line_tables(bench, Workload::PYTHON, Variant::plain());
    let mut table = Table::new(
        "Converting perf's samples of CPython",
        &["samples", "MB of perf.data", "seconds", "peak MB", "target"],
    );
    for wanted in [100_000, 1_100_000] {
        let folder = cached("python-perf", (&build.dir, wanted), |folder| {
            let perf = Cmd::new("perf")
                .words(&format!("record --no-buildid-cache -e cpu-clock:u -F {RATE} -o"));
            let run = perf
                .arg(folder.join("perf.data"))
                .wrap(training_for(&build, f64::from(wanted) / RATE))
                .run();
            let samples = run.stderr.rsplit('(').next().and_then(|it| it.split(' ').next());
            std::fs::write(folder.join("samples"), samples.expect("perf says how many"))
                .expect("the folder is ours");
        });
        let merge = bench
            .pgokit()
            .words("profdata merge perf.data -o profile --program")
            .arg(build.program());
        let runs = Vec::from_iter((0..3).map(|_| usage(&merge.clone().dir(&folder))));
        let seconds = median(&Vec::from_iter(runs.iter().map(|run| run.wall_seconds)));
        let bytes = folder.join("perf.data").metadata().expect("perf wrote it").len();
        let [file, peak] = [bytes, runs[0].peak_bytes].map(|bytes| bytes / 1_000_000);
        let samples = std::fs::read_to_string(folder.join("samples")).expect("it was written");
        table.row(&[
            &samples,
            &file,
            &format!("{seconds:.2}"),
            &peak,
            &SECONDS_TO_CONVERT.judge(seconds),
        ]);
    }
    table
}

/// A Redis server on a socket beside its program.
struct Server {
    process: std::process::Child,
    socket: PathBuf,
}

impl Server {
    fn start(program: &Path) -> Self {
        let socket = program.with_extension("sock");
        let options = ["--port", "0", "--save", "", "--logfile", "/dev/null", "--unixsocket"];
        let process =
            Cmd::new("taskset").words("-c 0").arg(program).args(options).arg(&socket).spawn();
        let server = Self { process, socket };
        while !server.client("redis-cli").arg("ping").output().status.success() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        server
    }

    fn client(&self, name: &str) -> Cmd {
        Cmd::new(self.socket.with_file_name("src").join(name)).arg("-s").arg(&self.socket)
    }

    fn load(&self, options: &str) -> Cmd {
        let tests = "-t set,get,incr,lpush,rpop,sadd,hset,spop,zadd,lrange_100,mset";
        self.client("redis-benchmark").words("-q -P 32").words(tests).words(options)
    }

    fn cpu_seconds(&self) -> f64 {
        let info = self.client("redis-cli").words("info cpu").run().stdout;
        let value =
            |key| info.lines().find_map(|it| it.strip_prefix(key)?.trim().parse::<f64>().ok());
        ["used_cpu_sys:", "used_cpu_user:"].into_iter().filter_map(value).sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn redis(bench: &Bench) -> Table {
    let folder = cached("redis", bench.pgokit().to_string(), |folder| {
        Cmd::new(repository().join("scripts/debian-source")).arg("redis").arg(folder).run();
        let make = Cmd::new("make")
            .words("-j2 CC=clang-22 MALLOC=libc REDIS_CFLAGS=-fdebug-info-for-profiling")
            .dir(folder);
        make.run();
        Cmd::sh("cp src/redis-server plain").dir(folder).run();
        let server = Server::start(&folder.join("plain"));
        let mut load = server.load("-l -r 10000 -n 100000 --csv").to_command();
        let mut load = load.stdout(std::process::Stdio::null()).spawn().expect("it was built");
        let record = bench.pgokit().words("record -o samples --duration 15s --pid");
        record.arg(server.process.id().to_string()).dir(folder).run();
        load.kill().and_then(|()| load.wait()).expect("it is our child");
        Cmd::sh("make distclean").dir(folder).run();
        bench.pgokit().words("profile-use --profile samples --min-applied 80 --").wrap(make).run();
        Cmd::sh("cp src/redis-server sampled").dir(folder).run();
    });
    let mut seconds = [Vec::new(), Vec::new()];
    for _ in 0..bench.options.rounds {
        // Both serve at once on one core, so that they share the machine's noise.
        let servers = ["plain", "sampled"].map(|name| Server::start(&folder.join(name)));
        std::thread::scope(|scope| {
            servers
                .iter()
                .for_each(|it| drop(scope.spawn(|| it.load("-r 50000 -d 20 -n 150000").run())));
        });
        seconds.iter_mut().zip(&servers).for_each(|(all, server)| all.push(server.cpu_seconds()));
    }
    let time = Ratio::of(&seconds[1], &seconds[0]);
    let mut table = Table::new(
        "Redis, sampled while it serves redis-benchmark",
        &["server's CPU time over plain", "target"],
    );
    table.row(&[&time, &OVER_PLAIN.judge(time.value + time.margin)]);
    table
}
