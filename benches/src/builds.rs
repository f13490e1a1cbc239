//! Builds and trains workloads, once for each set of inputs.

use std::path::{self, Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use pgokit_testkit::{Cmd, Input, Language, Scratch, Workload, llvm, repository};

use crate::cache::{self, Entry, digest, file_digest, or_panic};
use crate::process::{run_together, temporary_folder};
use crate::variant::Stage;
use crate::{Options, Variant, cache_folder, cached, instructions, usage};

const COMPILE_TIME: &str = "compile-seconds";
const REPORT: &str = "report.json";

pub struct Bench {
    pub options: Options,
    /// A copy of the command, so that rebuilding it cannot change a benchmark halfway.
    pgokit: OnceLock<PathBuf>,
}

/// A workload, staged and built in a folder of the cache.
#[derive(Clone, Debug)]
pub struct Build {
    pub workload: Workload,
    pub variant: Variant,
    pub dir: PathBuf,
}

impl Bench {
    pub fn new(options: Options) -> Self {
        Self { options, pgokit: OnceLock::new() }
    }

    /// For a benchmark with no options of its own.
    pub fn from_args() -> Self {
        Self::new(clap::Parser::parse())
    }

    /// The same benchmark of the command that `--against` names.
    pub fn against(&self) -> Option<Self> {
        let pgokit = Some(self.options.against.clone()?);
        Some(Self::new(Options { pgokit, ..self.options.clone() }))
    }

    pub fn pgokit(&self) -> Cmd {
        Cmd::new(self.pgokit_copy()).env("PGOKIT_CACHE_DIR", cache_folder().join("pgokit-cache"))
    }

    /// The `profdata` command beside the `pgokit` command.
    pub fn profdata(&self) -> Cmd {
        Cmd::new(self.pgokit_original().with_file_name("profdata"))
    }

    pub fn plain(&self, workload: Workload) -> Build {
        self.build(workload, Variant::plain())
    }

    /// Stock's whole loop.
    pub fn stock_optimized(&self, workload: Workload) -> Build {
        let profile = self.train(&self.build(workload, Variant::stock_instrumented()));
        self.build(workload, Variant::stock_optimized(&profile))
    }

    /// Stock's whole loop with ThinLTO, or fat LTO in Rust.
    pub fn stock_with_lto(workload: Workload) -> Build {
        let dir =
            cached(&format!("{}-stock-lto", workload.name), sources_digest(workload), |dir| {
                eprintln!("building {} with stock PGO and LTO", workload.name);
                stock_loop_with_lto(workload, dir).run();
            });
        Build { workload, variant: Variant::plain(), dir }
    }

    /// What `pgokit optimize` makes with these options.
    pub fn whole_loop(&self, workload: Workload, options: &str) -> Build {
        let key = (sources_digest(workload), self.pgokit_copy(), options);
        let dir = cached(&format!("{}-loop", workload.name), key, |dir| {
            eprintln!("building {} with optimize {options}", workload.name);
            let report = self.prepare_loop(workload, options, dir).run();
            cache::write(&dir.join(REPORT), &report.stdout);
        });
        Build { workload, variant: Variant::plain(), dir }
    }

    /// Stages the workload in `dir`, and returns the `pgokit optimize` that builds it there.
    fn prepare_loop(&self, workload: Workload, options: &str, dir: &Path) -> Cmd {
        workload.stage(dir);
        self.warm_up(workload.language);
        let [train, short] = [Input::Train, Input::Short].map(|input| workload.run_line(input));
        let mut optimize = self.pgokit().words("optimize --json").words(options).dir(dir);
        if options.contains("--tune") {
            optimize = optimize.args(["--measure", &short]);
        }
        optimize.args(["--build", workload.build_line(), "--train", &train])
    }

    /// The CPU seconds of stock's loop with ThinLTO, and then of `optimize` by each of `commands`,
    /// when all run together on one core. The figures are cached.
    pub fn loops_together(workload: Workload, commands: &[&Self]) -> Vec<f64> {
        let programs = Vec::from_iter(commands.iter().map(|bench| bench.pgokit_copy()));
        let key = (sources_digest(workload), programs);
        let figures = cached(&format!("{}-loop-times", workload.name), key, |folder| {
            eprintln!("running the whole loops on {} together", workload.name);
            let spare = temporary_folder();
            let mut loops = vec![stock_loop_with_lto(workload, &spare.path().join("stock"))];
            loops.extend(commands.iter().enumerate().map(|(index, bench)| {
                bench.prepare_loop(workload, "", &spare.path().join(index.to_string()))
            }));
            let seconds = Vec::from_iter(run_together(&loops).iter().map(|run| run.cpu_seconds));
            cache::write_numbers(&folder.join(COMPILE_TIME), &seconds);
        });
        cache::read_numbers(&figures.join(COMPILE_TIME))
    }

    /// Our steps one by one, with the same flags as stock's.
    pub fn optimized(&self, workload: Workload) -> Build {
        let profile = self.train(&self.build(workload, Variant::instrumented()));
        self.build(workload, Variant::optimized(&profile))
    }

    pub fn build(&self, workload: Workload, variant: Variant) -> Build {
        let entry = self.entry(workload, &variant);
        if let Some(claim) = entry.claim() {
            eprintln!("building {} {} {}", workload.name, variant.label(), variant.flags);
            let used = usage(&self.prepare(workload, &variant, &entry.folder));
            keep_record(&entry.folder, used.cpu_seconds, &used.stderr);
            claim.finish();
        }
        Build { workload, variant, dir: entry.folder }
    }

    /// The CPU seconds that each variant takes to build when all are built together on one core.
    /// The figures are cached, and so is each build that was not yet.
    pub fn compile_together(&self, workload: Workload, variants: &[Variant]) -> Vec<f64> {
        let entries: Vec<Entry> = variants.iter().map(|each| self.entry(workload, each)).collect();
        let key: Vec<&PathBuf> = entries.iter().map(|entry| &entry.folder).collect();
        let figures = cached(&format!("{}-compile-times", workload.name), key, |folder| {
            let labels: Vec<String> = variants.iter().map(Variant::label).collect();
            eprintln!("building {} together: {}", workload.name, labels.join(", "));
            let spare = temporary_folder();
            let (mut claims, mut commands) = (Vec::new(), Vec::new());
            for (index, (variant, entry)) in variants.iter().zip(&entries).enumerate() {
                let claim = if variants[..index].contains(variant) { None } else { entry.claim() };
                let dir = match claim {
                    Some(_) => entry.folder.clone(),
                    None => spare.path().join(index.to_string()),
                };
                commands.push(self.prepare(workload, variant, &dir));
                claims.push((claim, dir));
            }
            let runs = run_together(&commands);
            for ((claim, dir), run) in claims.into_iter().zip(&runs) {
                if let Some(claim) = claim {
                    keep_record(&dir, run.cpu_seconds, &run.stderr);
                    claim.finish();
                }
            }
            let seconds: Vec<f64> = runs.iter().map(|run| run.cpu_seconds).collect();
            cache::write_numbers(&folder.join(COMPILE_TIME), &seconds);
        });
        cache::read_numbers(&figures.join(COMPILE_TIME))
    }

    /// The indexed profile of an instrumented build on the training input, merged by the tool that
    /// belongs to that build. The raw files are in `raw` beside it.
    pub fn train(&self, build: &Build) -> PathBuf {
        const PROFILE: &str = "train.profdata";
        let key = (&build.dir, build.workload.arguments(Input::Train));
        let folder = cached(&format!("{}-profile", build.workload.name), key, |folder| {
            let raw = folder.join("raw");
            build.command(Input::Train).env("LLVM_PROFILE_FILE", raw.join("%m.profraw")).run();
            let tool = match build.variant.ours {
                true => self.pgokit().arg("profdata"),
                false => llvm("llvm-profdata", 22),
            };
            tool.arg("merge").arg(raw).arg("-o").arg(folder.join(PROFILE)).run();
        });
        folder.join(PROFILE)
    }

    fn entry(&self, workload: Workload, variant: &Variant) -> Entry {
        let profile = match &variant.stage {
            Stage::Optimized(profile) => Some(file_digest(profile)),
            _ => None,
        };
        let pgokit = variant.ours.then(|| self.pgokit_copy());
        let key = (sources_digest(workload), &variant.flags, &variant.options, profile, pgokit);
        Entry::new(&format!("{}-{}", workload.name, variant.label()), key)
    }

    /// Stages the workload in `dir`, and returns the command that builds it there.
    fn prepare(&self, workload: Workload, variant: &Variant, dir: &Path) -> Cmd {
        workload.stage(dir);
        let stock_flag = match &variant.stage {
            Stage::Instrumented if !variant.ours => workload.stock_instrument_flag().to_owned(),
            Stage::Optimized(profile) if !variant.ours => workload.stock_use_flag(profile),
            _ => String::new(),
        };
        let build = workload.build(dir, format!("{stock_flag} {}", variant.flags).trim());
        if !variant.ours {
            return build;
        }
        self.warm_up(workload.language);
        let pgokit = match &variant.stage {
            Stage::Optimized(profile) => self.pgokit().words("profile-use --profile").arg(profile),
            _ => self.pgokit().arg("instrument"),
        };
        pgokit.words(&variant.options).arg("--").wrap(build)
    }

    /// pgokit compiles its plugin on first use, which is no part of a build's time.
    fn warm_up(&self, language: Language) {
        let dir = Scratch::new();
        let (compiler, file, source) = match language {
            Language::Rust => ("rustc -O", "main.rs", "fn main() {}"),
            _ => ("clang-22 -O2", "main.c", "int main(void) {}"),
        };
        dir.write(file, source);
        self.pgokit().dir(&dir).words("instrument --").words(compiler).arg(file).run();
    }

    fn pgokit_original(&self) -> PathBuf {
        let target = env::var_os("CARGO_TARGET_DIR").map(PathBuf::from);
        let release = target.unwrap_or_else(|| repository().join("target")).join("release/pgokit");
        let named =
            self.options.pgokit.clone().or_else(|| env::var_os("PGOKIT_BIN").map(Into::into));
        let path = named.unwrap_or(release);
        assert!(path.is_file(), "{} is missing: run `cargo build --release`", path.display());
        or_panic(path::absolute(&path), &path)
    }

    fn pgokit_copy(&self) -> &Path {
        self.pgokit.get_or_init(|| {
            let original = self.pgokit_original();
            // A file that this process had open for writing could leak into a child of another
            // thread, and then be too busy to run.
            let copy = |folder: &Path| {
                Cmd::new("cp").arg(&original).arg(folder.join("pgokit")).run();
            };
            cached("command", file_digest(&original), copy).join("pgokit")
        })
    }
}

impl Build {
    pub fn program(&self) -> PathBuf {
        self.dir.join(self.workload.program)
    }

    pub fn command(&self, input: Input) -> Cmd {
        self.workload.command(&self.dir, input)
    }

    /// What a search of [`Bench::whole_loop`] started from, which is the result of a plain `optimize`.
    pub fn first_optimized(&self) -> PathBuf {
        let kept = self.dir.join(".pgokit/out/optimized");
        kept.join(self.program().file_name().expect("a program has a name"))
    }

    /// The command on a new copy of `program`, which stands in for this build's own.
    pub fn command_on_copy_of(&self, program: &Path, ending: &str, input: Input) -> Cmd {
        // CPython looks for its library beside itself.
        let copy = self.program().with_extension(ending);
        Cmd::new("cp").arg("--remove-destination").arg(program).arg(&copy).run();
        Cmd::new(copy).words(&self.workload.arguments(input)).dir(&self.dir)
    }

    /// The bytes in the program's sections of code.
    pub fn code_size(&self) -> f64 {
        let sections = llvm("llvm-size", 22).arg("-A").arg(self.program()).run().stdout;
        let code = sections.lines().filter(|line| line.starts_with(".text"));
        code.filter_map(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok()).sum()
    }

    /// The instructions of a run on `input`. The count is cached.
    pub fn instructions(&self, input: Input) -> f64 {
        let key = (&self.dir, self.workload.arguments(input));
        let folder = cached(&format!("{}-instructions", self.workload.name), key, |folder| {
            let count = instructions(&self.command(input));
            cache::write_numbers(&folder.join("count"), &[count as f64]);
        });
        cache::read_numbers(&folder.join("count"))[0]
    }

    /// The CPU time of the build, as noisy as the machine was. Compare builds with
    /// [`Bench::compile_together`].
    pub fn compile_seconds(&self) -> f64 {
        cache::read_numbers(&self.dir.join(COMPILE_TIME))[0]
    }

    /// Of a build from [`Bench::whole_loop`].
    pub fn report(&self) -> serde_json::Value {
        let path = self.dir.join(REPORT);
        serde_json::from_slice(&or_panic(fs::read(&path), &path)).expect("the report is JSON")
    }

    /// What the build wrote to standard error.
    pub fn log(&self) -> String {
        let path = self.dir.join("build.log");
        or_panic(fs::read_to_string(&path), &path)
    }
}

/// Stages the workload in `dir`, and returns a command that builds, trains, merges and builds again.
fn stock_loop_with_lto(workload: Workload, dir: &Path) -> Cmd {
    workload.stage(dir);
    let build = |flag: &str| {
        let line = workload.build_line();
        let flags = format!("-O2 -flto=thin -fuse-ld=lld -Wno-unused-command-line-argument {flag}");
        match workload.language {
            Language::C => format!("CFLAGS='{flags}' {line}"),
            Language::Cpp => format!("CXXFLAGS='{flags}' {line}"),
            Language::Rust => format!("CARGO_PROFILE_RELEASE_LTO=fat RUSTFLAGS='{flag}' {line}"),
        }
    };
    let steps = [
        build(workload.stock_instrument_flag()),
        format!("LLVM_PROFILE_FILE=$PWD/raw/%m.profraw {}", workload.run_line(Input::Train)),
        "llvm-profdata-22 merge raw -o stock.profdata".to_owned(),
        workload.clean_line().to_owned(),
        build(&workload.stock_use_flag(&dir.join("stock.profdata"))),
    ];
    Cmd::sh(&steps.join(" && ")).dir(dir)
}

fn keep_record(dir: &Path, cpu_seconds: f64, stderr: &str) {
    cache::write_numbers(&dir.join(COMPILE_TIME), &[cpu_seconds]);
    cache::write(&dir.join("build.log"), stderr);
}

/// Stands for all that a plain build depends on.
pub(crate) fn sources_digest(workload: Workload) -> u64 {
    let compiler = if workload.language == Language::Rust { "rustc" } else { "clang-22" };
    let version = Cmd::new(compiler).arg("--version").run().stdout;
    let package = workload.package.map(|package| (package.name, package.version, package.folder));
    let files: Vec<(PathBuf, u64)> = workload
        .driver_files()
        .into_iter()
        .map(|(name, path)| (name, file_digest(&path)))
        .collect();
    digest((version, package, workload.build_line(), files))
}
