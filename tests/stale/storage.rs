//! Shapes in the profile.

use crate::common::{profile_use, remarks};
use crate::train;
use pgokit_testkit::{Scratch, TextProfile, profdata};

fn trained() -> Scratch {
    let dir = Scratch::new();
    dir.write(
        "a.c",
        "volatile int sink;\nint main(void) { for (int i = 0; i < 99; i++) if (i % 5) sink++; }",
    );
    train(&dir, "clang-22 -O2 a.c", "--program program --program program");
    dir
}

#[test]
fn stock_tools_read_the_file_and_our_merge_keeps_the_shapes() {
    let dir = trained();
    assert_eq!(TextProfile::read(dir.join("p.profdata")), TextProfile::read(dir.join("raw")));
    for version in [19, 22] {
        dir.llvm("clang", version).words("-O2 -Werror -c a.c -fprofile-use=p.profdata").run();
    }
    dir.write("a.rs", "pub fn f() {}");
    assert_eq!(
        dir.sh("rustc -O --crate-type=lib a.rs -Cprofile-use=$PWD/p.profdata").run().stderr,
        ""
    );
    assert!(!dir.cmd("readelf").words("-lW program").run().stdout.contains(".pgokit.shapes"));

    let trailer = |file| pgokit_profdata::Profile::read(dir.join(file)).unwrap().trailer;
    profdata!(dir).words("merge raw p.profdata p.profdata -o again").run();
    assert!(trailer("again") == trailer("p.profdata") && !trailer("again").is_empty());
    profdata!(dir)
        .words("merge raw --program a.c -o again")
        .fails()
        .stderr_has("a.c: it is not an ELF");
    profdata!(dir)
        .words("merge raw --program /bin/sh -o again")
        .fails()
        .stderr_has("sh: it has no shapes");
}

#[test]
fn damaged_and_newer_shapes_are_ignored_with_a_warning() {
    let dir = trained();
    let whole = dir.bytes("p.profdata");
    let start = whole.windows(8).position(|bytes| bytes == b"PGOSHAPE").unwrap();
    let changed =
        |offset: usize| [&whole[..offset], &[whole[offset] + 1], &whole[offset + 1..]].concat();
    for (file, cause) in [
        (changed(start + 8), "version 2"),
        (changed(start + 26), "damaged"),
        (whole[..whole.len() - 3].to_vec(), "damaged"),
    ] {
        dir.write("p.profdata", file);
        let output = profile_use(&dir, "--min-applied 100")
            .words("clang-22 -O2 -Werror a.c")
            .run()
            .stderr_has(cause);
        assert_eq!(remarks(&output).iter().filter(|line| line.contains("warning")).count(), 1);
        profdata!(dir).words("merge p.profdata -o again").run().stderr_has(cause);
    }
}
