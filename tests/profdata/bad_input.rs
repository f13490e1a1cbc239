//! Damage, and outputs that cannot be written.

use crate::random::Random;
use crate::raw_versions::NATIVE;
use crate::stock::{SAMPLE, merged};
use pgokit_profdata::{ErrorKind, Format, IndexedProfile, Kind, Profile, Record};
use pgokit_testkit::{Scratch, profdata};

#[test]
fn a_damaged_file_is_named_and_left_out_whole() {
    let (dir, good) = (Scratch::new(), NATIVE.encode(0x1000, 1));
    dir.write("good", &good);
    dir.write("worse", [&good[..], &good[..good.len() - 8]].concat());
    dir.write("empty", "");
    profdata!(dir)
        .words("merge good worse -o out")
        .fails()
        .stderr_has("worse: the profile is cut off")
        .stderr_has("at offset");
    profdata!(dir).words("merge --failure-mode=all worse -o out").fails();
    profdata!(dir)
        .words("merge --failure-mode=warn absent good -o out")
        .fails()
        .stderr_has("absent: no such file");
    assert!(!dir.join("out").exists());
    for mode in ["all", "warn"] {
        assert_eq!(merged(&dir, &format!("--failure-mode={mode} -j1 good worse good")).total(), 12);
    }
    profdata!(dir)
        .words("merge --failure-mode=warn worse -o out")
        .run()
        .stderr_has("warning: worse: ");
    profdata!(dir)
        .words("merge good empty -o out")
        .run()
        .stderr_has("warning: empty: the file is empty")
        .stderr_has("_exit");
}

#[test]
fn no_mutation_makes_a_reader_panic_or_ask_for_huge_memory() {
    let sample = Profile::from_bytes(SAMPLE.as_bytes()).unwrap();
    let mut random = Random(3);
    for original in
        [NATIVE.encode(0x1000, 1), sample.to_bytes(Format::Indexed(13)).unwrap(), SAMPLE.into()]
    {
        let mut refused = 0;
        for _ in 0..20_000 {
            let file = random.damaged(&original);
            match Profile::from_bytes(&file) {
                Ok(profile) => drop(
                    [Format::Text, Format::Indexed(13)]
                        .map(|format| profile.to_bytes(format).unwrap()),
                ),
                Err(_) => refused += 1,
            }
            drop(IndexedProfile::from_bytes(file).map(|indexed| indexed.get(b"a")));
        }
        assert!(refused > 5000, "{refused}");
    }
}

#[test]
fn names_that_claim_to_inflate_without_end_are_refused() {
    let mut file = NATIVE.encode(0x1000, 1);
    let names = file.windows(5).position(|bytes| bytes == b"\x03\0f\x01g").unwrap();
    file[names..names + 5].copy_from_slice(b"\xff\xff\x7f\x01x");
    assert!(Profile::from_bytes(&file).unwrap_err().to_string().contains("cannot inflate"));
}

#[test]
fn a_file_that_shrinks_while_it_is_mapped_is_named() {
    let dir = Scratch::new();
    let mut profile = Profile::new(Kind::ir());
    profile.records =
        (0..5000).map(|index| Record::new(format!("f{index}"), 1, vec![1; 9])).collect();
    profile.write(dir.join("large"), Format::Indexed(12)).unwrap();
    let indexed = IndexedProfile::open(dir.join("large")).unwrap();
    std::fs::File::options().write(true).open(dir.join("large")).unwrap().set_len(5000).unwrap();
    let error = indexed.records().find_map(Result::err).unwrap();
    assert_eq!((error.kind(), error.path()), (ErrorKind::CutOff, Some(&*dir.join("large"))));
}

#[test]
fn the_old_output_stays_until_the_new_one_is_whole() {
    let dir = Scratch::new();
    dir.write("in", (0..2000).map(|index| format!("f{index}\n1\n1\n1\n")).collect::<String>());
    profdata!(dir).words("merge in -o out").run();
    let (old, merge) = (
        dir.bytes("out"),
        format!("ulimit -f 8; exec {} merge in out -o out", env!("CARGO_BIN_EXE_profdata")),
    );
    dir.sh(&format!("trap '' XFSZ; {merge}")).fails().stderr_has("out: cannot write");
    assert!(dir.sh(&merge).output().status.code().is_none());
    assert_eq!(dir.bytes("out"), old);
    profdata!(dir).words("merge in out -o out").run();
    assert_eq!(merged(&dir, ".").total(), 3 * 2000);
}

#[test]
fn a_folder_is_walked_through_links_but_no_file_counts_twice() {
    let dir = Scratch::new();
    dir.write("d/e/one", "f\n1\n1\n1\n");
    dir.write("outside/ten", "f\n1\n1\n10\n");
    dir.sh(
        "cd d && ln -s e again && ln -s .. e/up && ln -s nowhere dangling && ln -s ../outside far",
    )
    .run();
    assert_eq!(merged(&dir, "d").total(), 11);
}
