//! The same sources and training give the same bytes, in any folder and for any user, and so does a
//! build from the profile.

use crate::{BUILD, cargo_project, optimize, optimize_as_set, project};
use pgokit_testkit::in_each_clang;
use pgokit_testkit::{Cmd, Scratch, pgokit};

fn as_another_user(dir: &Scratch, command: Cmd) -> Cmd {
    command.env("PGOKIT_CACHE_DIR", dir.join(".another cache"))
}

/// `project` makes a folder with a `pgokit.toml`, whose `build` leaves `files`.
fn check(project: impl Fn() -> Scratch, build: &str, files: &[&str]) {
    let [first, second, from_profile, wrapped] = [(); 4].map(|()| project());
    optimize_as_set(&first).run().stderr_lacks("without");
    as_another_user(&second, optimize_as_set(&second)).run();
    assert!(first.bytes("pgokit.profdata") == second.bytes("pgokit.profdata"));

    for dir in [&from_profile, &wrapped] {
        dir.write("pgokit.profdata", first.bytes("pgokit.profdata"));
    }
    let said = optimize_as_set(&from_profile).words("--profile pgokit.profdata").run();
    said.stderr_has("100.0% exactly").stderr_lacks("training").stderr_lacks("changed");
    let wrap = pgokit!(wrapped).words("profile-use --profile pgokit.profdata -- sh -c").arg(build);
    wrap.env("CC", "clang-22").run();
    for (dir, how) in
        [(&second, "trained"), (&from_profile, "--profile"), (&wrapped, "profile-use")]
    {
        for file in files {
            assert!(first.bytes(file) == dir.bytes(file), "{file}, {how}");
        }
    }
}

fn with_settings(dir: Scratch, build: &str, train: &str, more: &str) -> Scratch {
    dir.write("pgokit.toml", format!("build = '{build}'\ntrain = '{train}'\n{more}"));
    dir
}

#[test]
fn with_a_second_round_and_bolt() {
    let tuning = "tuning = ['full-lto', 'second-round', 'ext-tsp', 'bolt']";
    check(|| with_settings(project(), BUILD, "./app", tuning), BUILD, &["app"]);
}

#[test]
fn with_the_absolute_paths_of_cmake() {
    let build = "cmake -B out -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build out";
    let project = || {
        let dir = project();
        dir.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(app C)
            add_compile_options(-ffile-prefix-map=${CMAKE_SOURCE_DIR}=.)
            add_library(step step.c)\nadd_executable(app main.c)\ntarget_link_libraries(app step)",
        );
        with_settings(dir, build, "out/app", "")
    };
    check(project, build, &["out/app"]);
}

in_each_clang!(with_absolute_paths_in_each_clang);
fn with_absolute_paths_in_each_clang(clang: u32) {
    let build = "cc -O2 -c $PWD/step.c $PWD/main.c && cc step.o main.o -o app";
    let [first, second] = [(); 2].map(|()| {
        let dir = project();
        optimize(&dir, build)
            .env("CC", format!("clang-{clang}"))
            .run()
            .stderr_has("100.0% exactly");
        ["pgokit.profdata", "app", "step.o"].map(|file| dir.bytes(file))
    });
    assert!(first == second, "clang {clang}");
}

#[test]
fn in_rust() {
    let build = "cargo build --release";
    let tuning = "tuning = ['lto', 'second-round', 'bolt']";
    let project = || with_settings(cargo_project(""), build, "target/release/my-app", tuning);
    check(project, build, &["target/release/my-app"]);
}

#[test]
fn flags_that_the_run_was_given_are_stored_with_its_profile() {
    let dir = project();
    optimize(&dir, BUILD).words("--tuning ext-tsp,lto --partial --no-explain").run();
    let measured = dir.bytes("app");
    let again = || optimize_as_set(&dir).args(["--build", BUILD, "--profile", "pgokit.profdata"]);
    again().run().stdout_has("tuning:    lto + ext-tsp\n");
    assert!(dir.bytes("app") == measured);

    dir.write("pgokit.toml", "tuning = ['specialize', 'second-round', 'bolt']");
    let said = again().run().stdout_has("tuning:    specialize\n");
    said.stderr_has("without bolt, since the profile has no counts for it");
    // Stock reads the file, whatever follows its end.
    dir.llvm("llvm-profdata", 22)
        .words("show --function rare pgokit.profdata")
        .run()
        .stdout_has("step.c;rare");
}

#[test]
fn a_damaged_recipe_is_refused() {
    let dir = project();
    optimize(&dir, BUILD).run();
    let whole = dir.bytes("pgokit.profdata");
    dir.write("pgokit.profdata", &whole[..whole.len() - 3]);
    let failure = optimize(&dir, BUILD).words("--profile pgokit.profdata").fails();
    failure.stderr_has("pgokit.profdata: its recipe data is damaged");
}
