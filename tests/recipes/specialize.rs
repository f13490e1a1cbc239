//! Calls that are done in place give the library's results, and touch no other byte.

use crate::common::{instrument, merge, profile_use, stage};
use pgokit_testkit::Scratch;
use rstest::rstest;
use std::collections::BTreeSet;

#[test]
fn every_size_beside_a_page_that_faults() {
    let mut specialized = BTreeSet::new();
    for (sizes, version, target) in [
        ("0 2", 22, ""),
        ("1 4", 19, ""),
        ("2 8", 22, ""),
        ("4 16", 16, ""),
        ("4 16", 22, "aarch64"),
        ("8 31", 23, ""),
        ("17 63", 22, ""),
        ("17 63", 22, "aarch64"),
    ] {
        let dir = Scratch::new();
        stage(&dir, "tests/recipes/edges.c");
        let compile = format!("clang-{version} -O2 -funsigned-char edges.c");
        instrument(&dir).words(&compile).run();
        dir.cmd("./a.out").words(sizes).run();
        merge(&dir);
        dir.sh(&compile).run();
        let expected = dir.cmd("./a.out").words(sizes).arg("all").run().stdout;
        let (flags, runner) = if target.is_empty() {
            ("", "")
        } else {
            ("--target=aarch64-linux-gnu -fuse-ld=lld -static", "qemu-aarch64")
        };
        profile_use(&dir, "").words(&compile).words(flags).env("PGOKIT_LOG", dir.join("log")).run();
        assert!(
            dir.sh(&format!("{runner} ./a.out {sizes} all")).run().stdout == expected,
            "{sizes} {target}"
        );
        let log = dir.read("log");
        let functions = log
            .lines()
            .filter(|line| line.contains("is inlined"))
            .map(|line| line.rsplit(": ").nth(1).unwrap());
        specialized.extend(functions.map(|name| name.rsplit(' ').next().unwrap().to_owned()));

        profile_use(&dir, "--tuning none")
            .words(&compile)
            .env("PGOKIT_LOG", dir.join("none"))
            .run();
        assert!(!dir.read("none").contains("is inlined"));
    }
    for function in ["copy", "move", "fill", "equal", "order", "text", "prefix"] {
        assert!(specialized.contains(function), "{function} is not among {specialized:?}");
    }
}

/// LLVM would lose these sizes, and the first bytes need none.
#[test]
fn a_search_among_strings_needs_no_library() {
    let dir = Scratch::new();
    dir.write(
        "search.cpp",
        r#"#include <cstdio>
        #include <map>
        #include <string>
        static int calls;
        extern "C" int __real_memcmp(const void *, const void *, size_t);
        extern "C" int __wrap_memcmp(const void *a, const void *b, size_t n) { return calls++, __real_memcmp(a, b, n); }
        int main() {
          std::string words[] = {"name", "note", "price", "items", "id", "weight"};
          std::map<std::string, int> seen;
          for (int round = 0; round < 60000; round++) seen[words[round % 6]]++;
          std::printf("%d", *(volatile int *)&calls);
        }"#,
    );
    let compile = "clang++-22 -O2 search.cpp -Wl,--wrap=memcmp";
    instrument(&dir).words(compile).run();
    dir.cmd("./a.out").run();
    merge(&dir);
    let calls = |options| -> u32 {
        profile_use(&dir, options).words(compile).run();
        dir.cmd("./a.out").run().stdout.parse().unwrap()
    };
    assert!(calls("--tuning none") > 100_000);
    assert!(calls("") < 100);
}

/// The plugin is loaded before the one that has its `late`, which only lazy binding allows.
#[test]
fn only_the_standard_libraries_are_called_past_the_linkage_table() {
    let dir = Scratch::new();
    dir.write("late.c", "void late(void *block) {}");
    dir.write(
        "plugin.c",
        "#include <stdlib.h>\n#include <string.h>\nvoid late(void *);\n\
        void work(size_t n) { void *block = malloc(n); memset(block, 1, n); late(block); free(block); }",
    );
    dir.write(
        "main.c",
        r#"#include <dlfcn.h>
        int main(void) {
          void *plugin = dlopen("./plugin.so", RTLD_LAZY);
          if (!plugin || !dlopen("./late.so", RTLD_LAZY | RTLD_GLOBAL)) return 1;
          for (int n = 1000; n < 2000; n++) ((void (*)(long))dlsym(plugin, "work"))(n);
        }"#,
    );
    dir.sh("clang-22 -shared late.c -o late.so && clang-22 main.c").run();
    let compile = "clang-22 -O2 -fPIC -shared plugin.c -o plugin.so";
    instrument(&dir).words(compile).run();
    dir.cmd("./a.out").run();
    merge(&dir);
    let through_table = |options, flags| {
        profile_use(&dir, options).words(compile).words(flags).run();
        dir.cmd("./a.out").run();
        let code = dir.cmd("objdump").words("--disassemble=work plugin.so").run().stdout;
        ["late", "malloc", "memset", "free"].map(|name| code.contains(&format!("<{name}@plt>")))
    };
    assert_eq!(through_table("--tuning none", ""), [true; 4]);
    assert_eq!(through_table("", ""), [true, false, false, false]);
    assert_eq!(through_table("", "-mretpoline"), [true; 4]);
    assert_eq!(through_table("--tuning specialize,lto", ""), [true, false, false, false]);
}

#[rstest]
fn cached_casts_give_the_librarys_results(
    #[values("", "-no-pie -fno-pic -fuse-ld=gold", "-stdlib=libc++ -fuse-ld=lld")] flags: &str,
) {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/casts.cpp");
    let plugin = flags.replace("-no-pie -fno-pic", "") + " -O2 -fPIC -shared casts.cpp";
    for (base, name) in [("Wanted", "libyes.so"), ("Base", "libnon.so")] {
        dir.cmd("clang++-22").words(&format!("{plugin} -DPLUGIN={base} -o {name}")).run();
    }
    let build = format!("clang++-22 -O2 {flags} -rdynamic casts.cpp -o program");
    let expected = dir.sh(&format!("{build} && ./program")).run().stdout;
    crate::optimize(&dir, &build).env("PGOKIT_LOG", dir.join(".log")).run().stderr_lacks("without");
    assert!(dir.read(".log").contains("dynamic_cast is cached"));
    assert_eq!(dir.cmd("./program").run().stdout, expected);
}

#[test]
fn a_cached_cast_calls_the_library_once_for_each_class() {
    let dir = Scratch::new();
    dir.write("a.cpp", r#"#include <cstdio>
        int calls;
        extern "C" void *__real___dynamic_cast(void *, void *, void *, long);
        extern "C" void *__wrap___dynamic_cast(void *a, void *b, void *c, long d) { return calls++, __real___dynamic_cast(a, b, c, d); }
        struct A { virtual ~A() {} }; struct B : A {};
        int main() {
          A *volatile both[] = {new A, new B};
          int found = 0;
          for (int n = 0; n < 9000; n++) found += dynamic_cast<B *>(both[n % 2]) != nullptr;
          std::fprintf(stderr, "%d %d\n", found, *(volatile int *)&calls);
        }"#);
    crate::optimize(&dir, "clang++-22 -O2 a.cpp -Wl,--wrap=__dynamic_cast -o program")
        .arg("--no-rerun")
        .run();
    assert_eq!(dir.cmd("./program").run().stderr, "4500 2\n");
}
