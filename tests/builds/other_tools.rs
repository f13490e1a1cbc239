//! Builds in which other tools than clang make, pass or link a part.

use crate::{assert_optimized, optimize, project};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

#[rstest]
#[case::assembler("$(AS) extra.s -o $@")]
#[case::objcopy("objcopy -I binary -O elf64-x86-64 extra.s $@")]
#[case::gcc("gcc -c extra.c")]
#[case::gfortran("gfortran -c extra.f90")]
fn an_object_from_another_tool(#[case] recipe: &str) {
    let dir = project();
    dir.write("extra.s", ".data\n.long 7\n");
    dir.write("extra.c", "int extra = 7;\n");
    dir.write("extra.f90", "subroutine extra\nend subroutine\n");
    let rules = format!("program: extra.o\nextra.o:\n\t{recipe}\n");
    dir.write("Makefile", dir.read("Makefile") + &rules);
    for _ in 0..2 {
        assert_optimized(&dir, optimize(&dir, "make", "./program 1000"), "program");
    }
}

#[rstest]
#[case::gfortran("gfortran main.o steps.o -o program")]
#[case::by_full_path("/usr/bin/gfortran main.o steps.o -o program")]
#[case::response_file("cc -Wl,-O1,@objects -o program")]
#[case::library("rm -f liball.a; ar rc liball.a *.o; cc -Wl,-L.,-lall -o program")]
#[case::no_environment("env -i \"$(command -v cc)\" main.o steps.o -o program")]
fn a_link(#[case] link: &str) {
    let dir = project();
    dir.write("objects", "main.o\n'steps.o'\n");
    let build = format!("cc -O2 -c main.c steps.c && {link}");
    assert_optimized(&dir, optimize(&dir, &build, "./program 1000"), "program");
}

#[test]
fn a_remembered_wrapper_ignores_a_build_that_it_is_no_part_of() {
    let dir = project();
    let waits = "command -v cc >new; mv new wrapper; until [ -e done ]; do sleep 0.05; done; make";
    let mut build = pgokit!(dir).args(["instrument", "--", "sh", "-c", waits]).spawn();
    crate::wait_for(&dir, "wrapper");
    let plain = dir.sh("env -i PATH=/usr/bin \"$(cat wrapper)\" main.c steps.c -o plain").output();
    dir.write("done", "");
    assert!(build.wait().unwrap().success(), "{}", plain.stderr);
    assert!(!crate::has_section(&dir, "plain", "__llvm_prf"));
}

#[rstest]
#[case::named("--config=./arm.cfg")]
#[case::by_default("--config-user-dir=.")]
fn a_target_from_a_configuration_file_gets_its_runtime(#[case] flag: &str) {
    let dir = project();
    dir.write("inner/target", "# --target=i386-linux-gnu\n--target=aarch64-\\\nlinux-gnu\n");
    for name in ["arm.cfg", "clang.cfg"] {
        dir.write(name, "@inner/target\n-fuse-ld=lld -static\n");
    }
    pgokit!(dir)
        .words(&format!("instrument -- clang-22 {flag} -O2 main.c steps.c -o program"))
        .run();
    dir.sh("qemu-aarch64 ./program").run().stdout_has("61");
    assert_eq!(dir.files(".profraw").len(), 1);
}

#[test]
fn a_cache_that_cannot_execute_is_named_as_the_cause() {
    let dir = project();
    let mounts =
        "mkdir cache && mount -t tmpfs -o noexec none cache && PGOKIT_CACHE_DIR=cache \"$@\"";
    let inside = dir.cmd("unshare").args(["-rm", "sh", "-c", mounts, "sh"]);
    inside
        .wrap(optimize(&dir, "make", "./program"))
        .fails()
        .stderr_has("noexec")
        .stderr_has("PGOKIT_CACHE_DIR");
}

fn package(dir: &Scratch, folder: &str, rest: &str) {
    let head = format!("[package]\nname = '{folder}'\nversion = '0.1.0'\nedition = '2021'\n");
    dir.write(format!("{folder}/Cargo.toml"), head + rest);
}

#[test]
fn cargo_settings_from_included_files_are_kept() {
    let dir = Scratch::new();
    package(&dir, "app", "[workspace]\n");
    dir.write("app/src/main.rs", "fn main() {}\n");
    for (name, real) in [("linker", "cc"), ("overridden", "cc"), ("wrapper", "")] {
        let mark = dir.join(format!("{name}.ran"));
        dir.write(format!("app/{name}"), format!("#!/bin/sh\n: >{mark:?}\nexec {real} \"$@\"\n"));
    }
    let linker = |name| format!("[target.x86_64-unknown-linux-gnu]\nlinker = './{name}'\n");
    dir.write(
        "app/.cargo/config.toml",
        "include = ['a.toml', { path = 'b.toml' }, { path = 'no.toml', optional = true }]\n",
    );
    dir.write("app/.cargo/a.toml", format!("include = ['c.toml']\n{}", linker("overridden")));
    dir.write("app/.cargo/b.toml", linker("linker"));
    dir.write("app/.cargo/c.toml", "build.rustc-wrapper = './wrapper'\n");
    dir.sh("cd app; chmod +x linker overridden wrapper").run();
    pgokit!(dir).dir(dir.join("app")).words("instrument -- cargo build --release --offline").run();
    assert_eq!(dir.files(".ran"), [dir.join("linker.ran"), dir.join("wrapper.ran")]);
}

#[rstest]
#[case::only_the_macro("")]
#[case::the_program_too("util = { path = '../util' }\n")]
fn a_library_of_a_procedural_macro_writes_no_profile(#[case] dependency: &str) {
    let dir = Scratch::new();
    package(&dir, "util", "");
    package(&dir, "mac", "[lib]\nproc-macro = true\n[dependencies]\nutil = { path = '../util' }\n");
    let overrides = "[profile.release.package.'*']\ncodegen-units = 1\nopt-level = 3\n";
    package(
        &dir,
        "app",
        &format!(
            "[workspace]\n{overrides}[dependencies]\nmac = {{ path = '../mac' }}\n{dependency}"
        ),
    );
    dir.write(
        "util/src/lib.rs",
        "#[inline(never)] pub fn text(n: usize) -> String { n.to_string() }",
    );
    dir.write("mac/src/lib.rs", "use proc_macro::TokenStream as T;\n#[proc_macro] pub fn count(t: T) -> T { util::text(t.into_iter().count()).parse().unwrap() }");
    dir.write("app/src/main.rs", "fn main() { println!(\"{}\", mac::count!(a b)) }");
    pgokit!(dir).dir(dir.join("app")).words("instrument -- cargo build --release --offline").run();
    assert!(dir.files(".profraw").is_empty());
    let is_util = |path: &std::path::PathBuf| path.to_string_lossy().contains("libutil");
    let library = dir.files(".rlib").into_iter().filter(is_util);
    let has_counters =
        library.into_iter().any(|it| crate::has_section(&dir, it.to_str().unwrap(), "__llvm_prf"));
    assert_eq!(has_counters, !dependency.is_empty());
}
