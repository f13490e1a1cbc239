//! Sample profiles, beside `llvm-profdata-22`.

use pgokit_profdata_command::fuzzing::read_and_write_samples;
use pgokit_testkit::{Scratch, profdata};
use rstest::rstest;

use crate::generated_samples::{Sort, samples};
use crate::random::Random;
use crate::stock::{assert_prints_as_llvm, stock};

fn folder(sort: Sort) -> Scratch {
    let dir = Scratch::new();
    for (seed, name) in (1..).zip(["a", "b", "c"]) {
        dir.write(name, samples(sort, seed));
    }
    dir.write("symbols", "never\nf2\n_Z4coldv\n");
    dir.write("renames", "f2 f5\n_Z2f3i other\n");
    dir
}

/// Both tools merge with these arguments, and make the same file.
#[track_caller]
fn assert_merges_as_llvm(dir: &Scratch, arguments: &str) {
    profdata!(dir).words("merge --sample -o ours").words(arguments).run();
    stock(dir, &format!("merge --sample -o stock {arguments}"));
    let text = |file| stock(dir, &format!("merge --sample --text {file}"));
    if arguments.contains("--text") {
        return assert_eq!(dir.read("ours"), dir.read("stock"), "{arguments}");
    }
    let expected = text("stock");
    assert_eq!(text("ours"), expected, "{arguments}");
    assert_eq!(
        profdata!(dir).words("merge --sample --text stock").run().stdout,
        expected,
        "{arguments}"
    );
    let summary = |file| stock(dir, &format!("show --sample --detailed-summary {file}"));
    assert_eq!(summary("ours"), summary("stock"), "{arguments}");
    if !arguments.contains("--binary") {
        // Sizes differ with the compressor, and with the order of a hash table in LLVM.
        let flags = |file| {
            let table = stock(dir, &format!("show --sample --show-sec-info-only {file}"));
            let sections = table
                .lines()
                .filter_map(|line| Some((line.split_once(" - ")?.0, line.split_once("Flags")?.1)));
            Vec::from_iter(sections.map(|(name, flags)| format!("{name}{flags}")))
        };
        assert_eq!(flags("ours"), flags("stock"), "{arguments}");
    }
}

#[rstest]
#[case("--text")]
#[case("")]
#[case("--compress-all-sections --gen-partial-profile")]
#[case("--use-md5 --extbinary")]
fn every_sort_merges_into_every_format_as_in_llvm(
    #[values(Sort::Lines, Sort::Probes, Sort::Contexts, Sort::ProbeContexts, Sort::Preinlined)]
    sort: Sort,
    #[case] format: &str,
) {
    let dir = folder(sort);
    assert_merges_as_llvm(&dir, &format!("a b --weighted-input=7,c {format}"));
}

#[test]
fn line_profiles_merge_into_the_other_formats_as_in_llvm() {
    let dir = folder(Sort::Lines);
    for format in
        ["--binary", "--split-layout", "--split-layout --text", "--use-md5 --compress-all-sections"]
    {
        assert_merges_as_llvm(&dir, &format!("a b {format}"));
    }
}

#[test]
fn inputs_of_different_formats_add_up() {
    let dir = folder(Sort::Lines);
    stock(&dir, "merge --sample a -o packed --compress-all-sections --prof-sym-list=symbols");
    stock(&dir, "merge --sample b -o plain --binary");
    stock(&dir, "merge --sample b -o hashed --use-md5");
    assert_merges_as_llvm(&dir, "packed plain c");
    for file in ["ours", "stock"] {
        let line = format!("show --sample --show-prof-sym-list {file}");
        assert_prints_as_llvm(&dir, &line);
        assert!(stock(&dir, &line).ends_with("=\n_Z4coldv\nf2\nnever\n"));
    }
    profdata!(dir).words("merge --sample packed --drop-profile-symbol-list -o ours").run();
    assert!(
        stock(&dir, "show --sample --show-sec-info-only ours")
            .contains("Size: 0, Flags: {}\nFunctionMetadata")
    );
    profdata!(dir)
        .words("merge --sample packed --text")
        .run()
        .stderr_has("leaves out the symbol list");

    // A hash and the name that has it are one function.
    let sum = profdata!(dir).words("merge --sample --text hashed b").run().stdout;
    assert_eq!(sum, stock(&dir, "merge --sample --text b b"));
}

#[test]
fn filters_renames_layouts_and_limits_work_as_in_llvm() {
    let dir = folder(Sort::Lines);
    for arguments in [
        "--function=^f --no-function=uniq",
        "-r renames",
        "--convert-sample-profile-layout=flat",
        "--output-size-limit=2500",
        "--profile-isfs --fs-discriminator-pass=Base",
    ] {
        assert_merges_as_llvm(&dir, &format!("a b --text {arguments}"));
    }
    assert_merges_as_llvm(&dir, "a b --output-size-limit=1500");
    assert_merges_as_llvm(&dir, "a b --profile-isfs");
    assert_merges_as_llvm(&folder(Sort::Probes), "a --text --convert-sample-profile-layout=flat");
    for sort in [Sort::Contexts, Sort::ProbeContexts] {
        let dir = folder(sort);
        for arguments in [
            "--convert-sample-profile-layout=flat",
            "--convert-sample-profile-layout=nest",
            "--convert-sample-profile-layout=nest --generate-merged-base-profiles",
            "--sample-trim-cold-context --profile-summary-cutoff-cold=990000",
            "--sample-merge-cold-context --profile-summary-cold-count=99999",
            "--sample-merge-cold-context --sample-trim-cold-context --profile-summary-cold-count=99999 --sample-frame-depth-for-cold-context=2",
            "--function=f2",
        ] {
            assert_merges_as_llvm(&dir, &format!("a b --text {arguments}"));
        }
        assert_merges_as_llvm(&dir, "a b --convert-sample-profile-layout=nest");
    }
}

#[test]
fn vtables_are_kept_where_the_format_can() {
    let dir = Scratch::new();
    dir.write("a", "main:90:1\n 1: 50 f:3\n 1: vtables _ZTV1B:2 _ZTV1A:9\n 2: g:40\n  1: 40\n 2: vtables _ZTV1A:4\n");
    assert_merges_as_llvm(&dir, "a a --text");
    assert_merges_as_llvm(&dir, "a a --extbinary-write-vtable-type-prof");
    assert_prints_as_llvm(&dir, "show --sample ours");
    profdata!(dir)
        .words("merge --sample a -o out")
        .run()
        .stderr_has("leaves out the counts of vtables");
}

#[rstest]
fn show_and_overlap_print_what_llvm_prints(
    #[values(Sort::Lines, Sort::Probes, Sort::ProbeContexts)] sort: Sort,
) {
    let dir = folder(sort);
    stock(&dir, "merge --sample a c -o packed --compress-all-sections");
    stock(&dir, "merge --sample a c -o hashed --use-md5");
    for line in [
        "show a --all-functions --detailed-summary --hot-func-list",
        "show packed --topn=2 --detailed-summary",
        "show hashed",
        "show a --json",
        "show packed --show-format=json",
        "show hashed --show-sec-info-only",
        "show packed --show-sec-info-only",
        "overlap a b",
        "overlap packed a --similarity-cutoff=800000",
        "overlap a packed --function=f2",
    ] {
        assert_prints_as_llvm(&dir, &format!("{line} --sample"));
    }
    if !sort.has_contexts() {
        assert_prints_as_llvm(&dir, "show --sample packed --function=f2");
        assert_prints_as_llvm(&dir, "overlap --sample a packed --value-cutoff=100000");
    }
    let report = profdata!(dir).words("overlap --sample a a --json --function=f2").run().json();
    assert_eq!(report["samples"]["similarity"], 1.0);
    assert_eq!(report["functions"][0]["samples"]["overlap"], 1.0);
}

#[test]
fn clang_makes_the_same_of_our_output_as_of_llvms() {
    let dir = Scratch::new();
    dir.write("a.c", "volatile int s;\nstatic void leaf(int x) {\n  if (x)\n    s++;\n}\nint main(int n, char **v) {\n  if (n > 1)\n    leaf(s);\n  return 0;\n}\n");
    dir.write("lines", "main:9000:100\n 1: 100\n 2: leaf:500\n  1: 90\n  2: 7\n 3: 100\n");
    dir.write("contexts", "[main]:9000:100\n 1: 100\n 2: 90 leaf:90\n 3: 100\n[main:2 @ leaf]:500:90\n 1: 90\n 2: 7\n");
    let probes = "-fpseudo-probe-for-profiling -fno-unique-internal-linkage-names";
    let ir = dir.sh(&format!("clang-22 -O2 -g {probes} -S -emit-llvm a.c -o -")).run().stdout;
    let checksum = |name: &str| {
        let line = ir
            .lines()
            .find(|line| line.ends_with(&format!(", !\"{name}\"}}")) && line.contains("i64"))
            .unwrap();
        line.split("i64 ").nth(2).unwrap().split(',').next().unwrap().to_owned()
    };
    let (main, leaf) = (checksum("main"), checksum("leaf"));
    dir.write("probes", format!("[main]:9000:100\n 1: 100\n 2: 90\n 3: 90 leaf:90\n 4: 100\n !CFGChecksum: {main}\n[main:3 @ leaf]:500:90\n 1: 90\n 2: 7\n 3: 90\n !CFGChecksum: {leaf}\n"));
    for (input, flags) in [("lines", ""), ("contexts", ""), ("probes", probes)] {
        for format in ["--text", "--compress-all-sections --use-md5", ""] {
            let merge = format!("merge --sample {input} --weighted-input=3,{input} {format} -o");
            profdata!(dir).words(&merge).arg("ours").run();
            stock(&dir, &format!("{merge} stock"));
            for version in [22, 23].into_iter().take(if format.is_empty() { 2 } else { 1 }) {
                let compile = format!("-O2 -g -Werror {flags} -S -emit-llvm a.c -o -");
                let [ours, stock] = ["ours", "stock"].map(|file| {
                    dir.llvm("clang", version)
                        .words(&compile)
                        .arg(format!("-fprofile-sample-use={file}"))
                        .run()
                });
                assert_eq!(
                    ours.stdout_has("branch_weights").stdout,
                    stock.stdout,
                    "{input} {format}"
                );
            }
        }
    }
}

#[test]
fn samples_supplement_counts_as_in_llvm() {
    let dir = Scratch::new();
    let record = |name: &str, counts: &[u64]| {
        format!(
            "{name}\n1\n{}\n{}\n",
            counts.len(),
            counts.iter().map(|count| format!("{count}\n")).collect::<String>()
        )
    };
    let records = [
        record("hot", &[90_000_000, 5000, 70]),
        record("idle", &[0, 0, 0]),
        record("a.c;rare", &[2, 1, 3]),
        record("warm", &[0, 0, 1]),
        record("small", &[0]),
    ];
    dir.write("counts", format!(":ir\n{}", records.concat()));
    dir.write(
        "sampled",
        "idle:9:1\n 1: 900000\n 2: rare:9\n  1: 800000\nwarm:9:1\n 1: 40\nsmall:9:1\n 1: 700000\n",
    );
    let plain = stock(&dir, "merge --text counts");
    for thresholds in ["", "--zero-counter-threshold=0.5", "--instr-prof-cold-threshold=2"] {
        let line = format!(
            "merge --text counts --supplement-instr-with-sample=sampled --suppl-min-size-threshold=2 {thresholds} -o"
        );
        profdata!(dir).words(&line).arg("ours").run();
        stock(&dir, &format!("{line} stock"));
        assert_eq!(dir.read("ours"), dir.read("stock"), "{thresholds}");
        assert_ne!(dir.read("ours"), plain);
    }
}

#[test]
fn sorts_that_do_not_go_together_are_refused() {
    let dir = folder(Sort::Lines);
    dir.write("probes", samples(Sort::Probes, 1));
    dir.write("contexts", samples(Sort::Contexts, 1));
    dir.write("counts", ":ir\nf\n1\n1\n1\n");
    dir.write("bare", "f\n1\n1\n1\n");
    stock(&dir, "merge --sample a --profile-isfs -o flow");
    for (other, what) in [
        ("probes", "probe-based"),
        ("contexts", "context-sensitive"),
        ("flow", "flow-sensitive"),
        ("counts", "instrumentation profile"),
        ("bare", "instrumentation profile"),
    ] {
        for command in ["merge", "overlap", "diff"] {
            let output =
                profdata!(dir).args([command, "--sample", "a", other, "-o", "out"]).fails();
            output.stderr_has(&format!("{other}: this is ")).stderr_has(what);
        }
    }
    profdata!(dir).words("merge counts a -o out").fails().stderr_has("a: this is a sample profile");
    profdata!(dir)
        .words("merge --sample --binary probes -o out")
        .fails()
        .stderr_has("plain binary");
    assert!(!dir.join("out").exists());

    dir.write("one", "f:5:1\n 1: 5\n !CFGChecksum: 1\n");
    dir.write("two", "f:7:1\n 1: 7\n !CFGChecksum: 2\n");
    let output = profdata!(dir).words("merge --sample --text one two").run();
    output.stderr_has("two: f: function hash mismatch").stdout_has("f:5:1");
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let dir = folder(Sort::Preinlined);
    let (text, expected) = (dir.read("a"), stock(&dir, "merge --sample --text a"));
    let crlf = format!("\u{feff}# a comment\n\n{text}").replace('\n', " \r\n");
    let utf16 = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [crlf.into_bytes(), utf16, text.trim_end().into()] {
        dir.write("a", saved);
        assert_eq!(profdata!(dir).words("merge --sample --text a").run().stdout, expected);
    }
}

#[test]
fn nesting_and_inflation_have_limits() {
    let dir = Scratch::new();
    let nested = |depth: usize| {
        let callees = (1..depth).map(|level| format!("{}1: f:1\n", " ".repeat(level)));
        format!("main:1:1\n{}{}1: 1\n", callees.collect::<String>(), " ".repeat(depth))
    };
    dir.write("deep", nested(1000));
    profdata!(dir).words("merge --sample deep deep -o out").run();
    for line in [
        "show out",
        "show out --json",
        "overlap out deep",
        "diff out deep",
        "merge --text out --convert-sample-profile-layout=flat",
    ] {
        profdata!(dir).words(line).arg("--sample").run();
    }
    dir.write("deeper", nested(1001));
    stock(&dir, "merge --sample deeper -o binary");
    for file in ["deeper", "binary"] {
        profdata!(dir).words("show --sample").arg(file).fails().stderr_has("more than 1000 deep");
    }

    // The first section follows its table, and begins with its inflated size.
    stock(&dir, "merge --sample deep --compress-all-sections -o packed");
    let mut file = dir.bytes("packed");
    let first = 18 + 32 * usize::from(file[10]);
    file[first..first + 6].copy_from_slice(b"\xff\xff\xff\xff\x7f\x01");
    dir.write("bomb", file);
    profdata!(dir).words("show --sample bomb").fails().stderr_has("limit of 2 GiB");
}

#[test]
fn generated_profiles_survive_the_formats_and_damage_causes_no_panic() {
    for seed in 0..40 {
        assert!(read_and_write_samples(samples(Sort::ALL[seed % 5], seed as u64).as_bytes()));
    }
    let (dir, mut random) = (Scratch::new(), Random(4));
    dir.write(
        "lines",
        "main:90:1\n 1: 50 f:3 h:1\n 2.1: g:40\n  1: 40\n  2: f:1\n   1: 1\nf:4:3\n 1: 3\n",
    );
    dir.write("contexts", "[main:1 @ f]:9:1\n 1: 5 g:3\n !CFGChecksum: 7\n !Attributes: 2\n[main]:4:1\n 1: 3\n !CFGChecksum: 8\n");
    for arguments in [
        "lines --text",
        "lines --binary",
        "lines --use-md5",
        "lines --compress-all-sections",
        "contexts",
        "contexts --text",
    ] {
        stock(&dir, &format!("merge --sample {arguments} -o file"));
        let file = dir.bytes("file");
        let refused = (0..1000).filter(|_| !read_and_write_samples(&random.damaged(&file))).count();
        assert!((200..1000).contains(&refused), "{arguments}: {refused}");
    }
}
