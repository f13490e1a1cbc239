//! Scripts written for `llvm-profdata` run unchanged.

use crate::stock::{SAMPLE, merged, merged_by_stock};
use pgokit_testkit::{Scratch, TextProfile, pgokit, profdata};
use rstest::rstest;
use std::os::unix::ffi::OsStrExt;

fn folder() -> Scratch {
    let dir = Scratch::new();
    for (name, text) in [
        ("a", SAMPLE),
        ("d/e/b c", ":ir\nnever\n1\n1\n0\n\nc\n3\n2\n1\n1\n$2\n2\n0\n"),
        ("list", "# two\na\n3,d/e/b c\n"),
        ("more", "'d/e/b c' -sparse\n@inner"),
        ("inner", "a"),
        ("renames", "c a2\nnever a\n"),
    ] {
        dir.write(name, text);
    }
    dir.sh(&format!("mkdir bin && ln -s {} bin/llvm-profdata", env!("CARGO_BIN_EXE_profdata")))
        .run();
    dir
}

#[rstest]
#[case("-sparse -f list -o OUT")]
#[case("-f - -sparse -o OUT <list")]
#[case("-output=OUT a d")]
#[case("-output OUT a a")]
#[case("a 'd/e/b c' -output OUT")]
#[case("--sparse=true --o=OUT d")]
#[case("-sparse=false d -o - --text >OUT")]
#[case("@more --output=OUT -j 2")]
#[case(
    "-weighted-input=5,a --weighted-input 2,d --failure-mode=all -num-threads=1 -instr -binary -o OUT"
)]
#[case("--input-files=list --function '^(a|c)$' -no-function=c --o OUT")]
#[case("-r renames a d -use-md5 --memprof-version=3 -o OUT")]
fn every_spelling_gives_what_llvm_gives(#[case] line: &str) {
    let dir = folder();
    for (tool, out) in [("bin/llvm-profdata", "ours"), ("llvm-profdata-22", "stock")] {
        dir.sh(&format!("{tool} merge {}", line.replace("OUT", out))).run();
    }
    assert_eq!(TextProfile::read(dir.join("ours")), TextProfile::read(dir.join("stock")), "{line}");
}

#[test]
fn standard_streams_and_the_input_list_work_as_in_llvm() {
    let dir = folder();
    assert_eq!(
        profdata!(dir).words("merge - --text").stdin("f\n1\n1\n7").run().stdout.lines().nth(6),
        Some("7")
    );
    let dump = "merge --dump-input-file-list -f list -weighted-input=2,d a";
    assert_eq!(
        pgokit!(dir).arg("profdata").words(dump).run().stdout,
        dir.llvm("llvm-profdata", 22).words(dump).run().stdout
    );
    assert_eq!(profdata!(dir).words("merge a -o -").run().stdout_bytes[..8], *b"\xfflprofi\x81");
}

#[test]
fn text_and_lists_read_the_same_however_they_were_saved() {
    let dir = folder();
    let expected = merged_by_stock(&dir, 22, "-f list");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
    };
    type Saving<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savings: [Saving; 6] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| utf16(&text.replace('\n', "\r\n"), u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
        &|text| text.replace('\n', " \t\n\n").into(),
        &|text| text.trim_end().into(),
    ];
    let list = dir.read("list");
    for save in savings {
        dir.write("a", save(SAMPLE));
        dir.write("list", save(&list));
        assert_eq!(merged(&dir, "-f list"), expected);
    }
}

#[test]
fn paths_may_hold_commas_and_need_not_be_utf8() {
    let dir = Scratch::new();
    dir.write(std::ffi::OsStr::from_bytes(b"caf\xe9,1"), "f\n1\n1\n7\n");
    dir.write("list", b"caf\xe9,1\n2,caf\xe9,1");
    assert_eq!(merged(&dir, "-f list").total(), 21);
}

#[rstest]
#[case("merge memory", "MemProf")]
#[case("merge --sample memory", "MemProf")]
#[case("merge a --profiled-binary=a", "MemProf")]
#[case("show --memory a", "MemProf")]
#[case("merge --sample gcov", "GCC's format")]
#[case("merge --sample --gcc a", "GCC's format")]
#[case("merge --debuginfod a", "network")]
#[case("merge -print-options a", "LLVM's own settings")]
#[case("show --show-format=yaml a", "YAML")]
fn other_sorts_of_profile_are_refused_by_name(#[case] arguments: &str, #[case] sort: &str) {
    let dir = folder();
    dir.write("memory", b"\x81rforpm\xff\x04\0\0\0\0\0\0\0");
    dir.write("gcov", b"adcg*704\0\0\0\0");
    profdata!(dir).words(arguments).words("-o out").fails().stderr_has(sort);
}
