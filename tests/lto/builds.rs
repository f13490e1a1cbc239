//! The ways in which builds compile, archive and link, and what they leave behind.

use crate::Project;
use crate::common::profile_use;
use pgokit_testkit::pgokit;
use rstest::rstest;

#[track_caller]
fn inlines_step(script: &str) -> Project {
    let project = Project::with_step(script).check(&["step"]);
    assert!(!project.calls("app", "step"));
    project
}

#[test]
fn one_call_that_compiles_and_links() {
    let project = inlines_step("$CC -O2 -MD $LD main.c step.c -o app");
    assert!(project.dir.join("app.d").exists());
}

#[test]
fn a_thin_archive_in_another_folder() {
    inlines_step(
        "$CC -O2 -c *.c; mkdir -p lib; rm -f lib/*; ar rcT lib/libstep.a step.o; $CC $LD main.o -Llib -l:libstep.a -o app",
    );
}

#[test]
fn members_of_one_name_in_an_archive_that_is_named_twice() {
    inlines_step(
        "mkdir -p a b; $CC -O2 -c step.c -o a/a-rather-long-name.o; $CC -O2 -c main.c -o b/a-rather-long-name.o
        ar qc libboth.a a/*.o b/*.o; ranlib libboth.a; $CC $LD -static -L. -lboth libboth.a -o app",
    );
}

#[test]
fn response_files_of_the_driver_and_of_the_linker() {
    inlines_step(
        r#"echo '-O2 -c main.c' >compile; $CC @compile; $CC -O2 -c step.c -o 'the step.o'
        echo '"the step.o"' >inputs; for n in $(seq 9000); do echo -L/no/such/folder; done >>inputs
        echo main.o -Wl,@inputs >link; $CC $LD @link -o app"#,
    );
}

#[test]
fn a_link_by_gcc_that_also_assembles() {
    let project = Project::with_step(
        r#"$CC -O2 -c *.c; gcc -B"$(llvm-config-22 --bindir)" $LD -Wa,--noexecstack *.o empty.s -o app"#,
    );
    project.dir.write("empty.s", "");
    assert!(!project.check(&["step"]).calls("app", "step"));
}

#[test]
fn another_processor() {
    let project =
        Project::with_step("$CC $TARGET -O2 -c *.c; $CC $TARGET $LD -static *.o -o app").train();
    let build = project.build("lld").env("TARGET", "--target=aarch64-linux-gnu");
    project.optimize_with("lto", build).said.stderr_lacks("LTO");
    assert_eq!(project.dir.cmd("qemu-aarch64").arg("./app").run().stdout, "5416542\n");
    let code = project.dir.llvm("llvm-objdump", 22).words("-d --disassemble-symbols=main app");
    assert!(!code.run().stdout.contains("<step>"));
}

#[rstest]
fn objects_from_a_compiler_cache(#[values("ccache", "/usr/bin/ccache")] cache: &str) {
    let project =
        Project::with_step("for file in *.c; do $CACHE $CC -O2 -c $file; done; $CC *.o -o app")
            .train();
    // The first runs behind our wrapper, and the second in front of it.
    let folder = project.dir.join(format!("cache-{}", cache.len()));
    let build = || project.build("bfd").env("CACHE", cache).env("CCACHE_DIR", &folder);
    project.optimize_with("lto", build());
    let first = project.dir.bytes("app");
    let again = project.optimize_with("lto", build());
    assert!(!again.log.contains("step: entered"), "it was compiled again: {}", again.log);
    assert_eq!(again.imports(), ["step"]);
    assert!(project.dir.bytes("app") == first);
}

#[test]
fn the_same_program_comes_of_any_folder() {
    let script = "$CC -O2 -g -gsplit-dwarf -ffile-prefix-map=$PWD=. -c *.c; ar rc libstep.a step.o; $CC main.o libstep.a -o app";
    let (one, other) = (Project::with_step(script).train(), Project::with_step(script));
    other.dir.write("p.profdata", one.dir.bytes("p.profdata"));
    assert_eq!([&one, &other].map(|project| project.optimize("bfd").backends()), [2, 2]);
    assert!(one.dir.bytes("app") == other.dir.bytes("app"));
}

#[test]
fn links_of_the_same_objects_share_their_backends() {
    let script = "$CC -O2 -c *.c; ar rc libstep.a step.o
        for name in one two three; do $CC main.o libstep.a -o $name & done; $CC -s main.o step.o -o app; wait";
    let project = Project::with_step(script).train();
    assert_eq!(project.optimize("bfd").backends(), 2);
    assert!(["one", "two", "three"].iter().all(|file| !project.calls(file, "step")));
}

/// The compiler is a script. As a backend it waits a while for another, and notes whether one came.
#[test]
fn backends_run_in_parallel_within_the_jobs_of_make() {
    let project = Project::with_step("$CC -O2 -c *.c; $CC *.o -o app").train();
    let dir = &project.dir;
    let marks = dir.join("marks");
    dir.write(
        "bin/clang",
        format!(
            r#"#!/bin/sh
            case "$*" in *'-x ir'*)
              touch {0}/running.$$
              for try in $(seq 20); do
                [ $(ls {0}/running.* | wc -l) = 1 ] || touch {0}/met
                [ -e {0}/met ] || sleep 0.1
              done
              rm {0}/running.$$
            esac
            exec /usr/bin/clang-22 "$@""#,
            marks.display()
        ),
    );
    dir.sh("chmod +x bin/clang").run();
    dir.write(
        "Makefile",
        "CFLAGS = -O2\napp: main.o step.o\n\t$(CC) $^ -o $@\n\
         busy:\n\tuntil [ -x app ] && [ -e marks/done ]; do sleep 0.1; done\n\
         done: app\n\ttouch marks/done",
    );
    let has_cores = std::thread::available_parallelism().unwrap().get() > 1;
    for (make, in_parallel) in
        [("make -j2", has_cores), ("make -j2 busy done", false), ("make -j1", false)]
    {
        dir.sh("rm -rf marks app *.o; mkdir marks").run();
        let build = dir.sh(make).env("CC", dir.join("bin/clang"));
        let optimized = project.optimize_with("lto", build);
        assert_eq!((optimized.backends(), marks.join("met").exists()), (2, in_parallel), "{make}");
        optimized.said.stderr_lacks("jobserver");
    }
}

#[test]
fn archives_stay_native_and_unchanged() {
    let project = inlines_step(
        "$CC -O2 -c *.c; ar rc libstep.a step.o; sha256sum *.o *.a >sums; $CC $LD main.o libstep.a -o app; sha256sum -c sums",
    );
    let dir = &project.dir;
    assert!(!dir.bytes("libstep.a").windows(4).any(|bytes| bytes == b"BC\xc0\xde"));
    for user in ["clang-19 -flto", "clang-22 -flto -ffat-lto-objects -fuse-ld=lld", "gcc -flto"] {
        assert_eq!(
            dir.sh(&format!("{user} -O2 main.c libstep.a && ./a.out")).run().stdout,
            "5416542\n"
        );
    }
    let sections = dir.sh("strip -g libstep.a; strip app; readelf -SW libstep.a app").run().stdout;
    assert!(!sections.contains(".debug.pgokit"), "{sections}");
}

#[rstest]
fn the_map_and_the_dependencies_name_the_builds_own_files(
    #[values("bfd", "gold", "lld", "mold")] linker: &str,
) {
    let project = Project::with_step(
        "$CC -O2 -c *.c; ar rc libstep.a step.o; $CC $LD main.o libstep.a -Wl,-Map=map,--dependency-file=app.d -o app",
    );
    let project = project.train();
    project.optimize(linker);
    for text in [project.dir.read("map"), project.dir.read("app.d")] {
        assert!(text.contains("libstep.a") && !text.contains("/link-"), "{linker}: {text}");
    }
}

#[test]
fn a_link_fails_and_warns_as_the_plain_one_does() {
    let project = Project::with_step("$CC -O2 -c *.c; $CC *.o $MORE -o app").train();
    let with = |more| {
        profile_use(&project.dir, "--tuning lto").wrap(project.build("bfd").env("MORE", more))
    };
    let warned = with("-Wl,-z,unheard-of").run().stderr;
    assert_eq!(warned.matches("unheard-of").count(), 1, "{warned}");
    let failed = with("-lmissing").fails().stderr_lacks("LTO").stderr;
    assert_eq!(failed.matches("cannot find -lmissing").count(), 1, "{failed}");
    assert!(!project.dir.join("app").exists());
}

/// Inlining makes the argument a constant, which this assembly refuses.
#[test]
fn a_backend_that_fails_leaves_the_plain_link() {
    let project = Project::with_step("$CC -O2 -c *.c; $CC *.o -o app");
    project.dir.write("step.c", "int step(int n) { return 3; }");
    let check =
        "({ int it = step(n); if (__builtin_constant_p(it)) __asm__ volatile(\".error\"); it; });";
    project.dir.write("main.c", project.dir.read("main.c").replace("step(n);", check));
    let project = project.train();
    project
        .optimize("bfd")
        .said
        .stderr_has("app was linked without LTO, since the backend of main.o failed");
    assert_eq!(project.dir.cmd("./app").run().stdout, "3000\n");
}

#[test]
fn a_second_link_that_fails_leaves_the_plain_one() {
    let project =
        Project::with_step("$CC -O2 -c *.c; $CC --ld-path=./picky *.o -Wl,-Map=map -o app");
    project.dir.write(
        "picky",
        "#!/bin/sh\nld \"$@\" && case \"$*\" in *link-*/main.o*) rm app map; exit 1; esac",
    );
    project.dir.sh("chmod +x picky").run();
    let project = project.train();
    project.optimize("bfd").said.stderr_has("app was linked without LTO, since the linker failed");
    assert!(project.calls("app", "step") && project.dir.join("map").exists());
}

#[test]
fn the_compilers_own_passes_get_none_and_the_report_says_so() {
    let project = Project::with_step("$CC -O2 -c *.c; $CC *.o -o app");
    let optimize = pgokit!(project.dir).words("optimize --passes compiler --json --train ./app");
    let report =
        optimize.args(["--build", "sh build"]).run().stderr_has("building without LTO").json();
    assert_eq!(report["tuning"], serde_json::json!(["specialize", "fast-paths", "inline-std"]));
}
