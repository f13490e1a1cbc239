//! Each compile's flags still apply to its code, and an edited object is linked as it is.

use crate::Project;
use pgokit_testkit::pgokit;
use rstest::rstest;

#[test]
fn a_loop_keeps_its_vector_calls() {
    let files = [
        (
            "waves.c",
            "#include <math.h>\ndouble scale(void);\nvoid waves(double *restrict to, double *from, int n) { for (int i = 0; i < n; i++) to[i] = sin(from[i]);\nfor (int i = 0; i < n; i++) to[i] *= scale(); }",
        ),
        ("scale.c", "double scale(void) { return 2; }"),
        (
            "main.c",
            "void waves(double *, double *, int);\ndouble a[4096], b[4096];\nint main(int n, char **v) { for (int r = 0; r < 100; r++) waves(a, b, 4096 * n); }",
        ),
    ];
    let script = "$CC -O2 -fno-math-errno -fveclib=libmvec -c waves.c scale.c; $CC -O2 -fno-math-errno -c main.c
        $CC $LD *.o -lm -o app";
    let project = Project::new(&files, script).train();
    let optimized = project.optimize_with("full-lto", project.build("bfd"));
    assert_eq!(optimized.imports(), ["scale"], "main.c has no vector library");
    project.dir.sh("objdump -d app | grep -q 'call.*_ZGV'").run();
}

#[rstest]
#[case("-DX -Wall -std=c11 -g -fPIC -fvisibility=hidden -fno-strict-aliasing", true)]
#[case("-ffp-contract=off", false)]
#[case("-mavx2", false)]
#[case("-fcf-protection", false)]
#[case("-mllvm -unroll-threshold=1", false)]
#[case("-fno-lto", false)]
fn code_is_shared_only_where_it_keeps_its_flags(#[case] flags: &str, #[case] is_shared: bool) {
    let project =
        Project::with_step("$CC -O2 -c main.c; $CC -O2 $FLAGS -c step.c; $CC *.o -o app").train();
    project.optimize_with("lto", project.build("bfd").env("FLAGS", flags));
    assert_eq!(project.calls("app", "step"), !is_shared, "{flags}");
}

#[rstest]
#[case(
    "mkdir -p out; (cd out; $CC -O2 -g -gsplit-dwarf -c ../main.c ../step.c); $CC $LD out/*.o -o app"
)]
#[case("$CC -O2 -g -gsplit-dwarf $LD main.c step.c -o app")]
fn split_debug_information_describes_the_linked_code(#[case] script: &str) {
    let project = Project::with_step(script).check(&["step"]);
    project.optimize_with("lto", project.build("bfd"));
    assert_eq!(project.dir.files(".dwo").len(), 4, "each compile's and each backend's");
    let gdb = project.dir.cmd("gdb").args([
        "-batch",
        "-ex",
        "break step",
        "-ex",
        "run",
        "-ex",
        "bt",
        "app",
    ]);
    gdb.run().stdout_has("step.c:2").stdout_has("main (argc").stderr_lacks("DWO");
}

#[test]
fn a_sanitizer_runs_once_and_still_finds_a_fault() {
    let files = [
        ("read.c", "int read_at(int *table, int n) { return table[n]; }"),
        (
            "main.c",
            "int read_at(int *, int), table[8];\nint main(int argc, char **v) { int sum = 0; for (int n = 0; n < 1000; n++) sum += read_at(table, n % (7 + argc)); return sum; }",
        ),
    ];
    let project =
        Project::new(&files, "$CC -Werror -O2 $FLAGS -c *.c; $CC $FLAGS *.o -o app").train();
    let optimized =
        project.optimize_with("lto", project.build("bfd").env("FLAGS", "-fsanitize=address"));
    assert_eq!(optimized.imports(), ["read_at"]);
    optimized.said.stderr_lacks("without LTO");
    project.dir.cmd("./app").env("ASAN_OPTIONS", "detect_leaks=0").run();
    project.dir.cmd("./app").arg("more").fails().stderr_has("global-buffer-overflow");
}

#[rstest]
#[case("objcopy --redefine-sym step=other main.o; $CC -O2 -xc -c other.x")]
#[case("objcopy --weaken step.o; $CC -O2 -Dother=step -xc -c other.x")]
#[case("ld -r main.o step.o -o both; rm *.o; mv both both.o")]
#[case("perl -0777 -pi -e 's/\\x56\\x55\\x55\\x55/\\0\\0\\0\\0/' step.o")]
fn an_edited_object_is_linked_as_it_is(#[case] edit: &str) {
    let project = Project::with_step("$CC -O2 -c *.c; eval \"$EDIT\"; $CC *.o -o app").train();
    project.dir.write("other.x", "int other(int n) { return 1; }");
    let build = || project.build("bfd").env("EDIT", edit);
    build().run();
    let plain = project.behaviour();
    let optimized = project.optimize_with("lto", build());
    assert_eq!(project.behaviour(), plain, "{edit}");
    assert!(optimized.imports().is_empty(), "{edit}");
    optimized.said.stderr_has("was changed after it was compiled");
}

/// The archive's member is intact, and has the same note as the copy that the link takes.
#[test]
fn the_original_of_an_edited_copy_is_not_taken_for_it() {
    let script =
        "$CC -O2 -c *.c; ar rc libstep.a step.o; objcopy --add-symbol added=.text:0,global step.o
        $CC $LD -rdynamic main.o step.o libstep.a -o app";
    Project::with_step(script).check(&[]);
}

#[rstest]
fn fast_paths_context_sensitive_counts_and_block_maps_come_with_each_linker(
    #[values("bfd", "gold", "lld", "mold")] linker: &str,
) {
    let step = "void grow(int *), note(int); int room(int);
        int step(int n) { if (room(n)) return n / 3; int kept[9]; grow(kept);
          note(n); note(kept[1] * n); note(kept[0] ^ n); note(kept[1] + 5); note(kept[0] / 7); return n + kept[0]; }";
    let parts = "int room(int n) { return n % 8; }
        __attribute__((noinline)) void grow(int *kept) { kept[0] = kept[1] = 1; }
        volatile int sink; __attribute__((noinline)) void note(int n) { sink = n; }";
    let project = Project::with_step(
        "$CC -O2 -ffunction-sections -c parts.c step.c; $CC -O1 -c main.c; $CC $LD -Wl,--gc-sections *.o -o app",
    );
    project.dir.write("step.c", step);
    project.dir.write("parts.c", parts);
    let options = "optimize --passes own --tuning lto,fast-paths,second-round --train ./app";
    let optimize = pgokit!(project.dir).words(options).args(["--build", "sh build"]);
    let optimize = optimize.env("LD", format!("-fuse-ld={linker}")).env("CC", "clang-22");
    optimize.env("PGOKIT_LOG", project.dir.join(".log")).run().stderr_lacks("LTO");
    assert!(!project.calls("app", "room"), "{linker}");
    project.dir.cmd("nm").arg("app").run().stdout_has("step.whole");
    let log = project.dir.read(".log");
    let in_backend = log.rsplit_once(" -x ir ").unwrap().1;
    assert!(in_backend.contains("step.whole (CSPGO): entered"), "{in_backend}");
    let explained = pgokit!(project.dir).words("explain app --function step --json").run();
    explained.stderr_lacks("block map").stdout_has("\"address\"");
}

#[test]
fn a_build_with_its_own_lto_keeps_it() {
    let project =
        Project::with_step("$CC -O2 -flto=thin -c *.c; $CC $LD -flto=thin *.o -o app").train();
    let optimized = project.optimize("lld");
    assert_eq!(optimized.backends(), 0);
    assert!(project.dir.bytes("step.o").starts_with(b"BC"));
    assert!(!project.calls("app", "step"));
    project.optimize("bfd").said.stderr_has("under -flto the link lacks fast-paths");
}

#[test]
fn a_library_that_counts_under_its_own_full_lto_has_no_marker_left() {
    let project = Project::with_step(
        "$CC -O2 -flto -fuse-ld=lld -fPIC -shared step.c -o libstep.so; $CC -O2 main.c ./libstep.so -o app",
    );
    let options = "optimize --passes own --tuning second-round --train ./app";
    project.build("bfd").run();
    let plain = project.behaviour();
    pgokit!(project.dir).words(options).args(["--build", "sh build"]).env("CC", "clang-22").run();
    assert_eq!(project.behaviour(), plain);
}

#[rstest]
#[case("bfd", false)]
#[case("gold", false)]
#[case("lld", true)]
fn ordering_functions_does_not_change_the_linker(#[case] linker: &str, #[case] orders: bool) {
    let project = Project::with_step("$CC -O2 -c *.c; $CC $LD *.o -o app").train();
    project.build(linker).run();
    let plain = project.behaviour();
    let said = project.optimize_with("lto,order-functions", project.build(linker)).said;
    assert_eq!(said.stderr.contains("order-functions needs"), !orders, "{said}");
    assert_eq!(project.behaviour(), plain);
    assert!(!project.calls("app", "step"));
}
