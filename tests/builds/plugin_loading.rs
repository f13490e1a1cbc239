//! How our passes get into each compiler, and what is said when they do not.

use crate::common::{instrument, merge, profile_use, remarks};
use crate::{has_section, project};
use pgokit_testkit::{Cmd, Scratch, in_each_clang, pgokit, repository};
use rstest::rstest;

/// Puts a script of this name first on `PATH`.
fn with_script(dir: &Scratch, name: &str, body: &str) -> impl Fn(Cmd) -> Cmd + use<> {
    dir.write(format!("bin/{name}"), format!("#!/bin/sh\n{body}\n"));
    dir.sh("chmod +x bin/*").run();
    let path = format!("{}:{}", dir.join("bin").display(), std::env::var("PATH").unwrap());
    move |command| command.env("PATH", &path)
}

fn real(program: &str) -> String {
    Cmd::sh(&format!("command -v {program}")).run().stdout.trim().to_owned()
}

in_each_clang!(a_compiler_is_all_that_is_needed);
fn a_compiler_is_all_that_is_needed(version: u32) {
    let dir = project();
    // Neither C++, nor LLVM's tools, nor compiler-rt.
    let headers = dir.llvm("clang", version).arg("-print-resource-dir").run().stdout;
    dir.sh(&format!("mkdir bin resources && ln -s {}/include resources", headers.trim())).run();
    for tool in ["sh", "make", "rm", "ld", &format!("clang-{version}")] {
        dir.cmd("ln").args(["-s", &real(tool), "bin"]).run();
    }
    let build = "make 'CC=cc -resource-dir=resources'";
    let report = crate::optimize(&dir, build, "./program")
        .words("--json --clean")
        .arg("make clean")
        .env("PATH", dir.join("bin"))
        .env("PGOKIT_LLVM_DIRS", "/nowhere")
        .env("PGOKIT_CACHE_DIR", dir.join("cache"));
    assert_eq!(report.run().json()["summary"]["exact_percent"], 100.0, "clang {version}");
}

#[test]
fn doctor_names_each_way_in() {
    let report = pgokit!().words("doctor --json").run().json();
    let found = |name: &str| {
        let compilers = report["compilers"].as_array().unwrap();
        let compiler = compilers.iter().find(|compiler| compiler["name"] == name).unwrap();
        format!("{} {} {}", compiler["passes"], compiler["way_in"], compiler["problem"])
    };
    assert_eq!(found("clang-16"), r#""own" "plugin" null"#);
    assert_eq!(found("clang-23"), r#""own" "plugin" null"#);
    assert_eq!(found("rustc"), r#""own" "preload" null"#);
    assert_eq!(found("clang-14"), r#""compiler" null "they need LLVM 16 or later, not 14""#);
}

#[test]
fn a_new_version_is_tried_once_and_used_if_it_agrees_with_stock() {
    let dir = project();
    dir.write("a.rs", "fn main() {}");
    let clang = "[ \"$1\" != --version ] || exec echo clang version 99.0.0\necho >>\"$0.calls\"\nexec clang-23 \"$@\"";
    let rustc = format!(
        "[ \"$1\" != -vV ] || exec echo LLVM version: 99.0\necho >>\"$0.calls\"\nexec {} \"$@\"",
        real("rustc")
    );
    for (name, body, source) in
        [("clang-99", clang, "-O2 main.c steps.c"), ("rustc", &rustc, "a.rs")]
    {
        let on_path = with_script(&dir, name, body);
        let calls = || {
            on_path(instrument(&dir)).arg(name).words(source).words("-o program").run();
            dir.read(format!("bin/{name}.calls")).len()
        };
        let with_trial = calls();
        assert!(with_trial > 3 && calls() == with_trial + 1);
        assert!(has_section(&dir, "program", ".pgokit.counted"));
        on_path(pgokit!(dir))
            .arg("doctor")
            .run()
            .stdout_has("a trial against its own passes succeeded");
    }
}

#[test]
fn a_new_version_that_counts_otherwise_keeps_its_own_passes() {
    let dir = project();
    // Our passes are not told of this option, so they place counters as they always do.
    let body = "[ \"$1\" != --version ] || exec echo clang version 99.0.0\nexec clang-22 -mllvm -pgo-instr-select=false \"$@\"";
    let on_path = with_script(&dir, "clang-99", body);
    let compile = "clang-99 -O2 main.c steps.c -o program";
    let built = on_path(pgokit!(dir)).words("instrument --raw-dir raw --").words(compile).run();
    let [remark] = remarks(&built)[..] else { panic!("{}", built.stderr) };
    assert!(
        remark.contains("using clang-99's own passes")
            && remark.contains("differed from ours: it has `")
    );
    dir.cmd("./program").run();
    assert!(merge(&dir).total() > 0 && !has_section(&dir, "program", ".pgokit"));
    on_path(instrument(&dir)).words(compile).fails().stderr_has("LLVM 99 is new to pgokit");
}

#[rstest]
#[case("-c")]
#[case("-c -flto")]
#[case("-c -flto=thin")]
#[case("-S")]
#[case("-S -emit-llvm")]
#[case("-s steps.c")]
fn passes_that_did_not_run_are_never_passed_over(#[case] flags: &str) {
    let dir = project();
    instrument(&dir).arg("make").run();
    dir.cmd("./program").run();
    merge(&dir);
    let compile = format!("clang-22 -O2 main.c {flags} -o out");
    for stage in ["instrument", "profile-use --profile p.profdata"] {
        let run = |options: &str| pgokit!(dir).words(&format!("{stage} {options} -- {compile}"));
        run("").run().stderr_lacks("did not run");
        let skipping = "-Xclang -disable-llvm-passes";
        run("").words(skipping).run().stderr_has("passes did not run for 1 file");
        run("--passes own").words(skipping).fails().stderr_has("passes did not run");
    }
}

#[test]
fn rustcs_own_pass_is_not_taken_for_ours() {
    let dir = project();
    instrument(&dir).arg("make").run();
    dir.cmd("./program").run();
    merge(&dir);
    // Here rustc's own pass does the work, which must not be taken for ours.
    dir.write("a.rs", "pub fn f() {}");
    let body =
        format!("case \"$*\" in *a.rs*) unset LD_PRELOAD ;; esac\nexec {} \"$@\"", real("rustc"));
    let on_path = with_script(&dir, "rustc", &body);
    for stage in [instrument(&dir), profile_use(&dir, "")] {
        on_path(stage)
            .words("rustc --crate-type=lib a.rs")
            .fails()
            .stderr_has("drops arguments or LD_PRELOAD");
    }
}

#[rstest]
fn the_preload_reaches_nothing_that_rustc_starts(
    #[values(None, Some("libm.so.6"))] users: Option<&str>,
) {
    let dir = Scratch::new();
    dir.write("a.rs", "fn main() { assert_eq!((option_env!(\"LD_PRELOAD\"), option_env!(\"RUSTC_BOOTSTRAP\")), (option_env!(\"WAS\"), None)); }");
    let on_path =
        with_script(&dir, "linker", "echo \"${LD_PRELOAD-unset}\" >seen\nexec gcc \"$@\"");
    let call = on_path(instrument(&dir)).words("rustc -Clinker=linker a.rs");
    users
        .iter()
        .fold(call, |call, library| call.env("LD_PRELOAD", library).env("WAS", library))
        .run();
    dir.cmd("./a").run();
    assert_eq!(dir.read("seen").trim(), users.unwrap_or("unset"));
}

#[test]
fn the_log_shows_decisions_and_commands() {
    let dir = project();
    instrument(&dir)
        .env("PGOKIT_LOG", "./log")
        .args(["sh", "-c", "mkdir b && cd b && cc -O2 ../main.c ../steps.c -o ../program"])
        .run();
    dir.cmd("./program").run();
    merge(&dir);
    let log = dir.read("log");
    assert!(
        log.contains("running ")
            && log.contains("-fpass-plugin=")
            && log.contains("counting steps: "),
        "{log}"
    );
    let logged =
        profile_use(&dir, "").env("PGOKIT_LOG", "1").words("clang-22 -O2 -c steps.c").run();
    logged.stderr_has("-fprofile-use=").stderr_has("steps: entered 9 times");
}

#[test]
#[ignore = "links a clang; scripts/compiler-matrix runs it"]
fn a_clang_with_llvm_linked_in_statically() {
    let dir = project();
    let source = repository().join("tests/builds/static_clang.cpp");
    dir.sh(&format!(
        "mkdir -p bin lib && ln -s /usr/lib/llvm-19/lib/* lib && clang++-19 -fuse-ld=lld-19 -rdynamic {} -o bin/clang-19 \
         $(llvm-config-19 --cxxflags) -Llib lib/libclang[A-Z]*.a \
         $(llvm-config-19 --link-static --libs | sed 's/-lPolly[A-Z]*//g') -lz -lzstd -ltinfo -lz3",
        source.display()
    ))
    .run();
    assert!(!dir.cmd("ldd").arg("bin/clang-19").run().stdout.contains("LLVM"));
    let compile = "bin/clang-19 -O2 main.c steps.c -o program";
    instrument(&dir).words(compile).run();
    dir.cmd("./program").run();
    assert!(merge(&dir).function("steps").counters.contains(&9));
    profile_use(&dir, "--min-applied 100").words(compile).run();

    let with_cache = |name| instrument(&dir).env("PGOKIT_CACHE_DIR", dir.join(name)).words(compile);
    dir.sh("rm lib/libLLVMTarget.a").run();
    with_cache("lacking").fails().stderr_has("libLLVMTarget.a is not in its `lib` folder");
    // Archives of bitcode, as in an LLVM that was built with LTO.
    dir.write(
        "Target.cpp",
        r#"#include <llvm-c/Target.h>
        #include <llvm/IR/Module.h>
        using namespace llvm;
        LLVMTargetDataRef LLVMGetModuleDataLayout(LLVMModuleRef m) { return wrap(&unwrap(m)->getDataLayout()); }
        unsigned long long LLVMABISizeOfType(LLVMTargetDataRef d, LLVMTypeRef t) { return unwrap(d)->getTypeAllocSize(unwrap(t)); }"#,
    );
    dir.sh("clang++-19 $(llvm-config-19 --cxxflags) -fPIC -O2 -flto=thin -c Target.cpp -o Target.cpp.o \
            && llvm-ar-19 rc lib/libLLVMTarget.a Target.cpp.o")
        .run();
    with_cache("bitcode").run();
}
