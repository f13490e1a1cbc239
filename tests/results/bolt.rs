//! BOLT's result can be stripped, installed and debugged like any other program.

use crate::{SUM, cargo_project, optimize, optimize_as_set, project, sections};
use pgokit_testkit::Scratch;
use rstest::rstest;

fn is_laid_out(dir: &Scratch, file: &str) -> bool {
    sections(dir, file).contains(".bolt.org.text")
}

/// After GNU's `strip` it still runs, has its build ID and a stack that is not executable.
#[track_caller]
fn survives_strip(dir: &Scratch, file: &str, run: &str) {
    assert!(is_laid_out(dir, file), "{file}");
    for strip in ["objcopy --strip-debug", "strip"] {
        assert_eq!(dir.sh(&format!("{strip} {file}")).run().stderr, "");
        assert_eq!(dir.sh(run).run().stdout, SUM);
    }
    let headers = dir.cmd("readelf").args(["-lW", file]).run().stdout;
    let stack = headers.lines().find(|line| line.contains("GNU_STACK")).unwrap();
    assert!(stack.contains(" RW "), "{stack}");
    let in_segments = headers.lines().filter(|line| line.contains(".note.gnu.build-id"));
    assert_eq!(in_segments.count(), 2, "one that loads it, and one of notes:\n{headers}");
}

fn with_linker(flags: &str) {
    let dir = project();
    let build = format!(
        "cc -O2 -fPIC -shared {flags} step.c -o libstep.so && cc -O2 {flags} main.c ./libstep.so -o app"
    );
    optimize(&dir, &build).words("--tuning lto,bolt").run().stderr_lacks("alone");
    survives_strip(&dir, "app", "./app");
    survives_strip(&dir, "libstep.so", "./app");
}

#[test]
fn with_gnu_ld() {
    with_linker("-fuse-ld=bfd");
}

#[test]
fn with_gold() {
    with_linker("-fuse-ld=gold -ffunction-sections -Wl,--gc-sections");
}

#[test]
fn with_lld() {
    with_linker("-fuse-ld=lld");
}

#[test]
fn with_mold() {
    with_linker("-fuse-ld=mold");
}

#[rstest]
fn static_programs_count_in_every_run(#[values("-static", "-static-pie", "-no-pie")] kind: &str) {
    let dir = project();
    let build = format!("cc -O2 {kind} step.c main.c -o app");
    optimize(&dir, &build).words("--train ./app --tuning bolt").run();
    assert_eq!(dir.sh("ls .pgokit/raw/bolt/*/process.*").run().stdout.lines().count(), 2);
    survives_strip(&dir, "app", "./app");
}

#[test]
fn in_rust() {
    let dir = cargo_project("");
    let program = "target/release/my-app";
    let commands = ["--build", "cargo build --release", "--train", program];
    optimize_as_set(&dir).args(commands).words("--tuning lto,bolt").run();
    survives_strip(&dir, program, program);
}

#[rstest]
fn a_copy_that_the_build_installs_and_strips_is_laid_out(#[values("bfd", "lld")] linker: &str) {
    let dir = project();
    let build = format!("cc -O2 -fuse-ld={linker} step.c main.c -o built && install -s built app");
    optimize(&dir, &build).words("--tuning bolt").run();
    survives_strip(&dir, "app", "./app");
}

#[rstest]
#[case("-gz", "true")]
#[case("-gsplit-dwarf", "llvm-dwp-22 -e app -o app.dwp && rm *.dwo")]
#[case(
    "",
    "objcopy --only-keep-debug app app.debug && objcopy -g --add-gnu-debuglink=app.debug app"
)]
fn debug_information_describes_the_new_layout(#[case] flags: &str, #[case] afterwards: &str) {
    let dir = project();
    let build =
        format!("cc -O2 -g {flags} -c step.c main.c && cc {flags} *.o -o app && {afterwards}");
    optimize(&dir, &build).words("--tuning lto,bolt").run();
    assert!(is_laid_out(&dir, "app"), "{flags}");
    let place = "llvm-symbolizer-22 -e app 0x$(nm app | awk '$3 ~ /^rare/ { print $1 }')";
    let inlined = "llvm-objdump-22 -d -j .text app | awk -F: '/^ +[0-9a-f]+:/ { print \"0x\" $1 }' | tr -d ' ' | llvm-symbolizer-22 -e app";
    dir.sh(place).run().stdout_has("step.c:1:");
    // Only the units themselves, and not the line table, tell what was inlined.
    let frames = dir.sh(inlined).run().stdout;
    assert!(
        frames.split("\n\n").any(|it| it.starts_with("step\n") && it.contains("\nmain\n")),
        "{flags}"
    );
    assert_eq!(dir.sh("readelf -t app").run().stdout.contains("COMPRESSED"), flags == "-gz");
}

#[test]
fn an_older_version_will_do() {
    let dir = project();
    dir.sh("mkdir tools && ln -s /usr/bin/* tools && rm tools/llvm-bolt-22").run();
    let optimize = optimize(&dir, crate::BUILD).words("--tuning bolt");
    optimize.env("PATH", dir.join("tools")).run();
    survives_strip(&dir, "app", "./app");
}

#[test]
fn a_file_that_it_cannot_take_keeps_the_rest_of_the_recipe() {
    let dir = project();
    let said = optimize(&dir, "cc -O2 -s step.c main.c -o app").words("--tuning lto,bolt").run();
    let said = said.stderr_lacks("without LTO").stdout_has("tuning:    lto\n");
    said.stdout_has(
        "left out:  bolt, since with it BOLT leaves app alone: it is linked without symbols",
    );

    let build = "cc -O2 -s -fPIC -shared step.c -o libstep.so && cc -O2 main.c ./libstep.so -o app";
    let said = optimize(&dir, build).words("--tuning lto,bolt").run();
    said.stdout_has("tuning:    lto + bolt\n").stderr_has("BOLT leaves libstep alone");
    assert!(is_laid_out(&dir, "app") && !is_laid_out(&dir, "libstep.so"));
}

#[test]
fn after_an_edit_it_says_how_much_still_fits() {
    let dir = project();
    optimize(&dir, crate::BUILD).words("--tuning bolt").run();
    dir.write("main.c", crate::MAIN.replace("int sum", "if (argc > 7) puts(argv[7]);\n  int sum"));
    let said = optimize(&dir, crate::BUILD).words("--profile pgokit.profdata").run();
    let said = said
        .stderr_has("% of BOLT's counts for its functions still fit")
        .stderr_lacks("100.0% of BOLT");
    said.stderr_has("% matched");
    survives_strip(&dir, "app", "./app");
}

#[rstest]
fn no_block_map_with_old_addresses_is_left(#[values("", "-g -gz", "-static")] flags: &str) {
    let dir = project();
    optimize(&dir, &format!("cc -O2 {flags} step.c main.c -o app")).words("--tuning bolt").run();
    assert!(is_laid_out(&dir, "app"));
    let maps = dir.sh("llvm-readobj-22 --bb-addr-map app").run();
    assert!(!maps.stdout.contains("Function {") && maps.stderr.is_empty(), "{}", maps.stdout);
}
