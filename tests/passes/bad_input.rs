//! Each mistake gets a short message with the file, the cause and the fix, and leaves no output.

use crate::common::{instrument, merge, profile_use};
use pgokit_testkit::{Scratch, pgokit};
use rstest::rstest;

#[rstest]
#[case("missing", "no such file")]
#[case("empty", "is empty")]
#[case("cut", "cut off")]
#[case("raw-file", "profdata merge")]
#[case("front-end", "front-end profile")]
#[case("program", "not an instrumentation profile")]
#[case("raw", "folder")]
fn unusable_profiles_are_refused_before_the_compiler_runs(#[case] file: &str, #[case] cause: &str) {
    let dir = Scratch::new();
    dir.write("a.c", "int main(int count, char **words) { return count > 5; }");
    instrument(&dir).words("clang-22 a.c -o program").run();
    dir.cmd("./program").run();
    merge(&dir);
    let whole = dir.bytes("p.profdata");
    dir.write("empty", "");
    dir.write("cut", &whole[..whole.len() / 3]);
    dir.write("text", "main\n1\n1\n1\n");
    dir.write("raw-file", dir.bytes(&dir.files(".profraw")[0]));
    pgokit!(dir).words("profdata merge text -o front-end").run();
    dir.llvm("clang", 22).words("-S -emit-llvm a.c").run();
    for subject in ["-- clang-22 -c a.c -o out", "a.ll -o out"] {
        let output = pgokit!(dir).args(["profile-use", "--profile", file]).words(subject).fails();
        let output = output.stderr_has(&format!("{file}: ")).stderr_has(cause).stderr_has("; ");
        assert_eq!((output.stderr.lines().count(), dir.join("out").exists()), (1, false));
    }
}

#[test]
fn missing_tools_are_named_with_their_package() {
    let dir = Scratch::new();
    dir.write("a.c", "int main(void) {}");
    instrument(&dir)
        .words("clang-77 a.c")
        .fails()
        .stderr_has("clang-77 was not found")
        .stderr_has("apt-get install clang-77");
    pgokit!(dir)
        .env("PATH", "/nowhere")
        .arg("doctor")
        .fails()
        .stdout_has("apt-get install binutils clang-22");
    assert!(!dir.join("a.out").exists());
    assert_eq!(pgokit!(dir).words("doctor --json").run().json()["ready"], true);
}

#[test]
fn what_is_not_ir_leaves_the_output_as_it_was() {
    let dir = Scratch::new();
    dir.write("in.ll", "define i32 @f( {");
    dir.write("out.ll", "old");
    pgokit!(dir)
        .words("instrument in.ll -o out.ll")
        .fails()
        .stderr_has("in.ll")
        .stderr_has("must be LLVM IR");
    assert_eq!(dir.read("out.ll"), "old");
}

#[test]
fn a_function_that_no_longer_fits_loses_its_record_and_is_reported() {
    let dir = Scratch::new();
    let source = |body| {
        format!(
            "volatile int v;\nvoid f(int x) {{ {body} }}\nint main(void) {{ for (int i = 0; i < 9; i++) f(i); }}"
        )
    };
    dir.write("a.c", source("if (x) v++;"));
    instrument(&dir).words("clang-22 a.c -o program").run();
    dir.cmd("./program").run();
    merge(&dir);
    dir.write("a.c", source("while (x--) if (v) v++;"));
    // By default it gets estimated counts, from those of its caller.
    for (options, with_counts) in [("--exact", 1), ("", 2)] {
        let build = profile_use(&dir, options).words("clang-22 -Werror -S -emit-llvm a.c -o -");
        let output = build.run().stderr_has("f: its control flow changed");
        assert_eq!(output.stdout.matches("function_entry_count").count(), with_counts);
    }
}
