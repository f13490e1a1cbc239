//! A merge is the same however it is split up, and its formats hold all that it makes.

use crate::random::Random;
use crate::raw_versions::{Layout, NATIVE};
use crate::stock::{merged, merged_by_stock};
use pgokit_profdata::{Format, Kind, Profile, Record, Trace, ValueCount, ValueKind, name_hash};
use pgokit_testkit::{Scratch, profdata};
use rstest::rstest;

impl Random {
    /// Functions of one name have the same numbers of counters and sites.
    fn profile(&mut self) -> Profile {
        let mut kind = Kind::ir();
        kind.temporal = true;
        let mut profile = Profile::new(kind);
        let name = |index: u64| format!("function {index}");
        for index in (0..12).filter(|&index| index < 4 || self.below(3) > 0).collect::<Vec<_>>() {
            let mut record = Record::new(
                name(index),
                self.below(2),
                (0..=index % 5).map(|_| self.below(1000)).collect(),
            );
            record.bitmap = (0..=index % 3).map(|_| self.below(256) as u8).collect();
            for kind in [ValueKind::CallTarget, ValueKind::MemorySize] {
                let value = |number: u64| {
                    if kind == ValueKind::CallTarget {
                        name_hash(name(number).as_bytes())
                    } else {
                        number
                    }
                };
                let mut site = |_| {
                    (self.below(4)..4)
                        .map(|number| ValueCount { value: value(number), count: 1 + self.below(3) })
                        .collect()
                };
                record.set_sites(kind, (0..index % 4).map(&mut site).collect());
            }
            profile.records.push(record);
        }
        profile.traces = vec![Trace {
            weight: 1 + self.below(9),
            functions: vec![name_hash(name(self.below(4)).as_bytes())],
        }];
        profile.traces_seen = 1;
        profile
    }
}

#[test]
fn generated_profiles_survive_both_formats() {
    let mut random = Random(1);
    for _ in 0..200 {
        let profile = random.profile();
        for format in [Format::Text, Format::Indexed(11), Format::Indexed(12), Format::Indexed(13)]
        {
            let mut back = Profile::from_bytes(&profile.to_bytes(format).unwrap()).unwrap();
            back.records.sort_by_key(|record| {
                profile.records.iter().position(|original| original.name() == record.name())
            });
            assert_eq!(
                (back.kind, &back.records, &back.traces),
                (profile.kind, &profile.records, &profile.traces)
            );
        }
    }
}

#[test]
fn order_threads_and_shards_change_nothing() {
    let (dir, mut random) = (Scratch::new(), Random(2));
    let mut names: Vec<String> =
        (0..150).map(|index| format!("shard{}/{index}", index % 3)).collect();
    for (index, name) in (0..).zip(&names) {
        match index % 4 {
            0 => dir.write(name, NATIVE.encode(0x1000 * (index + 1), index)),
            1 => dir.write(name, random.profile().to_bytes(Format::Text).unwrap()),
            _ => dir.write(name, random.profile().to_bytes(Format::Indexed(12)).unwrap()),
        };
    }
    let whole = merged(&dir, &names.join(" "));
    assert_eq!(whole.records, merged_by_stock(&dir, 22, "shard0 shard1 shard2").records);

    dir.write("old", Layout { version: 5, ..NATIVE }.encode(0x1000, 0));
    dir.write("clash", ":ir\nfunction 0\n0\n2\n1\n1\n");
    names.extend(["old", "clash"].map(String::from));
    let mut outputs = std::collections::BTreeSet::new();
    for threads in [1, 2, 7, 1, 3] {
        names.sort_by_cached_key(|_| random.below(1000));
        let output = profdata!(dir)
            .words(&format!("merge -j {threads} -o - --temporal-profile-trace-reservoir-size 9"))
            .args(&names)
            .run();
        outputs.insert((output.stdout_bytes, output.stderr));
    }
    assert_eq!(outputs.len(), 1);
    assert!(outputs.first().unwrap().1.contains("counter mismatch"));

    (0..3).for_each(|shard| {
        drop(profdata!(dir).words(&format!("merge shard{shard} -o part{shard}")).run())
    });
    assert_eq!(merged(&dir, "part0 part1 part2"), whole);
}

#[rstest]
#[case("--weighted-input=4000,raw --weighted-input=4000,raw --weighted-input=4000,raw")]
#[case("text text")]
#[case("--weighted-input=20000,raw")]
#[case("--weighted-input=2,text")]
fn overflow_saturates_with_a_warning(#[case] inputs: &str) {
    let dir = Scratch::new();
    dir.write("raw", NATIVE.encode(0x1000, 1 << 50));
    dir.write("text", ":ir\nf\n77\n2\n1099511627776\n9223372036854775808\n");
    profdata!(dir)
        .words("merge --text")
        .words(inputs)
        .run()
        .stderr_has("overflow")
        .stdout_has("\n18446744073709551613\n");
}

#[test]
fn kinds_that_count_differently_are_not_mixed() {
    let dir = Scratch::new();
    for (name, header) in [
        ("ir", ":ir"),
        ("fe", ":fe"),
        ("bare", ""),
        ("first", ":ir\n:entry_first"),
        ("bytes", ":ir\n:single_byte_coverage"),
    ] {
        dir.write(name, format!("{header}\nf\n1\n1\n1\n"));
    }
    for (other, what) in [
        ("fe", "front-end"),
        ("bare", "front-end"),
        ("first", "entry-first"),
        ("bytes", "single-byte"),
    ] {
        for command in ["overlap", "diff"] {
            profdata!(dir).args([command, "ir", other]).fails().stderr_has(what);
        }
        profdata!(dir)
            .args(["merge", "ir", other])
            .words("--failure-mode=warn -o out")
            .fails()
            .stderr_has(what)
            .stderr_has("ir: ");
    }
    assert!(!dir.join("out").exists());
}

/// One file, or the runs of one program, take a shorter way than inputs that have to be joined.
#[test]
fn one_input_gives_the_same_bytes_as_a_merge_with_nothing() {
    let (dir, mut random) = (Scratch::new(), Random(6));
    let mut profile = random.profile();
    for index in 0..3000 {
        let counters = (0..=index % 4).map(|_| random.below(3)).collect();
        profile.records.push(Record::new(
            format!("{}{}", "f".repeat(index % 150), index % 2850),
            index as u64,
            counters,
        ));
    }
    profile.write(dir.join("indexed"), Format::Indexed(12)).unwrap();
    let functions: String = (0..300)
        .map(|index| format!("int f{index}(int x) {{ return x ? {index} : 0; }}\n"))
        .collect();
    dir.write("a.c", functions + "int (*volatile hook)(int) = f7;\nint main(int n, char **v) { return f3(0) + hook(0); }");
    dir.sh("clang-22 -fprofile-generate a.c && ./a.out && cat raw raw >twice")
        .env("LLVM_PROFILE_FILE", "raw")
        .run();
    dir.write("nothing", ":ir\n");
    for input in ["indexed", "raw", "twice", "raw raw", "--weighted-input=3,raw"] {
        for options in ["", "-sparse", "--no-function=1 --llvm-version=23", "--llvm-version=14"] {
            let merge = profdata!(dir).words(&format!("merge {input} {options} -o -"));
            let joined = merge.clone().words("nothing -j2").run().stdout_bytes;
            assert!(merge.run().stdout_bytes == joined, "{input} {options}");
        }
    }
    let mut damaged = dir.bytes("indexed");
    let name = damaged.windows(150).position(|bytes| bytes.starts_with(&[b'f'; 149])).unwrap();
    damaged[name] = b'g';
    dir.write("damaged", damaged);
    profdata!(dir).words("merge damaged -o out").fails().stderr_has("does not match its hash");
}
