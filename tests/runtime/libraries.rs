//! Shared libraries.

use crate::common::instrument;
use crate::{build_in, built, raw_bytes, take_steps};
use rstest::rstest;

#[rstest]
#[case("", "")]
#[case("-fno-pie -no-pie", "-DLARGE -fuse-ld=gold")]
#[case("-Wl,--no-as-needed ./library.so", "-fuse-ld=lld-22")]
fn loaded_libraries_keep_their_counts_under_threads(#[case] host: &str, #[case] library: &str) {
    let dir = built("library.c", &format!("-shared -fPIC {library}"));
    dir.sh("mv program library.so").run();
    build_in(&dir, "host.c", &format!("{host} -o program"));
    let loads = if host.contains("library.so") { 1 } else { 2 };
    for pattern in ["raw/%m.profraw", "raw/one.profraw"] {
        let run = |arguments| {
            dir.cmd("./program").words(arguments).env("LLVM_PROFILE_FILE", pattern).output()
        };
        assert_eq!(run("2 500000").stderr, "");
        assert_eq!(take_steps(&dir), 4_000_200 + 11 * loads, "{host} {pattern}");
        run("1 500000 kill");
        assert_eq!(take_steps(&dir), 2_000_101);
    }
}

#[test]
fn a_host_without_counters_may_load_a_library_again_and_again() {
    let dir = built("host.c", "");
    build_in(&dir, "library.c", "-shared -fPIC -o library.so");
    dir.llvm("clang", 22).words("host.c -o program").run();
    dir.cmd("./program").words("1 0").run();
    let once = raw_bytes(&dir);
    dir.cmd("./program").words("200 5").run();
    assert!(raw_bytes(&dir) <= 8 * once);
    assert_eq!(take_steps(&dir), 11 + 200 * 31);
}

#[test]
fn a_library_exports_nothing_of_the_runtime_and_needs_library_code() {
    let dir = built("library.c", "-shared -fPIC");
    // GNU ld lists the bounds of sections, though they are hidden.
    let is_bound = |name: &str| name.starts_with("__start_") || name.starts_with("__stop_");
    let symbols = dir.cmd("nm").words("-D --defined-only program").run().stdout;
    assert_eq!(
        Vec::from_iter(
            symbols
                .lines()
                .filter_map(|line| line.split(' ').nth(2))
                .filter(|name| !is_bound(name))
        ),
        ["library_work"]
    );
    build_in(&dir, "library.c", "-c");
    instrument(&dir)
        .words("clang-22 -shared library.o")
        .fails()
        .stderr_has("compile_shared_libraries_with_fPIC");
}

#[rstest]
fn unloading_a_library_leaks_nothing(#[values("alone", "ended", "alive")] threads: &str) {
    let dir = built("unloads.c", "");
    build_in(&dir, "library.c", "-shared -fPIC -o library.so");
    let output = dir.cmd("./program").arg(threads).run();
    let growth = Vec::from_iter(output.stdout.split(' ').map(|it| it.parse::<i64>().unwrap()));
    let [mappings, pages, resident] = growth[..] else { panic!("{growth:?}") };
    assert!(mappings < 20 && resident < 100, "{growth:?}");
    assert!(threads != "alone" || pages < 100, "{growth:?}");
    assert_eq!(take_steps(&dir), 500 * 16);
}
