//! Builds for other systems with a profile from x86-64 Linux, and times what can run here.

use std::fs;
use std::path::{Path, PathBuf};

use pgokit_bench::{Bench, System, Table, Target, cached, time_together};
use pgokit_testkit::{Cmd, Input, Language, Workload};

const PROGRAMS: [Workload; 3] = [Workload::LUA, Workload::JSONNET, Workload::RUST];
const PROFILE: &str = "train.profdata";

/// Stages the workload in a cached folder, builds it there under `wrapper`, and keeps what that prints.
fn built(workload: Workload, system: System, flags: &str, wrapper: Option<Cmd>) -> PathBuf {
    let key = (system, flags, wrapper.as_ref().map(Cmd::to_string));
    cached(&format!("{}-{system:?}", workload.name), key, |dir| {
        eprintln!("building {} for {system:?} {flags}", workload.name);
        workload.stage(dir);
        let build = system.build(workload, dir, flags);
        let build = wrapper.map_or(build.clone(), |wrapper| wrapper.wrap(build));
        fs::write(dir.join("stdout"), build.run().stdout).expect("the folder is writable");
    })
}

fn trained(bench: &Bench, workload: Workload, flags: &str) -> PathBuf {
    let instrument = bench.pgokit().words("instrument --raw-dir raw --");
    let dir = built(workload, System::Linux, flags, Some(instrument));
    if !dir.join(PROFILE).exists() {
        workload.command(&dir, Input::Train).run();
        let merge = bench.pgokit().words("profdata merge raw --program").arg(workload.program);
        merge.args(["-o", PROFILE]).dir(&dir).run();
    }
    dir.join(PROFILE)
}

/// The build's folder, and the share of the counts that it applied.
fn optimized(bench: &Bench, workload: Workload, system: System, profile: &Path) -> (PathBuf, f64) {
    let apply = bench.pgokit().words("profile-use --json --profile").arg(profile).arg("--");
    let dir = built(workload, system, "", Some(apply));
    let summary = fs::read(dir.join("stdout")).expect("the build kept its summary");
    let summary: serde_json::Value = serde_json::from_slice(&summary).expect("it is JSON");
    (dir, summary["applied_percent"].as_f64().expect("it has a figure"))
}

fn main() {
    let bench = Bench::from_args();
    let selected = bench.options.selected_with_large();
    let mut applied =
        Table::new("Counts applied", &["program", "system", "trained with", "applied", "target"]);
    let mut speed =
        Table::new("CPU time over the plain build's", &["program", "system", "stock", "pgokit"]);
    for workload in PROGRAMS.into_iter().filter(|it| selected.contains(it)) {
        for system in System::OTHERS {
            if workload.language == Language::Rust && system.rust_triple().is_none() {
                continue;
            }
            let needs_libcxx = workload.language == Language::Cpp && system.has_libcxx();
            let flags = if needs_libcxx { "-stdlib=libc++" } else { "" };
            let profile = trained(&bench, workload, flags);
            let (ours, percent) = optimized(&bench, workload, system, &profile);
            let (name, verdict) = (format!("{system:?}"), Target::AtLeast(90.0).judge(percent));
            applied.row(&[&workload.name, &name, &flags, &format!("{percent:.1}%"), &verdict]);

            let run = |dir: &Path| system.run(workload, dir, Input::Eval);
            let Some(our_run) = run(&ours) else { continue };
            let native = workload.command(profile.with_file_name(""), Input::Eval);
            let expected = native.env("LLVM_PROFILE_FILE", "/dev/null").run().stdout;
            assert_eq!(our_run.run().stdout.trim_end(), expected.trim_end());
            let others = ["".to_owned(), workload.stock_use_flag(&profile)]
                .map(|flags| built(workload, system, &flags, None));
            let runs = Vec::from_iter(others.iter().filter_map(|dir| run(dir)).chain([our_run]));
            let timings = time_together(&runs, bench.options.rounds);
            speed.row(&[&workload.name, &name, &timings.ratio(1, 0), &timings.ratio(2, 0)]);
        }
    }
    println!("{applied}\n{speed}");
}
