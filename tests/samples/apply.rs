//! Builds from sample profiles.

use crate::common::profile_use;
use crate::{
    CLANG, annotated, as_text, assert_guides_work, built, probabilities, record, total_of,
};
use pgokit_testkit::{Scratch, pgokit, profdata};

fn edit(dir: &Scratch) {
    let source = dir
        .read("work.c")
        .replace("  // EDIT\n", "  if (sink == 1) {\n    puts(\"new\");\n\n  }\n");
    let source =
        source.replace("step(unsigned x) {\n", "step(unsigned x) {\n  // More.\n  sink = 0;\n");
    dir.write("work.c", format!("// A new first line.\n{}", source.replace("\n  ", "\n    ")));
}

/// Whether the indirect call of `step` has become a test for `common`.
fn is_promoted(dir: &Scratch) -> bool {
    annotated(&dir.read("work.ll"), "@step(")
        .lines()
        .any(|it| it.contains("icmp") && it.contains("@common"))
}

#[test]
fn branches_and_call_targets_are_found_again_in_each_round() {
    let dir = built("work.c", CLANG);
    for _ in 0..3 {
        record(&dir);
        assert_guides_work(&dir);
        assert!(is_promoted(&dir));
        profile_use(&dir, "").words(CLANG).words("work.c -o app").run();
    }
    // A build without debug information gets none.
    profile_use(&dir, "").words("clang-22 -O2 work.c -o app").run();
    assert!(!dir.sh("readelf -S app").run().stdout.contains(".debug_"));
    pgokit!(dir).words("summary --profile p.profdata --min-applied 85 app").run();
}

#[test]
fn samples_survive_an_edit_unless_they_must_be_exact() {
    let dir = built("work.c", CLANG);
    record(&dir);
    edit(&dir);
    assert!(assert_guides_work(&dir)["matched_percent"].as_f64().unwrap() > 30.0);
    assert!(is_promoted(&dir));
    profile_use(&dir, "--exact --min-applied 85").words("clang-22 -O2 -c work.c").fails();
}

#[test]
fn an_older_version_is_matched_onto_the_newer_and_fades() {
    let dir = built("work.c", CLANG);
    record(&dir);
    let old = total_of(&as_text(&dir), "step");
    edit(&dir);
    dir.sh(&format!("mv p.profdata old && {CLANG} work.c -o app")).run();
    pgokit!(dir).words("record --rate 20000 -o new -- ./app 2").run();
    for inputs in ["--weighted-input 0.5,old new", "new --weighted-input 0.5,old"] {
        assert_eq!(profdata!(dir).words("merge -o p.profdata").words(inputs).run().stderr, "");
        assert!((old / 2 - 100..old).contains(&total_of(&as_text(&dir), "step")));
        assert!(assert_guides_work(&dir)["exact_percent"].as_f64().unwrap() > 85.0);
    }
}

#[test]
fn autofdo_profiles_apply_in_each_encoding_and_clang_reads_ours() {
    let dir = built("work.c", CLANG);
    record(&dir);
    dir.sh(&format!("{CLANG} -Werror -fprofile-sample-use=p.profdata -S -emit-llvm work.c")).run();
    assert!(probabilities(&annotated(&dir.read("work.ll"), "@step("))[0] < 0.3);

    let lines = " 1: 6400\n 2: 100\n 3: 100 seldom:100\n 5: 6300\n 6: 6300 common:5900 seldom:400\n 9: 6400\n 10: 0\n 12: 6400\n";
    dir.write("autofdo", format!("step:40000:6400\n{lines}common:5900:5900\n 0: 5900\n"));
    for encoding in ["--text", "--binary", "--extbinary --use-md5"] {
        dir.llvm("llvm-profdata", 22)
            .words("merge --sample autofdo -o p.profdata")
            .words(encoding)
            .run();
        assert_guides_work(&dir);
        let first = probabilities(&annotated(&dir.read("work.ll"), "@step("))[0];
        assert!((0.01..0.02).contains(&first) && is_promoted(&dir), "{first}");
    }
    dir.write("p.profdata", "step:9:1\n 1: 9\n !CFGChecksum: 7\n");
    profile_use(&dir, "").words("clang-22 -c work.c").fails().stderr_has("pseudo-probes");
}

#[test]
fn rust_takes_samples_also_with_other_hashes() {
    for level in ["1", "line-tables-only"] {
        let dir = built("work.rs", &format!("rustc -O -Cdebuginfo={level}"));
        record(&dir);
        for metadata in ["", "-Cmetadata=other"] {
            let build = profile_use(&dir, "--tuning none --min-applied 85");
            build.words("rustc -O --emit=llvm-ir,link work.rs").words(metadata).run();
            let step = annotated(&dir.read("work.ll"), "4step");
            assert!(probabilities(&step)[0] < 0.3, "{step}");
        }
    }
}

#[test]
fn optimize_samples_instead_of_instrumenting_and_its_profile_builds_again() {
    let dir = built("work.c", "clang-22");
    dir.write(
        "Makefile",
        "app: work.o\n\tclang-22 $^ -o $@\nwork.o: work.c\n\tclang-22 -O2 -c $<\n",
    );
    dir.sh("rm app").run();
    let optimize = |options| pgokit!(dir).words("optimize --json --build make").words(options);
    let report = optimize("--sample --train").arg("./app 60").run().json();
    assert!(report["summary"]["applied_percent"].as_f64().unwrap() > 85.0, "{report}");
    assert!(!dir.join(".pgokit/out/instrumented").exists());
    let first = dir.bytes("app");
    dir.sh("rm -r app work.o .pgokit && cp pgokit.profdata p.profdata").run();
    optimize("--profile p.profdata").run();
    assert!(first == dir.bytes("app") && total_of(&as_text(&dir), "step") > 0);
    pgokit!(dir).words("explain app --function step").run().stdout_has("step");
    optimize("--sample --train true").fails().stderr_has("no sample of training");
}
