//! Raw profiles without names, from programs built with `-profile-correlate`.

use pgokit_profdata_command::fuzzing::read_program;
use pgokit_testkit::{Scratch, TextProfile, profdata, repository};

use crate::random::Random;
use crate::stock::{assert_prints_as_llvm, merged, merged_by_stock, stock};

const MODES: [(&str, &str); 2] = [("debug-info", "--debug-info"), ("binary", "--binary-file")];

/// C++ in two files that share an inline function, one of them with a function that nothing calls.
fn folder() -> Scratch {
    let dir = Scratch::new();
    let shared =
        "struct S { [[gnu::noinline]] static int both(int x) { return x > 2 ? x : -x; } };\n";
    let first =
        std::fs::read_to_string(repository().join("tests/passes/cases/exceptions.cpp")).unwrap();
    dir.write(
        "a.cpp",
        format!("{first}{shared}int other(int);\nint early = other(3) + S::both(1);"),
    );
    dir.write("sub/b.cpp", format!("{shared}int other(int x) {{ return x > 1 && x < 9 ? S::both(x) : 0; }}\nint unused() {{ return 1; }}"));
    dir
}

/// LLVM cannot profile values and correlate at once.
fn flags(mode: &str) -> String {
    format!("-g -mllvm -disable-vp -mllvm -profile-correlate={mode}")
}

fn build_and_run(dir: &Scratch, name: &str, compile: &str) {
    dir.sh(&format!("rm -rf {name}.raw; {compile} -o {name} && ./{name} && ./{name}"))
        .env("LLVM_PROFILE_FILE", format!("{name}.raw/%p"))
        .run();
}

#[test]
fn both_kinds_of_correlation_give_what_llvm_gives() {
    let dir = folder();
    for (mode, option) in MODES {
        for (version, build) in [
            (22, "-O2 -fprofile-generate"),
            (
                22,
                "-fprofile-generate -gdwarf-4 -gz -ffunction-sections -fuse-ld=lld -Wl,--gc-sections",
            ),
            (
                22,
                "-O1 -fprofile-generate -no-pie -mllvm -pgo-block-coverage -mllvm -pgo-temporal-instrumentation",
            ),
            (19, "-fprofile-instr-generate -Wl,--build-id=none"),
        ] {
            build_and_run(
                &dir,
                "app",
                &format!("clang++-{version} {} {build} a.cpp sub/b.cpp", flags(mode)),
            );
            let arguments = format!("{option}=app app.raw");
            let ours = merged(&dir, &arguments);
            assert_eq!(ours, merged_by_stock(&dir, 22, &arguments), "{mode} {build}");
            assert!(ours.total() > 0);
            assert_eq!(merged(&dir, "stock.profdata"), ours);
            assert_eq!(profdata!(dir).words("merge --text").words(&arguments).run().stderr, "");
            if mode == "debug-info" && !build.contains("gc-sections") {
                assert_prints_as_llvm(&dir, "show --debug-info=app --show-format=yaml");
                assert_prints_as_llvm(
                    &dir,
                    "show --debug-info=app --detailed-summary --show-prof-sym-list",
                );
            }
        }
    }
}

/// No `llvm-profdata` of LLVM 23 is packaged, so the judge is the same program with names.
#[test]
fn clang_23s_programs_are_correlated_too() {
    let dir = folder();
    let compile = "clang++-23 -fprofile-generate a.cpp sub/b.cpp";
    build_and_run(&dir, "plain", &format!("{compile} -mllvm -disable-vp"));
    for (mode, option) in MODES {
        build_and_run(&dir, "app", &format!("{compile} {}", flags(mode)));
        assert_eq!(merged(&dir, &format!("{option}=app app.raw")), merged(&dir, "plain.raw"));
    }
}

/// LLVM 22 loses the bitmaps here, so the judge is again the same program with names.
#[test]
fn mcdc_bitmaps_survive_binary_correlation() {
    let dir = folder();
    let compile =
        "clang++-22 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc a.cpp sub/b.cpp";
    build_and_run(&dir, "plain", compile);
    build_and_run(&dir, "app", &format!("{compile} {}", flags("binary")));
    let text = |arguments| profdata!(dir).words("merge --text").words(arguments).run();
    let expected = text("plain.raw");
    assert_eq!(text("--binary-file=app app.raw").stdout, expected.stdout_has("Bitmap Byte").stdout);
}

#[test]
fn each_profile_finds_its_program_by_build_id() {
    let dir = folder();
    for (mode, option) in MODES {
        let compile = format!("clang++-22 -fprofile-generate {} a.cpp sub/b.cpp", flags(mode));
        build_and_run(&dir, "one", &format!("{compile} -Wl,--build-id=0xaabb"));
        build_and_run(&dir, "two", &format!("{compile} -Wl,--build-id=0xccdd -Dother=another"));
        profdata!(dir)
            .words(&format!("merge {option}=two one.raw -o out"))
            .fails()
            .stderr_has("one.raw/")
            .stderr_has("build ID aabb, but two has build ID ccdd");
        profdata!(dir)
            .words("merge one.raw -o out")
            .fails()
            .stderr_has(&format!("{option}=PROGRAM"));
        if mode == "debug-info" {
            profdata!(dir).words("show --debug-info=one one.raw").run().stderr_has("is not read");
        }
        assert!(!dir.join("out").exists());

        stock(&dir, &format!("merge {option}=one one.raw -o first"));
        stock(&dir, &format!("merge {option}=two two.raw -o second"));
        let expected = merged_by_stock(&dir, 22, "first second");
        assert_eq!(
            merged(&dir, &format!("{option}=one {option}=two one.raw two.raw -j2")),
            expected
        );
        assert_eq!(merged(&dir, &format!("{option}=one one.raw second")), expected);

        let keep = if mode == "binary" { "" } else { "--only-keep-debug" };
        dir.sh(&format!(
            "mkdir -p debug/.build-id/aa && objcopy {keep} one debug/.build-id/aa/bb.debug"
        ))
        .run();
        let search = format!("--debug-file-directory=debug --correlate={mode}");
        assert_eq!(
            merged(&dir, &format!("{search} one.raw")),
            TextProfile::read(dir.join("first"))
        );
        profdata!(dir)
            .words(&format!("merge {search} two.raw -o out"))
            .fails()
            .stderr_has("ccdd, which is not in");

        dir.sh("strip -R __llvm_covdata one -o stripped").run();
        for (program, cause) in [
            ("stripped", "unstripped"),
            ("a.cpp", "not a whole ELF"),
            ("/bin/true", "no profile counters"),
        ] {
            profdata!(dir)
                .words(&format!("merge {option}={program} one.raw -o out"))
                .fails()
                .stderr_has(program)
                .stderr_has(cause);
        }
    }
}

#[test]
fn files_built_without_correlation_are_kept_or_reported() {
    let dir = folder();
    let compile = "clang++-22 -fprofile-generate -mllvm -disable-vp";
    build_and_run(&dir, "plain", &format!("{compile} a.cpp sub/b.cpp"));
    let mixed = format!(
        "{compile} -c sub/b.cpp && clang++-22 -fprofile-generate {} a.cpp b.o",
        flags("binary")
    );
    build_and_run(&dir, "mixed", &mixed);
    assert_eq!(merged(&dir, "--binary-file=mixed mixed.raw"), merged(&dir, "plain.raw"));

    let compile = format!("clang++-22 -fprofile-generate {}", flags("debug-info"));
    build_and_run(
        &dir,
        "app",
        &format!("{compile} -c sub/b.cpp && strip -g b.o && {compile} a.cpp b.o"),
    );
    let merge = profdata!(dir).words("merge --debug-info=app -o out");
    merge.clone().arg("app.raw").run().stderr_has("counters belong to no function");
    merge.arg("plain.raw").run().stderr_has("app: no input needed this program");
}

#[test]
fn damaged_programs_cause_no_panic() {
    let (dir, mut random) = (Scratch::new(), Random(5));
    dir.write("a.c", "int f(int x) { return x ? 1 : 2; }\nint g(void) { return f(1); }");
    for (mode, _) in MODES {
        let link = "-shared -nostdlib -noprofilelib -Wl,-z,noseparate-code,-z,norelro";
        dir.sh(&format!("clang-22 -fprofile-generate {} {link} a.c -o library", flags(mode))).run();
        let file = dir.bytes("library");
        assert!(read_program(&file));
        let refused = (0..3000).filter(|_| !read_program(&random.damaged(&file))).count();
        assert!((300..3000).contains(&refused), "{refused}");
    }
}
