//! Copies of the C++ library's functions behave like the library's own, and show in no interface.

use crate::common::{instrument, merge, profile_use, stage};
use crate::optimize;
use pgokit_testkit::{Scratch, in_each_clang, pgokit};
use rstest::rstest;

fn project() -> Scratch {
    let dir = Scratch::new();
    stage(&dir, "tests/recipes/strings.cpp");
    dir
}

/// What the program prints for several seeds, and the file's exports and needed libraries. Any PGO
/// changes which inline functions are left to export, so of weak symbols only ours would show.
fn behaviour(dir: &Scratch, file: &str) -> String {
    let exports =
        format!("nm -DP --defined-only {file} | awk '$2 !~ /[WV]/ || /pgokit/ {{ print $1 }}'");
    let runs = "for seed in 1 2 3 4 5 6; do ./program $seed || exit; done";
    dir.sh(&format!("{runs}; {exports}; readelf -d {file} | grep NEEDED; true")).run().stdout
}

/// The newest version of the C++ library, and of its ABI part, that the program needs. Those up
/// to 8 are older than any library with the C++11 `std::string`.
fn needed_versions(dir: &Scratch) -> [Option<u32>; 2] {
    let imports = dir.sh("nm -Du program 2>/dev/null; true").run().stdout;
    ["@GLIBCXX_3.4.", "@CXXABI_1.3."].map(|series| {
        imports
            .lines()
            .filter_map(|line| line.split_once(series)?.1.parse().ok())
            .max()
            .max(Some(8))
    })
}

/// Returns the log.
fn assert_same_when_optimized(dir: &Scratch, build: &str, file: &str) -> String {
    dir.sh(build).run();
    let (expected, version) = (behaviour(dir, file), needed_versions(dir));
    optimize(dir, build).env("PGOKIT_LOG", dir.join(".log")).run().stderr_lacks("without");
    assert_eq!(behaviour(dir, file), expected);
    assert!(needed_versions(dir).iter().zip(version).all(|(&now, before)| now <= before));
    dir.read(".log")
}

#[rstest]
#[case::libstdcxx("-std=c++17 -rdynamic -g", "9_M_appendEPKcm.pgokit")]
#[case::streams_in_cxx20("-std=c++20", "__ostream_insert")]
// The shared libc++ may be of another version than the headers, and grow strings by other steps.
#[case::libcxx("-stdlib=libc++ -static-libstdc++ -l:libc++abi.a", "6appendEmc.pgokit")]
#[case::without_exceptions("-std=c++11 -fno-exceptions -fno-rtti", "10_M_replaceEmmPKcm.pgokit")]
#[case::old_abi("-D_GLIBCXX_USE_CXX11_ABI=0", "__ostream_insert")]
#[case::linked_statically("-static", "9_M_appendEPKcm.pgokit")]
#[case::own_lto("-flto=thin -fuse-ld=lld", "9_M_appendEPKcm.pgokit")]
fn random_operations(#[case] flags: &str, #[case] copy: &str) {
    let build = format!("clang++-22 -O2 {flags} strings.cpp -o program");
    let log = assert_same_when_optimized(&project(), &build, "program");
    assert!(log.lines().any(|line| line.contains(" calls _Z") && line.contains(copy)), "{log}");
}

in_each_clang!(copies_are_trained except 22);
fn copies_are_trained(version: u32) {
    let dir = project();
    let build = format!("clang-{version} --driver-mode=g++ -O2 strings.cpp -o program");
    assert_same_when_optimized(&dir, &build, "program");
    let shown = pgokit!(dir).words("profdata merge --sparse --text pgokit.profdata -o -").run();
    shown.stdout_has("9_M_mutateEmmPKcm.pgokit");
}

#[test]
fn a_shared_library_exports_nothing_new() {
    let dir = project();
    dir.write("main.c", "int run(int); int main(int count, char **words) { return run(count); }");
    let build = "clang++-22 -O2 -fPIC -shared -DLIBRARY strings.cpp -o libstrings.so && \
        clang-22 -O2 main.c \"$PWD/libstrings.so\" -o program";
    assert!(assert_same_when_optimized(&dir, build, "libstrings.so").contains(".pgokit"));
}

#[test]
fn a_hot_call_leaves_the_library_and_a_cold_one_does_not() {
    let dir = Scratch::new();
    dir.write(
        "a.cpp",
        r#"#include <string>
        int main(int count, char **words) {
          std::string text;
          for (int n = 0; n < 99999; n++) text.append(words[0], n % 3);
          return count > 5 && text.rfind(words[1], 7) == 3;
        }"#,
    );
    let compile = "clang++-22 -O2 a.cpp -o program";
    let imports = || {
        let imports = dir.sh("nm -DuC program").run().stdout;
        ["_M_append", "::rfind"].map(|name| imports.contains(name))
    };
    // A profile that has no counts for the copies serves too.
    instrument(&dir).words(compile).run();
    dir.cmd("./program").run();
    assert!(!format!("{:?}", merge(&dir)).contains(".pgokit"));
    profile_use(&dir, "").words(compile).run();
    assert_eq!(imports(), [false, true]);
    // And one that has them applies fully without them.
    optimize(&dir, compile).run();
    let without = "optimize --profile pgokit.profdata --min-applied 100 --tuning specialize";
    pgokit!(dir).words(without).args(["--build", compile]).run();
    assert_eq!(imports(), [true, true]);
}

#[rstest]
fn a_macro_for_another_layout_reaches_the_copies(
    #[values("-D_LIBCPP_ABI_ALTERNATE_STRING_LAYOUT", "-include layout.h")] flag: &str,
) {
    let dir = Scratch::new();
    dir.write("layout.h", "#define _LIBCPP_ABI_ALTERNATE_STRING_LAYOUT");
    dir.write("own.cpp", "#include <string>\ntemplate class std::basic_string<char>;");
    dir.write(
        "a.cpp",
        r#"#include <cstdio>
        #include <string>
        int main(int, char **words) {
          std::string text;
          for (int n = 0; n < 9999; n++) text.append(words[0], n % 3);
          std::printf("%zu\n", text.size());
        }"#,
    );
    let build = format!("clang++-22 -O2 -stdlib=libc++ {flag} a.cpp own.cpp -o program");
    assert!(assert_same_when_optimized(&dir, &build, "program").contains(".pgokit"));
}

#[test]
fn the_projects_own_extern_templates_stay_in_its_library() {
    let dir = Scratch::new();
    dir.write("it.h", r#"#include <string>
        __attribute__((visibility("hidden"))) int hidden(int);
        template <class T> struct Own {
          __attribute__((noinline)) static int size(const char *text) { return hidden(std::string("ab").append(text).size()); }
        };
        extern template struct Own<int>;"#);
    dir.write(
        "own.cpp",
        "#include \"it.h\"\nint hidden(int n) { return n; } template struct Own<int>;",
    );
    dir.write(
        "a.cpp",
        "#include \"it.h\"\nint main(int, char **) { return Own<int>::size(\"c\") != 3; }",
    );
    dir.sh("clang++-22 -O2 -fPIC -shared own.cpp -o libown.so").run();
    optimize(&dir, "clang++-22 -O2 a.cpp ./libown.so -o program").run().stderr_lacks("without");
}
