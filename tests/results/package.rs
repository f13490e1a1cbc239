//! The recipes of `docs/releasing.md`, run as they stand there.

use crate::{is_optimized, optimize_as_set, project};
use pgokit_testkit::{Cmd, Scratch, pgokit, repository};

/// The blocks of that page which are in `language`.
fn blocks(language: &str) -> Vec<String> {
    let page = std::fs::read_to_string(repository().join("docs/releasing.md")).unwrap();
    let opening = format!("```{language}\n");
    page.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// A shell that finds `pgokit`.
fn shell(dir: &Scratch, line: &str) -> Cmd {
    let script = r#"PATH=$(dirname "$0"):$PATH; export PATH; exec sh -ec "$1""#;
    dir.sh(script).wrap(pgokit!(dir).arg(line))
}

fn library() -> Scratch {
    let dir = project();
    dir.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(step C)\ninclude(GNUInstallDirs)
        set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
        add_library(step SHARED step.c)\nset_target_properties(step PROPERTIES SOVERSION 1)
        add_library(archive STATIC step.c)\nset_target_properties(archive PROPERTIES OUTPUT_NAME step)
        add_executable(app main.c)\ntarget_link_libraries(app step)\ninstall(TARGETS app step archive)",
    );
    let build = "cmake -B out -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build out";
    let settings =
        "train = 'out/app'\ncheck = 'out/app more'\ntuning = ['lto', 'specialize', 'bolt']";
    dir.write("pgokit.toml", format!("build = '{build}'\n{settings}"));
    dir
}

#[test]
fn a_debian_package_has_the_same_bytes_in_any_folder() {
    let trained = library();
    optimize_as_set(&trained).run();
    let packages = [("first", "one"), ("in/another/place", "two")].map(|(folder, user)| {
        let dir = Scratch::new();
        let source = dir.join(folder).join("step-1");
        pgokit_testkit::copy_folder(library().path(), &source);
        let maintainer = "Tests <tests@example.org>";
        for (name, text) in [
            ("rules", blocks("make").remove(0)),
            ("changelog", format!("step (1) unstable; urgency=low\n\n  * First.\n\n -- {maintainer}  Thu, 01 Jan 2026 00:00:00 +0000\n")),
            ("control", format!("Source: step\nMaintainer: {maintainer}\nBuild-Depends: debhelper-compat (= 13)\nRules-Requires-Root: no\n\nPackage: step\nArchitecture: any\nDescription: steps\n")),
        ] {
            dir.write(source.join("debian").join(name), text);
        }
        dir.write(source.join("pgokit.profdata"), trained.bytes("pgokit.profdata"));
        let build = shell(&dir, "chmod +x debian/rules; dpkg-buildpackage -b -us -uc; dpkg-deb -x ../step_1_*.deb unpacked");
        let said = build.dir(&source).env("PGOKIT_CACHE_DIR", dir.join(user)).env("CC", "clang-22").run();
        said.stderr_has("applied 100.0%");
        let inspect = "cd unpacked; LD_LIBRARY_PATH=$(echo usr/lib/*) usr/bin/app; ls usr/lib/*/libstep.a
            grep -q bolt.org usr/lib/*/libstep.so.1; ! grep -r pgokit .";
        shell(&dir, inspect).dir(&source).run().stdout_has(crate::SUM);
        let packages = dir.files(".deb");
        assert_eq!(packages.len(), 2, "the second has the debug information");
        Vec::from_iter(packages.iter().map(|file| dir.bytes(file)))
    });
    assert!(packages[0] == packages[1]);
}

#[test]
fn the_workflow_trains_commits_and_releases() {
    let workflow = blocks("yaml").remove(0);
    // Those that install need root and a network.
    let commands = |job: &str| {
        let steps =
            workflow.split(&format!("\n  {job}:\n")).nth(1).unwrap().split("\n\n").next().unwrap();
        let lines = steps.lines().filter_map(|line| line.trim().strip_prefix("- run: "));
        Vec::from_iter(lines.filter(|line| !line.contains(" install "))).join("\n")
    };
    let (author, jobs) = (library(), Scratch::new());
    author.sh("git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm first").run();
    jobs.cmd("git")
        .args(["clone".as_ref(), "--bare".as_ref(), author.path(), "origin".as_ref()])
        .run();
    for job in ["train", "release"] {
        let run = shell(&jobs, &format!("git clone -q origin {job}; cd {job}\n{}", commands(job)));
        let said = run.env("CC", "clang-22").run();
        assert_eq!(said.stderr.contains("training"), job == "train", "{said}");
    }
    assert!(is_optimized(&jobs, "release/out/app"));
    assert!(jobs.bytes("train/pgokit.profdata") == jobs.bytes("release/pgokit.profdata"));
}
