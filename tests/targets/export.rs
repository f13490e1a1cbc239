//! From an exported profile, LLVM's own pass arrives at our weights.

use crate::common::profile_use;
use crate::projects::{MACOS, WASM, WINDOWS, trained, trained_package, weights, with_other_rust};
use pgokit_testkit::{Scratch, TextProfile, pgokit, profdata};
use rstest::rstest;

const NATIVE: &str = "x86_64-unknown-linux-gnu";
const EXPORT: &str = "--tuning none --export out.profdata";

fn edit(dir: &Scratch, file: &str, code: &str) {
    dir.write(file, dir.read(file).replace("/* edit */", code));
}

/// Compiles with our pass and then with stock's, which must not warn, and compares their IR.
fn assert_same_weights(dir: &Scratch, call: &str) {
    let call = format!("{call} -O2 -Werror -S -emit-llvm -o -");
    let exporting = profile_use(dir, EXPORT).words(&call).run();
    let ours = weights(&profile_use(dir, "--tuning none").words(&call).run().stdout);
    let stock = |profile: &str| {
        dir.sh(&format!(
            "{call} -fprofile-use={profile} -mllvm -no-pgo-warn-mismatch-comdat-weak=false"
        ))
    };
    assert_eq!(weights(&stock("out.profdata").run().stdout), ours);
    assert_eq!(weights(&exporting.stdout), ours);
    assert_ne!(weights(&stock("p.profdata").arg("-w").output().stdout), ours);
}

#[rstest]
#[case::new_branch("if (sink % 3 == 1) rarely(1);")]
#[case::new_select("often(sink > 5 ? i : rounds);")]
#[case::new_loop("for (size_t k = 0; k < sink % 4; k++) often(k);")]
#[case::new_value_sites(
    "extern void (*hook)(void); hook(); __builtin_memset((void *)&sink, 0, i % 2);"
)]
fn after_an_edit(#[case] code: &str, #[values("clang-16", "clang-22")] clang: &str) {
    let dir = trained("work.c main.c");
    edit(&dir, "work.c", code);
    assert_same_weights(&dir, &format!("{clang} work.c"));
}

#[rstest]
fn for_another_target(
    #[values(WINDOWS, "i686-w64-mingw32", WASM, "arm-linux-gnueabihf")] target: &str,
) {
    assert_same_weights(
        &trained("shapes.cpp"),
        &format!("clang++-22 -w --target={target} shapes.cpp"),
    );
}

#[test]
fn for_a_source_that_is_named_by_its_full_path() {
    let dir = trained("work.c main.c");
    assert_same_weights(&dir, &format!("clang-22 {}", dir.join("work.c").display()));
}

#[test]
fn an_unchanged_build_exports_its_profile() {
    let dir = trained("shapes.cpp");
    profile_use(&dir, "--export out.profdata").words("clang++-22 -O2 shapes.cpp -o app").run();
    let [old, new] = ["p.profdata", "out.profdata"].map(|name| TextProfile::read(dir.join(name)));
    assert_eq!(old, new);
}

/// The weights in all the IR that a build with `--emit=llvm-ir` has left, which is then removed.
fn take_weights(dir: &Scratch) -> Vec<(String, Vec<String>)> {
    let files = dir.files(".ll").into_iter();
    let mut all = Vec::from_iter(files.flat_map(|file| weights(&dir.read(file))));
    all.sort();
    std::fs::remove_dir_all(dir.join("target")).unwrap();
    all
}

#[rstest]
fn for_rustc(#[values(NATIVE, WINDOWS, MACOS, WASM)] target: &str) {
    let dir = trained_package();
    edit(&dir, "tally.rs", "if number == black_box(7) { found.reserve(1); }");
    let line = format!("cargo build --release --target {target}");
    let ours = profile_use(&dir, &format!("{EXPORT} --min-applied 90")).words(&line);
    with_other_rust(ours).env("RUSTFLAGS", "--emit=llvm-ir").run();
    let ours = take_weights(&dir);
    assert!(ours.iter().any(|(name, nodes)| name.contains("tally") && nodes.len() > 3));
    let flags = format!("--emit=llvm-ir -Cprofile-use={}", dir.join("out.profdata").display());
    with_other_rust(dir.sh(&line)).env("RUSTFLAGS", flags).run().stderr_lacks("hash mismatch");
    assert_eq!(take_weights(&dir), ours);
}

#[test]
fn objects_of_a_build_without_it_are_refused() {
    let dir = trained("work.c main.c");
    profile_use(&dir, "").words("clang-22 -O2 -c work.c").run();
    let link =
        profile_use(&dir, "--export out.profdata").words("clang-22 -O2 main.c work.o").fails();
    link.stderr_has("compiled without --export; clean it");
    assert!(!dir.join("out.profdata").exists());
}

#[rstest]
#[case("--export p.profdata", "is also the --profile")]
#[case("--export missing/out.profdata", "in a folder that exists")]
#[case("--export out.profdata --passes compiler", "--export needs pgokit's passes")]
fn what_cannot_be_exported_is_an_error(#[case] options: &str, #[case] message: &str) {
    let dir = trained("work.c main.c");
    let (before, command) =
        (dir.bytes("p.profdata"), pgokit!(dir).words("profile-use --profile p.profdata"));
    command.words(options).words("-- clang-22 -O2 -c work.c").fails().stderr_has(message);
    assert!(dir.bytes("p.profdata") == before && !dir.join("out.profdata").exists());
}

/// Another `-Cmetadata` changes every hash, as another host does.
#[test]
fn renaming_fits_an_export_to_a_build_with_other_hashes() {
    let dir = trained_package();
    let cargo = |flags: &str| {
        let build = with_other_rust(dir.sh("cargo build --release"));
        build.env("RUSTFLAGS", format!("--emit=llvm-ir {flags}")).run().stderr_lacks("warning");
    };
    let export = with_other_rust(profile_use(&dir, EXPORT)).words("cargo build --release");
    export.env("RUSTFLAGS", "--emit=llvm-ir").run();
    // Value profiles hold the hashes of names.
    let without_names = |all: Vec<(String, Vec<String>)>| {
        let own =
            all.into_iter().filter(|(name, _)| name.contains("3app") || name.contains("holds"));
        let mut nodes = Vec::from_iter(own.flat_map(|(_, nodes)| nodes));
        nodes.retain(|node| !node.contains("VP"));
        nodes.sort();
        nodes
    };
    let ours = without_names(take_weights(&dir));

    let elsewhere = "-Cmetadata=elsewhere";
    cargo(&format!("{elsewhere} -Cprofile-generate={}", dir.join("short").display()));
    dir.sh("target/release/app --version").run();
    take_weights(&dir);
    profdata!(dir)
        .words("rename out.profdata --like short -o fit.profdata")
        .run()
        .stderr_has("100.0% of the counts fit");
    for (profile, fits) in [("out.profdata", false), ("fit.profdata", true)] {
        cargo(&format!("{elsewhere} -Cprofile-use={}", dir.join(profile).display()));
        assert_eq!(without_names(take_weights(&dir)) == ours, fits, "{profile}");
    }
}
