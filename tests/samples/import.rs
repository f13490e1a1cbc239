//! Files that `perf record` and Go's pprof wrote.

use crate::random::Random;
use crate::{CLANG, as_text, assert_guides_work, built, total_of};
use pgokit_profdata_command::fuzzing::import_recording;
use pgokit_testkit::{Scratch, profdata};
use rstest::rstest;

const PERF: &str = "perf record --no-buildid-cache -q -e cpu-clock:u";

fn import(dir: &Scratch, options: &str) -> pgokit_testkit::Cmd {
    profdata!(dir).words("merge recording -o p.profdata").words(options)
}

/// gperftools takes the samples, and pprof writes them in its format.
fn write_pprof(dir: &Scratch, millions: u32) {
    let profiler = "LD_PRELOAD=libprofiler.so.0 CPUPROFILE=legacy CPUPROFILE_FREQUENCY=4000";
    let pprof = "$(go env GOTOOLDIR)/pprof -symbolize=none -proto -output=recording app legacy";
    dir.sh(&format!("{profiler} ./app {millions} && HOME=$PWD {pprof}")).run();
}

#[rstest]
#[case::file("-F 15000 -o recording ./app 60")]
#[case::pipe_with_stacks("-c 70000 --call-graph dwarf,256 -o - sh -c './app 60 >&2' >recording")]
#[case::build_ids_in_mappings("-F 15000 -g --buildid-mmap -o recording ./app 60")]
fn perf_data_becomes_a_profile(#[case] options: &str) {
    let dir = built("work.c", CLANG);
    dir.sh(&format!("{PERF} {options}")).run();
    import(&dir, "--program app").run();
    assert_guides_work(&dir);
    let first = dir.bytes("p.profdata");
    import(&dir, "--sample --program app").run();
    assert!(first == dir.bytes("p.profdata"));
}

#[test]
fn a_pprof_file_becomes_a_profile_also_when_it_is_not_compressed() {
    let dir = built("work.c", CLANG);
    write_pprof(&dir, 300);
    import(&dir, "--program app").run();
    let profile = as_text(&dir);
    assert!(total_of(&profile, "common") > 2 * total_of(&profile, "seldom"), "{profile}");
    dir.sh("zcat <recording >plain && mv plain recording").run();
    import(&dir, "--program app").run();
    assert_eq!(as_text(&dir), profile);
}

#[rstest]
#[case::by_build_id("-Wl,--build-id", "recording of another build of app: its build ID was")]
#[case::by_instructions("-Wl,--build-id=none", "app: the samples do not fit its instructions")]
fn a_recording_of_another_build_is_refused(#[case] link: &str, #[case] message: &str) {
    let dir = built("work.c", &format!("{CLANG} {link}"));
    dir.sh(&format!("{PERF} -F 10000 -o recording ./app 30")).run();
    import(&dir, "").fails().stderr_has("--program");
    import(&dir, "--program /bin/true").fails().stderr_has("no samples in /bin/true");
    import(&dir, "--program work.c").fails().stderr_has("work.c: this is no ELF file");
    profdata!(dir).words("show recording").fails().stderr_has("profdata merge FILE --program");
    dir.sh(&format!("{CLANG} {link} -O0 work.c -o app")).run();
    import(&dir, "--program app").fails().stderr_has(message);
    assert!(!dir.join("p.profdata").exists());
}

#[test]
fn damage_to_recordings_and_programs_causes_no_panic() {
    let (dir, mut random) = (built("work.c", CLANG), Random(35));
    let (app, mut files) = (dir.join("app"), Vec::new());
    for options in [
        "-o recording ./app 5",
        "--buildid-mmap --call-graph dwarf,64 -o - sh -c './app 5 >&2' >recording",
    ] {
        dir.sh(&format!("{PERF} -F 2000 {options}")).run();
        files.push(dir.bytes("recording"));
    }
    write_pprof(&dir, 40);
    dir.sh("zcat <recording >plain").run();
    files.push(dir.bytes("plain"));
    for file in &files {
        assert!(import_recording(file, &app));
        let refused = (0..250).filter(|_| !import_recording(&random.damaged(file), &app)).count();
        assert!((10..250).contains(&refused), "{refused}");
    }
    let program = dir.bytes("app");
    let imports =
        |_: &u32| import_recording(&files[1], &dir.write("app", random.damaged(&program)));
    assert!((1..250).contains(&(0..250).filter(imports).count()));
}
