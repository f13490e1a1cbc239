//! The same definitions win, the same symbols are exported, and constructors run in the same order.

use crate::{LINKERS, Project};
use pgokit_testkit::in_each_clang;
use rstest::rstest;

/// Calls `work` often enough for it to be hot.
const MAIN: (&str, &str) = (
    "main.c",
    r#"#include <stdio.h>
    int work(int);
    int main(int argc, char **argv) {
      long sum = 0;
      for (int n = 1000 * argc; n; n--) sum += work(n);
      printf("%ld\n", sum);
    }"#,
);

/// Inlining `work` gives `main.o` a reference that the first archive could satisfy.
#[test]
fn an_imported_reference_takes_no_member_of_an_earlier_archive() {
    let files = [
        MAIN,
        ("early.c", "__attribute__((noinline)) int pick(void) { return 1; }"),
        ("work.c", "int pick(void); int work(int n) { return pick() + n; }"),
        ("late.c", "__attribute__((noinline)) int pick(void) { return 2; }"),
    ];
    let script = "$CC -O2 -c *.c; for name in early work late; do ar rc lib$name.a $name.o; done
        $CC $LD main.o -L. -learly -lwork -llate -o app";
    Project::new(&files, script).check(&["work"]);
}

#[test]
fn a_member_whose_only_function_is_inlined_keeps_its_constructor() {
    let work = r#"#include <stdio.h>
        __attribute__((constructor)) static void start(void) { puts("started"); }
        int work(int n) { return n % 7; }"#;
    let script = "$CC -O2 -ffunction-sections -c *.c; ar rc libwork.a work.o
        $CC $LD -Wl,--gc-sections main.o libwork.a -o app";
    let project = Project::new(&[MAIN, ("work.c", work)], script).check(&["work"]);
    assert!(!project.calls("app", "work"));
}

#[test]
fn a_weak_definition_loses_to_one_that_we_did_not_compile() {
    let files = [
        MAIN,
        ("work.c", "int hook(int); int work(int n) { return hook(n) + 1; }"),
        ("weak.c", "__attribute__((weak)) int hook(int n) { return n; }"),
        ("strong.c", "int hook(int n) { return 2 * n; }"),
    ];
    let script = "$CC -O2 -c main.c work.c weak.c; /usr/bin/gcc -O2 -c strong.c
        $CC $LD main.o work.o weak.o strong.o -o app";
    Project::new(&files, script).check(&["work"]);
}

#[rstest]
fn the_first_of_two_strong_definitions_wins(#[values("$CC", "/usr/bin/gcc")] compiler: &str) {
    let files = [
        MAIN,
        ("first.c", "int work(int n) { return n; }"),
        ("second.c", "int work(int n) { return 2 * n; }"),
    ];
    let script = format!(
        "$CC -O2 -c main.c second.c; {compiler} -O2 -c first.c
            $CC $LD -Wl,-z,muldefs main.o first.o second.o -o app"
    );
    Project::new(&files, &script).check(&[]);
}

/// GNU ld and gold wrap only references from other files, and lld and mold differ in that.
#[test]
fn wrapped_calls_stay_as_each_linker_has_them() {
    let files = [
        MAIN,
        (
            "work.c",
            "int inner(void), outer(void), other(int); int work(int n) { return inner() + outer() + other(n); }",
        ),
        (
            "inner.c",
            "volatile int one = 1; __attribute__((noinline)) int inner(void) { return one; }
             int outer(void) { return inner() + 10; } int other(int n) { return n & 1; }",
        ),
        (
            "wrap.c",
            "int __real_inner(void); int __wrap_inner(void) { return __real_inner() + 100; }",
        ),
    ];
    let script = "$CC -O2 -c *.c; echo --wrap inner >options; $CC $LD *.o -Wl,@options -o app";
    Project::new(&files, script).check(&["other"]);
}

#[rstest]
fn a_symbol_that_the_link_assigns_is_not_imported(
    #[values("-Wl,--defsym=work=other", "assign.ld")] assignment: &str,
) {
    let files = [
        MAIN,
        ("work.c", "int work(int n) { return n; } int other(int n) { return 3 * n; }"),
        ("assign.ld", "work = other;"),
    ];
    let script = "$CC -O2 -c *.c; $CC $LD *.o $ASSIGN -o app";
    let project = Project::new(&files, script).train();
    let build = || project.build("lld").env("ASSIGN", assignment);
    assert!(project.optimize_with("lto", build()).imports().is_empty());
    assert_eq!(project.dir.cmd("./app").run().stdout, "1501500\n");
}

#[test]
fn a_script_that_places_code_by_its_object_gets_no_lto() {
    let script = "SECTIONS { .fast : { *step.o(.text*) } } INSERT AFTER .text;";
    let project = Project::with_step("$CC -O2 -c *.c; $CC $LD *.o -Wl,-T,fast.ld -o app");
    project.dir.write("fast.ld", script);
    let project = project.train();
    project.optimize("bfd").said.stderr_has("app was linked without LTO, since its linker script");
    assert!(project.calls("app", "step"));
}

const LIBRARY: [(&str, &str); 4] = [
    (
        "main.c",
        r#"#include <stdio.h>
        int work(int);
        #ifdef INTERPOSES
        int open_to_all(int n) { return 0; }
        #endif
        int main(void) { printf("%d\n", work(1000)); }"#,
    ),
    (
        "work.c",
        "int open_to_all(int), own(int); int work(int n) { int sum = 0; while (n--) sum += open_to_all(n) + own(n); return sum; }",
    ),
    ("parts.c", "int open_to_all(int n) { return n % 3; } int own(int n) { return n % 5; }"),
    ("versions", "ONE { global: work; local: *; }; TWO { global: open_to_all; } ONE;"),
];

fn library(flags: &str) -> Project {
    let script = format!(
        "$CC -O2 -fPIC -c work.c parts.c; $CC $LD -shared work.o parts.o {flags} -o libwork.so
        $CC $LD -O2 $DEFINES main.c ./libwork.so -o app"
    );
    Project::new(&LIBRARY, &script)
}

#[test]
fn an_export_of_a_shared_library_can_still_be_interposed() {
    let project = library("-Wl,--version-script=versions").check(&["own"]);
    for linker in LINKERS {
        project.optimize_with("lto", project.build(linker).env("DEFINES", "-DINTERPOSES"));
        assert_eq!(project.dir.cmd("./app").run().stdout, "2000\n");
    }
}

#[test]
fn exports_that_the_library_binds_to_itself_are_imported() {
    library("-Wl,-Bsymbolic-functions").check(&["open_to_all", "own"]);
}

#[test]
fn a_function_that_only_a_library_of_a_library_calls_stays_exported() {
    let files = [
        MAIN,
        (
            "work.c",
            "int outer(void); int hook(void) { return 40; } int work(int n) { return n > 1 ? hook() : outer(); }",
        ),
        ("outer.c", "int inner(void); int outer(void) { return inner() + 1; }"),
        ("inner.c", "int hook(void); int inner(void) { return hook() + 1; }"),
    ];
    let script = "$CC -O2 -fPIC -shared inner.c -o libinner.so
        $CC -O2 -fPIC -shared outer.c -L. -linner -Wl,-rpath,$PWD -o libouter.so
        $CC -O2 -c main.c work.c; $CC $LD main.o work.o ./libouter.so -o app";
    let project = Project::new(&files, script).train();
    assert_eq!(project.compare("bfd").imports(), ["work"]);
}

#[test]
fn a_constructor_is_not_run_at_compile_time_ahead_of_an_earlier_one() {
    let files = [
        (
            "shelf.h",
            "struct Shelf { int slots; Shelf(); };
             inline Shelf *open_shelf() { static Shelf only; return &only; }
             struct Store { static inline Shelf *shelf = open_shelf(); };
             int slots_of(Shelf *);",
        ),
        ("early.cpp", "#include \"shelf.h\"\nint seen = slots_of(Store::shelf);"),
        ("middle.cpp", "extern int seen; int doubled = 2 * seen;"),
        (
            "main.cpp",
            r#"#include "shelf.h"
            #include <cstdio>
            volatile int seven = 7;
            Shelf::Shelf() : slots(seven) {}
            int slots_of(Shelf *shelf) { return shelf ? shelf->slots : -1; }
            extern int doubled;
            int last = doubled + 1;
            int main() { std::printf("%d\n", last); }"#,
        ),
    ];
    let script = "$CXX -std=c++17 -O2 -c early.cpp main.cpp; $CXX -O0 -c middle.cpp
        $CXX $LD early.o middle.o main.o -o app";
    let project = Project::new(&files, script).check(&["_Z8slots_ofP5Shelf", "_ZN5ShelfC2Ev"]);
    assert_eq!(project.dir.cmd("./app").run().stdout, "15\n");
}

/// Two statics of one name stay two, and a third file calls one of them through a pointer.
#[test]
fn local_symbols_keep_their_identity() {
    let file = |name: &str, step: u32| {
        format!(
            "static int count; static int bump(int n) {{ return count += {step}; }}
             int (*{name})(int) = bump; const char *{name}_name(void) {{ return \"{name}\"; }}"
        )
    };
    let work = "extern int (*one)(int), (*two)(int); const char *one_name(void), *(*volatile named)(void) = one_name;
        int work(int n) { return one(n) + two(n) + (one_name() == named()); }";
    let (one, two) = (file("one", 1), file("two", 2));
    let files = [MAIN, ("one.c", &*one), ("two.c", &*two), ("work.c", work)];
    let project = Project::new(&files, "$CC -O2 -c *.c; $CC $LD -rdynamic *.o -o app");
    let project = project.check(&["bump", "one_name", "work"]);
    assert!(project.dir.cmd("nm").arg("app").run().stdout.contains("count.llvm."));
}

in_each_clang!(exceptions_and_inline_functions_cross_modules);
fn exceptions_and_inline_functions_cross_modules(clang: u32) {
    let files = [
        (
            "shape.h",
            "struct Shape { int side; Shape(int); virtual int area() const; }; inline int &calls() { static int n; return n; }",
        ),
        (
            "shape.cpp",
            r#"#include "shape.h"
            #include <stdexcept>
            Shape::Shape(int side) : side(side) { calls()++; }
            int Shape::area() const { if (side % 100 == 0) throw std::range_error("round"); return side * side; }"#,
        ),
        (
            "main.cpp",
            r#"#include "shape.h"
            #include <iostream>
            int main(int argc, char **) {
              long sum = 0;
              for (int n = 1000 * argc; n; n--)
                try { sum += Shape(n).area(); } catch (std::exception &error) { sum += error.what()[0]; }
              std::cout << sum << ' ' << calls() << '\n';
            }"#,
        ),
    ];
    let script = "$CXX -O2 -g -c *.cpp; $CXX $LD *.o -o app";
    let project = Project { clang, ..Project::new(&files, script) }.train();
    assert_eq!(project.compare("bfd").imports(), ["_ZN5ShapeC2Ei", "_ZNK5Shape4areaEv"]);
    assert!(!project.calls("app", "Shape::Shape(int)"), "clang {clang}");
    // GNU ld merges the tails of strings, which the verifier does not accept.
    project.optimize("gold");
    project.dir.llvm("llvm-dwarfdump", 22).words("--verify app").run();
}
