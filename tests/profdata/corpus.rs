//! Public files, from the folder that `PGOKIT_CORPUS` names.

use crate::stock::{assert_prints_as_llvm, merged, merged_by_stock};
use pgokit_testkit::{Scratch, TextProfile, profdata};
use std::env;
use std::path::PathBuf;

/// No packaged LLVM reads raw 5 or 9. With these changes to its header, a later one does.
fn for_a_later_reader(file: &[u8]) -> (Vec<u8>, u32) {
    let mut words: Vec<[u8; 8]> = file.as_chunks().0.to_vec();
    let (version, reader) = if file[8] == 5 { (7, 13) } else { (10, 22) };
    words[1][0] = version;
    let (place, added) = if version == 7 { (2, 1) } else { (13, 2) };
    words.splice(place..place, vec![[0; 8]; added]);
    (words.concat(), reader)
}

#[test]
#[ignore = "needs PGOKIT_CORPUS; scripts/test runs it if that is set"]
fn every_file_gives_the_records_that_llvm_gives() {
    let corpus = PathBuf::from(env::var_os("PGOKIT_CORPUS").expect("PGOKIT_CORPUS is set"));
    let (dir, manifest) =
        (Scratch::new(), std::fs::read_to_string(corpus.join("manifest.tsv")).unwrap());
    let mut compared = 0;
    for line in manifest.lines().skip(1) {
        let [path, kind, version, readers] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        eprintln!("{path}");
        let file = std::fs::read(corpus.join(path)).unwrap();
        dir.write("in", &file);
        let (for_stock, reader) = match (kind, version, readers.rsplit(',').next().unwrap().parse())
        {
            ("sample-text", ..) => {
                assert_prints_as_llvm(&dir, "merge --sample --text in");
                assert_prints_as_llvm(&dir, "show --sample --detailed-summary in");
                continue;
            }
            ("raw", "5" | "9", _) => for_a_later_reader(&file),
            // From between two releases: version 8 in all but its number.
            ("raw", "7", _) if path.ends_with("compressed.profraw") => {
                ([&file[..8], &[8], &file[9..]].concat(), 14)
            }
            ("raw", "7", _) => (file, 13),
            (_, _, Ok(newest)) if !file.is_empty() => (file, newest),
            _ => {
                let output = profdata!(dir).words("merge in -o out").output();
                assert!(
                    output.stderr.contains("in: ") && output.status.success() == file.is_empty(),
                    "{output}"
                );
                continue;
            }
        };
        dir.write("for-stock", for_stock);
        let (ours, stock): (TextProfile, _) =
            (merged(&dir, "in"), merged_by_stock(&dir, reader, "for-stock"));
        assert!(ours == stock, "{path}");
        compared += 1;
        if readers.ends_with("22") {
            let show = "show --all-functions --counts --ic-targets --memop-sizes --detailed-summary --binary-ids --profile-version in";
            let mut expected = dir.llvm("llvm-profdata", 22).words(show).run().stdout;
            if path.ends_with("overflow-instr.proftext") {
                // LLVM lets the total wrap around.
                expected = expected.replace("9223372036854775802", &u64::MAX.to_string());
            }
            assert_eq!(profdata!(dir).words(show).run().stdout, expected);
        }
    }
    assert!(compared > 40);
}
