//! Nothing of pgokit's, or of the builder's machine, is left in what a project ships.

use crate::{BUILD, SUM, cargo_project, optimize, optimize_as_set, project};
use pgokit_testkit::Scratch;
use rstest::rstest;

#[track_caller]
fn lacks(dir: &Scratch, file: &str, texts: &[&str]) {
    let bytes = String::from_utf8_lossy(&dir.bytes(file)).into_owned();
    texts.iter().for_each(|text| assert!(!bytes.contains(text), "{file} has {text}"));
}

const OURS: [&str; 3] = ["pgokit", "bb_addr_map", "PGOK"];

#[rstest]
#[case("strip --strip-debug")]
#[case("strip --strip-unneeded")]
#[case("llvm-strip-22 --strip-debug")]
fn strip_leaves_nothing_in_a_static_library_or_in_its_users_programs(#[case] strip: &str) {
    let dir = project();
    let build = "cc -O2 -c step.c && ar rc libstep.a step.o && cc -O2 main.c libstep.a -o app";
    optimize(&dir, build).run();
    dir.sh(&format!(
        "gcc main.c libstep.a -o early && {strip} libstep.a && gcc main.c libstep.a -o late"
    ))
    .run();
    dir.sh("strip app early").run();
    ["libstep.a", "app", "early", "late"].iter().for_each(|file| lacks(&dir, file, &OURS));
    assert_eq!(dir.cmd("./late").run().stdout, SUM);
}

#[rstest]
fn a_link_that_strips_or_compresses_keeps_its_lto_and_its_summary(
    #[values("bfd", "gold", "lld", "mold")] linker: &str,
    #[values("-s", "-Wl,--strip-debug", "-g -gz")] flag: &str,
) {
    let dir = project();
    let build = format!(
        "cc -O2 -c step.c && cc -O2 -fuse-ld={linker} {flag} main.c step.o -o app && strip app"
    );
    let said =
        optimize(&dir, &build).words("--min-applied 100").env("PGOKIT_LOG", dir.join(".log")).run();
    said.stderr_lacks("without LTO").stderr_lacks("did not run");
    assert!(dir.read(".log").contains("main.c imports step"), "{linker} {flag}");
    lacks(&dir, "app", &OURS);
}

/// LLVM stores such a name as the tail of a section's.
#[test]
fn a_symbol_keeps_its_name_beside_the_renamed_sections() {
    let dir = project();
    let names = ["map", "applied", "n", "_addr_map", "vm_bb_addr_map"];
    dir.write("step.c", format!("int {};\n{}", names.join(", "), crate::STEP));
    optimize(&dir, BUILD).run();
    let symbols = dir.sh("nm step.o").run().stdout;
    names.iter().for_each(|name| assert!(symbols.contains(&format!(" B {name}\n")), "{symbols}"));
}

#[test]
fn stripped_rust_has_nothing_and_still_gets_its_summary() {
    let dir = cargo_project("strip = true\n[lib]\ncrate-type = ['staticlib']");
    dir.write("src/lib.rs", "#[no_mangle] pub extern \"C\" fn half(n: u32) -> u32 { n / 2 }");
    let commands = ["--build", "cargo build --release", "--train", "target/release/my-app"];
    optimize_as_set(&dir).args(commands).run();
    // Cargo now has nothing to do.
    let again = optimize_as_set(&dir).args(commands).words("--profile pgokit.profdata").run();
    again.stdout_has("100.0% of its counts applied");
    dir.sh("cp target/release/libmy_app.a . && strip --strip-debug libmy_app.a").run();
    lacks(&dir, "target/release/my-app", &OURS);
    lacks(&dir, "libmy_app.a", &OURS);
}

#[test]
fn the_recorded_command_line_is_that_of_the_plain_build() {
    let dir = project();
    let build = "clang-22 -O2 -g -grecord-gcc-switches -frecord-gcc-switches '-DX=a b' -Werror step.c main.c -o app";
    let recorded = || {
        let producers =
            "llvm-dwarfdump-22 app | grep producer | sort -u; readelf -p .GCC.command.line app";
        dir.sh(producers).run().stdout_has("-grecord-command-line").stdout
    };
    dir.sh(build).run();
    let plain = recorded();
    optimize(&dir, build).run();
    assert_eq!(recorded(), plain);
}

#[test]
fn installed_descriptions_name_the_real_compiler() {
    let (dir, prefix) = (project(), Scratch::new());
    dir.write("names.in", "compiler=@CMAKE_C_COMPILER@ -pthread\n");
    dir.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app main.c step.c)
        configure_file(names.in app.pc)\nconfigure_file(names.in app-config)
        install(PROGRAMS ${CMAKE_BINARY_DIR}/app-config ${CMAKE_BINARY_DIR}/app.pc DESTINATION .)",
    );
    let build = "cmake . -DCMAKE_BUILD_TYPE=Release && make && cmake --install . --prefix $PREFIX && echo $CC >$PREFIX/cc";
    optimize(&dir, build)
        .env("PREFIX", prefix.path())
        .env("CC", "/usr/lib/llvm-22/bin/clang")
        .run();
    for text in [dir.read("app.pc"), prefix.read("app.pc"), prefix.read("app-config")] {
        assert_eq!(text, "compiler=/usr/bin/clang-22 -pthread\n");
    }
    assert_eq!(prefix.read("cc"), "clang-22\n");
}

#[test]
fn only_what_training_called_is_bound_at_load_time() {
    let dir = project();
    let step = "#include <math.h>\n#include <string.h>\nchar to[300], from[300];
        int step(int n) { memcpy(to, from, n % 300); return to[n & 7]; }
        double never(double x, int n) { memmove(to, to + 1, n); memset(from, 1, n); return floor(x); }";
    dir.write("step.c", step);
    optimize(
        &dir,
        "cc -O2 -fPIC -shared step.c -o libstep.so -lm && cc -O2 main.c ./libstep.so -o app",
    )
    .run();
    let relocations = dir.sh("readelf -rW libstep.so").run().stdout;
    for (function, kind) in [
        ("memcpy", "GLOB_DAT"),
        ("memmove", "JUMP_SLOT"),
        ("memset", "JUMP_SLOT"),
        ("floor", "JUMP_SLOT"),
    ] {
        let line = relocations.lines().find(|line| line.contains(function)).unwrap();
        assert!(line.contains(kind), "{line}");
    }
}
