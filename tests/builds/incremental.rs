//! A second `optimize` reuses what has not changed, and nothing that has.

use crate::{optimize, project};
use pgokit_profdata::{IndexedProfile, Summary};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

/// Returns the names of the sources that were compiled, and of the backends that ran.
fn compiled_by(dir: &Scratch, build: &str) -> Vec<String> {
    dir.write("calls", "");
    optimize(dir, build, "./program 1000")
        .words("--min-applied 100")
        .env("PGOKIT_LOG", dir.join("calls"))
        .run();
    let calls = dir.read("calls");
    let compiles = calls.lines().filter(|it| it.contains("-fpass-plugin") && !it.contains(" -E "));
    let named =
        |line: &str| ["main.c", "steps.c", "module.bc"].into_iter().find(|it| line.contains(it));
    compiles.filter_map(named).map(String::from).collect()
}

#[test]
fn only_the_edited_file_is_compiled_again() {
    let dir = project();
    assert_eq!(compiled_by(&dir, "make"), ["main.c", "steps.c", "main.c", "steps.c", "module.bc"]);
    let first = dir.bytes("program");
    assert_eq!(compiled_by(&dir, "make"), [""; 0]);
    assert!(dir.bytes("program") == first);
    let results =
        || dir.sh("find .pgokit/results -mindepth 2 -maxdepth 2").run().stdout.lines().count();
    let kept = results();
    dir.write("steps.c", format!("// A comment.\n{}", dir.read("steps.c")));
    assert_eq!(compiled_by(&dir, "make"), ["steps.c", "steps.c"]);
    assert_eq!(results(), kept);
}

/// `steps.c` gets a call that runs once. The counts of `main.c` stay the same, and the summary nearly so.
fn add_trained_code(dir: &Scratch) {
    let added =
        "int started;\n__attribute__((constructor)) void start(void) { started = getpid(); }\n";
    dir.write("steps.c", format!("#include <unistd.h>\n{}{added}", dir.read("steps.c")));
}

#[test]
fn an_object_whose_part_of_the_profile_is_unchanged_is_reused() {
    let dir = project();
    compiled_by(&dir, "make");
    add_trained_code(&dir);
    assert_eq!(compiled_by(&dir, "make"), ["steps.c", "steps.c", "module.bc"]);

    // The result is what the same profile gives from scratch.
    let reused = dir.bytes("program");
    dir.sh("rm -r .pgokit && make clean").run();
    pgokit!(dir).words("optimize --build make --profile pgokit.profdata").run();
    assert!(dir.bytes("program") == reused);
    pgokit!(dir).words("summary --profile pgokit.profdata program").run();
}

#[test]
fn an_object_whose_counts_have_changed_is_compiled_again() {
    let dir = project();
    dir.write(
        "main.c",
        dir.read("main.c").replace("  printf", "  if (sum > 100000) puts(\"large\");\n  printf"),
    );
    compiled_by(&dir, "make");
    dir.sh("cp program old").run();
    let summary = || IndexedProfile::open(dir.join("pgokit.profdata")).unwrap().summary().clone();
    let before = summary();
    dir.write("steps.c", dir.read("steps.c").replace("return count", "return 2 * count"));
    assert_eq!(compiled_by(&dir, "make"), ["steps.c", "main.c", "steps.c", "module.bc"]);
    assert_eq!(summary(), before);
    for command in ["summary", "explain"] {
        let output = pgokit!(dir).arg(command).words("--profile pgokit.profdata old").output();
        assert!(output.stderr.contains("another profile"), "{}", output.stderr);
    }
}

#[test]
fn a_summary_that_no_longer_holds_is_replaced() {
    let dir = project();
    compiled_by(&dir, "make");
    dir.write(
        "steps.c",
        dir.read("steps.c")
            .replace("int count = 0;", "int count = 0; for (volatile int i = 0; i < 9000; i++) {}"),
    );
    assert_eq!(compiled_by(&dir, "make"), ["steps.c", "main.c", "steps.c", "module.bc"]);
    let profile = IndexedProfile::open(dir.join("pgokit.profdata")).unwrap();
    let records = Vec::from_iter(profile.records().map(Result::unwrap));
    assert_eq!(*profile.summary(), Summary::of(&records));
}

#[test]
fn objects_of_the_compilers_own_passes_need_the_whole_profile_unchanged() {
    let dir = project();
    let compiles = || {
        dir.write("calls", "");
        let run = optimize(&dir, "make", "./program 1000").words("--passes compiler");
        run.env("PGOKIT_LOG", dir.join("calls")).run();
        dir.read("calls").matches("main.o comes from the cache").count()
    };
    assert_eq!([compiles(), compiles()], [0, 2]);
    add_trained_code(&dir);
    assert_eq!(compiles(), 1);
}

#[rstest]
#[case::header("#include \"value\"\nint value = VALUE;", "#define VALUE 7", "#define VALUE 8")]
#[case::optional_header(
    "#if __has_include(\"7\")\nint value = 7;\n#else\nint value = 8;\n#endif",
    "7",
    "8"
)]
#[case::embed("int value =\n#embed \"value\"\n- '0';", "7", "8")]
#[case::incbin(
    "asm(\".data\\n.globl value\\nvalue: .incbin \\\"value\\\"\\n.text\");",
    "\x07\0\0\0",
    "\x08\0\0\0"
)]
fn a_changed_input_is_never_served_from_the_cache(
    #[case] source: &str,
    #[case] old: &str,
    #[case] new: &str,
) {
    let dir = project();
    dir.write(
        "steps.c",
        format!("{source}\nextern int value;\nint steps(int n) {{ return value; }}\n"),
    );
    for (content, printed) in [(old, "7\n"), (new, "8\n")] {
        dir.sh("rm -f 7").run();
        dir.write("value", content);
        dir.write(printed.trim(), "");
        compiled_by(&dir, "make CFLAGS=-O2");
        assert_eq!(dir.sh("./program 1").run().stdout, printed);
    }
}

#[test]
fn a_file_that_a_flag_names_is_an_input() {
    let dir = project();
    for (list, is_checked) in [("fun:steps\n", false), ("fun:other\n", true)] {
        dir.write("list", format!("fun:next\n{list}"));
        let flags =
            "-O2 -fsanitize=signed-integer-overflow -fsanitize-trap=all -fsanitize-ignorelist=list";
        compiled_by(&dir, &format!("make CFLAGS='{flags}'"));
        assert_eq!(dir.sh("objdump -d steps.o").run().stdout.contains("ud1"), is_checked);
    }
}

#[test]
fn warnings_and_dependency_files_come_with_a_reused_object() {
    let dir = project();
    dir.write("steps.c", dir.read("steps.c") + "static int unused;\n");
    for _ in 0..2 {
        dir.sh("rm -f *.d").run();
        compiled_by(&dir, "make CFLAGS='-O2 -Wall -MD'");
        assert!(dir.read(".pgokit/logs/optimized.log").contains("unused variable"));
        assert!(dir.read("main.d").starts_with("main.o: main.c /usr/include/stdio.h"));
    }
}
