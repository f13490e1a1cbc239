//! `pgokit stage` and `pgokit summary`, and Bazel, which builds with such stages.

use crate::{assert_optimized, has_section, optimize, project};
use pgokit_testkit::{Cmd, Scratch, pgokit, repository};
use serde_json::Value;

/// Makes a stage with a cache of its own, and removes that cache.
fn stage(dir: &Scratch, options: &str) -> Value {
    let command = pgokit!(dir).words(&format!("stage --json --out stages {options}"));
    let stage = command.env("PGOKIT_CACHE_DIR", dir.join("cache")).run().json();
    dir.sh("rm -r cache").run();
    stage
}

fn train(dir: &Scratch) {
    dir.sh("./program 1000").run();
    let merge = pgokit!(dir).words("profdata merge --program program -o p.profdata");
    merge.args(dir.files(".profraw")).run();
}

/// Moves the stage, and builds with it read-only and without an environment.
fn build_with_wrappers(dir: &Scratch, stage: &Value) {
    let script = "rm -rf 'new place'; mv \"$0\" 'new place'; mkdir -p tmp
        mount --bind -o ro 'new place' 'new place'
        for source in main steps; do env -i TMPDIR=tmp 'new place/bin/cc' -O2 -MD -c $source.c; done
        env -i TMPDIR=tmp 'new place/bin/cc' main.o steps.o -o program; rmdir tmp";
    let folder = stage["folder"].as_str().unwrap();
    assert_eq!(dir.cmd("unshare").args(["-rm", "sh", "-ec", script, folder]).run().stderr, "");
}

#[test]
fn the_wrappers_of_a_stage_need_nothing_around_them() {
    let dir = project();
    build_with_wrappers(&dir, &stage(&dir, ""));
    train(&dir);
    let summary =
        pgokit!(dir).words("summary --json --profile p.profdata --min-applied 100 program");
    summary.fails().stderr_has("does not show that a profile was applied");
    let options = "--profile p.profdata --tuning lto,inline-std";
    let first = stage(&dir, options);
    build_with_wrappers(&dir, &first);
    assert_eq!(summary.run().json()["exact_percent"], 100.0);
    assert!(!dir.read("main.d").contains("pgokit-"));
    dir.sh("mv program sealed").run();

    // The name and the result depend only on the content.
    assert_eq!(stage(&dir, options)["folder"], first["folder"]);
    pgokit!(dir).words(&format!("profile-use {options} -- make -B CFLAGS=-O2")).run();
    assert!(dir.bytes("program") == dir.bytes("sealed"));

    pgokit!(dir).words("profdata merge p.profdata p.profdata -o twice.profdata").run();
    assert_ne!(stage(&dir, "--profile twice.profdata")["folder"], first["folder"]);
    pgokit!(dir)
        .words("summary --profile twice.profdata program")
        .fails()
        .stderr_has("another profile");
}

#[test]
fn the_flags_of_a_stage_work_in_a_plain_clang() {
    let dir = project();
    let build = |options: &str| {
        let printed = pgokit!(dir).words(&format!("stage --out stages {options}"));
        let variables = printed.env("CC", "clang-22").run().stdout;
        dir.sh(&format!(
            "{variables}
            ls $STAGE_FILES
            clang-22 -Werror -O2 $STAGE_CFLAGS -c main.c steps.c
            clang-22 -Werror main.o steps.o $STAGE_LDFLAGS -o program"
        ))
        .run();
    };
    pgokit!(dir).words("stage --out stages --exact").fails().stderr_has("--profile");
    build("");
    train(&dir);
    build("--profile p.profdata");
    pgokit!(dir).words("summary --profile p.profdata --min-applied 100 program").run();
}

/// A workspace in which a tool of the build generates a source.
fn workspace() -> Scratch {
    let dir = project();
    dir.sh("rm Makefile; touch WORKSPACE").run();
    dir.write(
        "tool.cc",
        "#include <iostream>\nint main() { std::cout << \"int generated;\\n\"; }\n",
    );
    dir.write(
        "BUILD",
        "cc_binary(name = 'tool', srcs = ['tool.cc'], tags = ['manual'])
genrule(name = 'generate', outs = ['generated.c'], tools = ['tool'], cmd = '$(location tool) >$@')
cc_library(name = 'steps', srcs = ['steps.c', 'generated.c'])
cc_binary(name = 'program', srcs = ['main.c'], deps = ['steps'])
cc_test(name = 'test', srcs = ['main.c'], deps = ['steps'], args = ['2000'], linkstatic = True)
",
    );
    dir
}

#[test]
fn bazel() {
    let installed = Cmd::new(repository().join("scripts/install-bazel")).arg("7").run().stdout;
    let path = format!("{}:{}", installed.trim(), std::env::var("PATH").unwrap());
    let (home, dir, other) = (Scratch::new(), workspace(), workspace());
    // Bazel takes `~` from Java, which ignores HOME. In the real one, an earlier run's cache would serve this one.
    let startup = format!(
        "startup --max_idle_secs=20 --output_user_root={0}/out --host_jvm_args=-Duser.home={0}\n",
        home.path().display()
    );
    let in_workspace = |dir: &Scratch, command: Cmd| {
        dir.write(".bazelrc", &startup);
        command.env("PATH", &path).env("HOME", home.path())
    };
    pgokit!(dir).arg("init").run().stderr_has("Bazel");
    let train =
        ["optimize", "--train", "bazel test -c opt :test", "--train", "bazel-bin/program 1000"];
    assert_optimized(&dir, in_workspace(&dir, pgokit!(dir).args(train)), "bazel-bin/program");
    let log = dir.read(".pgokit/logs/optimized.log");
    assert!(log.contains("-sandbox") && home.join(".cache/bazel-disk").is_dir(), "{log}");
    // Both training commands have counted, and the tool has not.
    assert_eq!(crate::entries(&dir, "main"), 3000);
    in_workspace(&dir, dir.sh("bazel shutdown")).run();

    for file in ["pgokit.toml", "pgokit.profdata"] {
        other.write(file, dir.bytes(file));
    }
    let again = pgokit!(other).words("optimize --profile pgokit.profdata --min-applied 100");
    in_workspace(&other, again).run();
    let log = other.read(".pgokit/logs/optimized.log");
    assert!(log.contains("disk cache hit") && !log.contains("-sandbox"), "{log}");
    assert!(other.bytes("bazel-bin/program") == dir.bytes("bazel-bin/program"));
    in_workspace(&other, optimize(&other, "bazel build -c opt :steps", "true")).fails();
    // `fastbuild` strips the debug information, and leaves what the summary is read from.
    let stripped = pgokit!(other).words("optimize --profile pgokit.profdata --min-applied 100");
    in_workspace(&other, stripped.args(["--build", "bazel build :program"])).run();
    in_workspace(&other, other.sh("bazel build -c opt :program && bazel shutdown")).run();
    assert!(!has_section(&other, "bazel-bin/program", ".pgokit"));
    [&dir, &other, &home].iter().for_each(|it| drop(it.sh("chmod -R u+w .").run()));
}
